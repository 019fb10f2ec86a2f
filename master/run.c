#include "master/run.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "common/grid/contest.h"
#include "common/wire/http.h"
#include "common/wire/json.h"
#include "master/checkpoint/resume.h"
#include "master/coordinator/driver.h"
#include "master/results/folder.h"
#include "master/results/lock.h"
#include "master/results/scores.h"
#include "master/results/sheets.h"
#include "master/tracking/tracker.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

typedef struct {
    const qd_run_options *options;
    qd_path folder;
    qd_run_lock *lock;
    qd_checkpoint checkpoint; /* to resume from, until the harvest takes it */
    qd_backup *backup;
    qd_campaign campaign;
    qd_verdict verdict;
} run;

/* There is a connection to each client, and the usual soft limit is 1024 descriptors. */
static void allow_many_connections(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 2 * (rlim_t)QD_MAX_CELLS) {
        limit.rlim_cur = QD_MIN(limit.rlim_max, 2 * (rlim_t)QD_MAX_CELLS);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool take_folder(run *r, qd_error *err)
{
    if (qd_run_folder_make(&r->folder, r->options->folder, r->campaign.config, err))
        r->lock = qd_run_lock_take(r->folder.text, err);
    return r->lock;
}

static bool load_heirlooms(qd_campaign *campaign, qd_error *err)
{
    const char *source = campaign->config->general.start_from.text;
    return !*source || qd_heirlooms_load(&campaign->heirlooms, source, &campaign->inputs, err);
}

/* Bad input leaves no folder behind. The second check is for a master that came in between. */
static bool prepare_new(run *r, qd_error *err)
{
    const char *chosen = r->options->folder;
    bool overwrite = r->options->overwrite;
    qd_campaign *campaign = &r->campaign;
    return (!chosen || qd_run_folder_check(chosen, overwrite, err) || qd_wrap(err, "--out")) &&
           qd_inputs_prepare(&campaign->inputs, campaign->config, err) &&
           load_heirlooms(campaign, err) && take_folder(r, err) &&
           qd_run_folder_check(r->folder.text, overwrite, err) &&
           qd_identity_make(&campaign->identity, r->folder.text, err);
}

/* The results are not synced as the checkpoint is, so a loss of power may have left them empty. */
static bool has_results(const run *r)
{
    qd_grid grid = qd_grid_of(r->campaign.config);
    qd_error ignored;
    bool present = true;
    for (int cell = 0; present && cell <= grid.cells; cell++) {
        qd_label name =
            cell < grid.cells ? qd_grid_label(grid, "cell", cell) : (qd_label){"ensemble"};
        qd_path path;
        qd_blend blend = {0};
        struct stat file;
        present = qd_path_format(&path, &ignored, "%s/%s", r->folder.text, name.text) &&
                  qd_blend_load(&blend, path.text, &ignored);
        for (int i = 0; present && i < blend.count; i++)
            present = qd_path_format(&path, &ignored, "%s/%s", blend.folder.text, blend.files[i]) &&
                      stat(path.text, &file) == 0 && file.st_size > 0;
        qd_blend_release(&blend);
    }
    return present;
}

static bool is_finished(const run *r)
{
    qd_error ignored;
    qd_path path;
    int iterations = r->campaign.config->trainer.n_iterations;
    cJSON *scores = qd_path_format(&path, &ignored, "%s/scores.json", r->folder.text)
                        ? qd_json_read_file(path.text, &ignored)
                        : NULL;
    const char *state = qd_json_text(scores, "state");
    bool finished = state && strcmp(state, "finished") == 0 &&
                    qd_json_number(scores, "iterations") == iterations &&
                    r->checkpoint.iteration == iterations && r->campaign.config->grid.size &&
                    has_results(r);
    cJSON_Delete(scores);
    return finished;
}

static bool prepare_again(run *r, qd_error *err)
{
    qd_campaign *campaign = &r->campaign;
    if (!qd_identity_load(&campaign->identity, r->folder.text, err))
        return false;
    if (r->checkpoint.iteration == QD_NO_ITERATION) {
        qd_info("%s has no checkpoint yet, so it starts again", r->folder.text);
        return qd_inputs_prepare(&campaign->inputs, campaign->config, err) &&
               load_heirlooms(campaign, err);
    }
    if (!qd_resume_prepare(&campaign->inputs, campaign->config, &r->checkpoint, r->folder.text,
                           err))
        return false;
    qd_info("resuming %s from iteration %d", r->folder.text, r->checkpoint.iteration);
    return true;
}

static bool open_backup(run *r, qd_error *err)
{
    const char *place = r->campaign.config->general.backup_dir.text;
    if (*place)
        r->backup = qd_backup_new(place, r->folder.text, &r->campaign.identity, err);
    return !*place || r->backup;
}

static bool find_clients(run *r, qd_roster_options *options, qd_error *err)
{
    qd_config *config = r->campaign.config;
    qd_path logs, log;
    options->run = r->campaign.identity.run.text;
    allow_many_connections();
    if (!qd_path_format(&logs, err, "%s/logs", r->folder.text) ||
        !qd_path_format(&log, err, "%s/master.log", logs.text) ||
        (config->general.logging_enabled && !qd_log_open_file(log.text, err)) ||
        !qd_http_setup(err) ||
        !qd_roster_gather(&r->campaign.roster, config, options, logs.text, err))
        return false;
    config->grid.size = r->campaign.roster.grid_size;
    return true;
}

/* The first change to the folder, but for its logs. */
static bool begin(run *r, qd_error *err)
{
    qd_campaign *campaign = &r->campaign;
    const char *folder = r->folder.text;
    bool ok =
        qd_run_folder_clear(folder, r->options->resume ? QD_CLEAR_DRAFTS : QD_CLEAR_RUN, err) &&
        qd_run_folder_save_config(folder, campaign->config, err) &&
        qd_harvest_init(&campaign->harvest, folder, campaign->config, campaign->inputs.nets,
                        &r->checkpoint, err);
    if (ok) {
        campaign->harvest.backup = r->backup;
        qd_grid_deal(campaign->harvest.grid,
                     QD_MIN(campaign->roster.count, campaign->harvest.grid.cells),
                     campaign->harvest.owners);
    }
    return ok;
}

static bool train_and_judge(run *r, qd_error *err)
{
    qd_campaign *campaign = &r->campaign;
    const qd_config *config = campaign->config;
    int64_t start_ms = qd_now_ms();
    qd_contest_announce(config, campaign->harvest.saved.iteration == QD_NO_ITERATION);
    if (config->report.enabled)
        qd_info("report: %s/report.html", r->folder.text);
    if (!qd_resume_keep_extractor(&campaign->inputs, r->folder.text, err) ||
        !qd_sheet_of_real(&campaign->inputs.data, r->folder.text, err) || !qd_drive(campaign, err))
        return false;
    qd_roster_dismiss(&campaign->roster);
    qd_info("trained in %s; %s the mixtures", qd_duration_of(qd_now_ms() - start_ms).text,
            config->master.calculate_score ? "scoring" : "saving");
    qd_error unusable;
    if (campaign->roster.local &&
        !qd_scoring_use_device(&campaign->inputs, r->options->roster.device, &unusable))
        qd_warn("scoring on the CPU: %s", unusable.message);
    int threads = r->options->roster.threads ? r->options->roster.threads : qd_core_count();
    return qd_harvest_place_networks(&campaign->harvest, err) &&
           qd_verdict_reach(&r->verdict, config, &campaign->inputs, &campaign->harvest, threads,
                            err);
}

/* The half-written checkpoint goes first, which on a full disk makes room for the rest. */
static void record_failure(run *r, qd_standing *standing, qd_error *err)
{
    qd_harvest *harvest = &r->campaign.harvest;
    qd_error unwritten;
    if (err->code == QD_BAD_INPUT)
        err->code = QD_FAILED;
    standing->failure = err;
    harvest->metrics.written = QD_MAX(harvest->saved.iteration, 0);
    if (!qd_checkpoint_abandon(r->folder.text, &unwritten) ||
        !qd_scores_write(standing, &unwritten))
        qd_warn("%s", unwritten.message);
    qd_info("to go on from iteration %d: master --resume %s", harvest->metrics.written,
            r->folder.text);
}

/* From here on scores.json tells the run's state, however it ends. */
static bool conduct(run *r, qd_error *err)
{
    qd_campaign *campaign = &r->campaign;
    qd_standing standing = {&campaign->inputs, &campaign->roster, &campaign->harvest, NULL, NULL};
    if (!qd_scores_write(&standing, err))
        return false;
    qd_tracker *tracker = qd_tracker_start(r->folder.text, campaign->config);
    bool ok = train_and_judge(r, err);
    if (ok) {
        standing.verdict = &r->verdict;
        ok = qd_scores_write(&standing, err);
    } else {
        record_failure(r, &standing, err);
    }
    qd_tracker_finish(tracker);
    if (ok)
        qd_scores_print(&standing, campaign->config, stdout);
    qd_error unsaved;
    if (qd_interrupted_again() || qd_harvest_finish_backup(&campaign->harvest, ok ? err : &unsaved))
        return ok;
    if (!ok)
        qd_warn("%s", unsaved.message);
    return false;
}

/* A backup that failed at the very end is made good here. */
static bool say_finished(run *r, qd_error *err)
{
    qd_info("the run has finished its %d iterations; --set trainer.n_iterations=N extends it",
            r->checkpoint.iteration);
    printf("run folder: %s\n", r->folder.text);
    return qd_identity_load(&r->campaign.identity, r->folder.text, err) && open_backup(r, err) &&
           qd_backup_finish(r->backup, r->checkpoint.iteration, err);
}

bool qd_run(qd_config *config, const qd_run_options *options, qd_error *err)
{
    run r = {
        .options = options, .checkpoint.iteration = QD_NO_ITERATION, .campaign.config = config};
    qd_roster_options roster = options->roster;
    bool ok = !options->resume ||
              (take_folder(&r, err) && qd_checkpoint_find(&r.checkpoint, r.folder.text, err));
    if (ok && options->resume && !options->changed && is_finished(&r))
        ok = say_finished(&r, err);
    else
        ok = ok && (options->resume ? prepare_again(&r, err) : prepare_new(&r, err)) &&
             open_backup(&r, err) && find_clients(&r, &roster, err) && begin(&r, err) &&
             conduct(&r, err);
    qd_backup_free(r.backup);
    qd_verdict_release(&r.verdict);
    qd_checkpoint_release(&r.checkpoint);
    qd_harvest_release(&r.campaign.harvest);
    qd_roster_release(&r.campaign.roster);
    qd_heirlooms_release(&r.campaign.heirlooms);
    qd_inputs_release(&r.campaign.inputs);
    qd_run_lock_free(r.lock);
    return ok;
}
