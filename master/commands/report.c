#include "master/commands/commands.h"

#include "common/base/interrupt.h"
#include "common/wire/json.h"
#include "master/report/report.h"
#include "master/tracking/individuals.h"

#include <math.h>
#include <strings.h>

enum { OUTPUT, NO_REAL_SAMPLES, HELP };

static const qd_flag flags[] = {
    [OUTPUT] = {"output", "FILE", "write the page there, and leave the run folder as it is", 'o'},
    [NO_REAL_SAMPLES] = {"no-real-samples", NULL, "leave the training data out, for sharing", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {.value = "DIR"},
};

extern const qd_master_command qd_command_report;

typedef struct {
    const char *folder, *output;
    bool no_real_samples, help;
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
    r->help |= flag == HELP;
    return true;
}

/* The config may have been edited to keep the data out, with any of YAML's words for that. */
static bool allows_real_samples(const qd_dossier *run)
{
    const char *text = qd_dossier_setting(run, "report.real_samples");
    return !*text || !strcasecmp(text, "true") || !strcasecmp(text, "yes") ||
           !strcasecmp(text, "on");
}

static bool rebuild(const request *r, const qd_dossier *run, qd_error *err)
{
    qd_exhibits exhibits = {0};
    qd_error problem;
    qd_path page;
    qd_report_options options = {.real_samples = !r->no_real_samples && allows_real_samples(run),
                                 .seconds_left = NAN};
    if (!qd_exhibits_update(&exhibits, run, options.real_samples, &problem)) {
        qd_warn("the report has no generated samples: %s", problem.message);
        options.note = problem.message;
    }
    if (qd_json_text(exhibits.json, "note"))
        qd_warn("%s", qd_json_text(exhibits.json, "note"));
    bool ok = qd_interrupt_check(err) &&
              (r->output ? qd_path_format(&page, err, "%s", r->output)
                         : qd_path_format(&page, err, "%s/report.html", run->folder.text)) &&
              qd_report_write(run, &exhibits, options, page.text, err) &&
              (r->output ||
               (qd_events_update(run, &exhibits.pictures, err) && qd_individuals_write(run, err)));
    if (ok)
        printf("wrote %s\n", page.text);
    qd_exhibits_release(&exhibits);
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
    qd_dossier run;
    bool ok = qd_dossier_read(&run, r.folder, err) && qd_dossier_read_history(&run, err) &&
              rebuild(&r, &run, err);
    qd_dossier_release(&run);
    return ok;
}

const qd_master_command qd_command_report = {
    .name = "report",
    .arguments = "DIR [FLAGS]",
    .summary = "Rebuilds a run's report.html, TensorBoard events and tables of individuals.",
    .flags = flags,
    .run = report,
};
