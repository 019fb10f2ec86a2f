#include "master/commands/commands.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "master/export/disclosure.h"
#include "master/report/population_csv.h"
#include "master/report/report.h"
#include "master/report/scrub.h"
#include "master/rundir/folder.h"
#include "master/rundir/lock.h"
#include "master/rundir/training_data.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { OUTPUT, NO_REAL_SAMPLES, OVERWRITE, HELP };

static const qd_flag flags[] = {
    [OUTPUT] = {"output", "FILE", "write the page there, and leave the run folder as it is", 'o'},
    [NO_REAL_SAMPLES] = {"no-real-samples", NULL,
                         "a page to share; without -o, the run keeps real samples out for good", 0},
    [OVERWRITE] = {"overwrite", NULL, "replace a file that is in the way", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {.value = "DIR"},
};

extern const qd_master_command qd_command_report;

typedef struct {
    const char *folder, *output;
    bool no_real_samples, overwrite, help;
} request;

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    if (flag == QD_OPERAND && r->folder)
        return qd_reject(err, "give one run folder; `master runs --compare` takes several");
    if (flag == QD_OPERAND || flag == OUTPUT) {
        *(flag == OUTPUT ? &r->output : &r->folder) = value;
        return *value || qd_reject(err, "the name is empty");
    }
    r->no_real_samples |= flag == NO_REAL_SAMPLES;
    r->overwrite |= flag == OVERWRITE;
    r->help |= flag == HELP;
    return true;
}

/* The config may have been edited to keep the data out, with any of YAML's words for that. */
static bool allows_real_samples(const qd_run_summary *run)
{
    const char *text = qd_run_summary_setting(run, "report.real_samples");
    return !*text || !strcasecmp(text, "true") || !strcasecmp(text, "yes") ||
           !strcasecmp(text, "on");
}

/* The run's own page is never a copy, by whatever path it is named. */
static bool choose_page(request *r, const qd_run_summary *run, qd_path *page, qd_error *err)
{
    qd_path named;
    if (!qd_path_format(page, err, "%s/report.html", run->folder.text))
        return false;
    if (r->output && realpath(r->output, named.text) && strcmp(named.text, page->text) == 0)
        r->output = NULL;
    if (r->output)
        return qd_path_format(page, err, "%s", r->output) &&
               qd_training_data_check_file((qd_training_data){r->folder}, r->output, err) &&
               qd_output_check(r->output, r->overwrite, err);
    return r->overwrite || (qd_report_check(page->text, err) && qd_population_csv_check(run, err));
}

/* In config.yml, which is what a resume goes by. */
static bool turn_real_samples_off(const qd_run_summary *run, qd_error *err)
{
    const char *folder = run->folder.text;
    if (qd_run_folder_is_held(folder))
        return qd_reject(err, "the run is going on, and would show its real samples again; stop it "
                              "first, or write a copy to share with -o FILE");
    qd_path path;
    qd_config config = {0};
    bool ok =
        qd_path_format(&path, err, "%s/config.yml", folder) &&
        qd_config_load(&config, path.text, (const char *[]){"report.real_samples=false"}, 1, err) &&
        qd_run_folder_save_config(folder, &config, err);
    qd_config_release(&config);
    return ok;
}

static bool keep_real_samples_out(qd_run_summary *run, qd_error *err)
{
    if (allows_real_samples(run)) {
        if (!turn_real_samples_off(run, err))
            return false;
        cJSON_DeleteItemFromObjectCaseSensitive(run->settings, "report.real_samples");
        cJSON_AddStringToObject(run->settings, "report.real_samples", "false");
        qd_info("set report.real_samples: false in the run's config.yml");
    }
    return qd_scrub_real_samples(run, err);
}

static void warn_of_identifiers(const qd_run_summary *run)
{
    qd_path folder;
    qd_mixture mixture = {0};
    qd_error ignored;
    if (qd_path_format(&folder, &ignored, "%s/%s", run->folder.text, run->best) &&
        qd_mixture_load(&mixture, folder.text, &ignored))
        qd_mixture_warn_of_identifiers(&mixture);
    qd_mixture_release(&mixture);
}

static bool rebuild(request *r, qd_run_summary *run, qd_error *err)
{
    qd_report_samples report_samples = {0};
    qd_error problem;
    qd_path page;
    qd_report_options options = {.real_samples = !r->no_real_samples && allows_real_samples(run),
                                 .seconds_left = NAN};
    if (!choose_page(r, run, &page, err) || !qd_run_summary_read_history(run, err) ||
        (!options.real_samples && !r->output && !keep_real_samples_out(run, err)))
        return false;
    if (!qd_report_samples_update(&report_samples, run, options.real_samples, &problem)) {
        qd_warn("the report %s generated samples: %s",
                qd_json_item(report_samples.json, "generated") ? "lacks some" : "has no",
                problem.message);
        options.note = problem.message;
    }
    if (qd_json_text(report_samples.json, "note"))
        qd_warn("%s", qd_json_text(report_samples.json, "note"));
    warn_of_identifiers(run);
    bool ok = qd_interrupt_check(err) &&
              qd_report_write(run, &report_samples, options, page.text, err) &&
              (r->output || (qd_tensorboard_update(run, &report_samples.pictures, err) &&
                             qd_population_csv_write(run, err)));
    if (ok)
        printf("wrote %s\n", page.text);
    if (ok && !options.real_samples)
        qd_info("share only the page: the run's networks have learnt the data and hold a table's "
                "ranges and categories, and its config and logs can quote it");
    qd_report_samples_release(&report_samples);
    return ok;
}

static bool report(int argc, char **argv, qd_error *err)
{
    request r = {0};
    if (!qd_flags_parse(flags, argc, argv, take_flag, &r, err))
        return false;
    if (r.help) {
        qd_command_print_help(&qd_command_report, stdout);
        return true;
    }
    if (!r.folder)
        return qd_reject(err, "report needs a run folder");
    qd_run_summary run;
    bool ok = qd_run_summary_read(&run, r.folder, err) && rebuild(&r, &run, err);
    qd_run_summary_release(&run);
    return ok;
}

const qd_master_command qd_command_report = {
    .name = "report",
    .arguments = "DIR [FLAGS]",
    .summary = "Rebuilds a run's report.html, TensorBoard events and tables of individuals.",
    .flags = flags,
    .run = report,
};
