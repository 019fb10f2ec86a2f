#include "master/run/run.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/base/parallel.h"
#include "common/grid/region_plan.h"
#include "common/grid/selection_schedule.h"
#include "common/protocol/http.h"
#include "kernels/device/device.h"
#include "master/export/sample_grid.h"
#include "master/report/refresh.h"
#include "master/run/division.h"
#include "master/run/driver.h"
#include "master/run/resume.h"
#include "master/run/scores_write.h"
#include "master/run/time_budget.h"
#include "master/rundir/folder.h"
#include "master/rundir/lock.h"
#include "master/rundir/result.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

typedef struct {
    const qd_run_options *options;
    qd_path folder;
    qd_run_lock *lock;
    qd_checkpoint checkpoint; /* to resume from, until the collector takes it */
    cJSON *earlier;           /* the scores.json that a resume finds, if it can be read */
    qd_backup *backup;
    qd_run_context context;
    qd_run_result final;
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
    if (qd_run_folder_make(&r->folder, r->options->folder, r->context.config, err))
        r->lock = qd_run_lock_take(r->folder.text, err);
    return r->lock;
}

static bool prepare_from_the_start(qd_run_context *context, qd_error *err)
{
    bool inherits = *context->config->general.start_from.text;
    return (!inherits || qd_warm_start_find(&context->warm_start, context->config, err)) &&
           qd_inputs_prepare(&context->inputs, context->config, err) &&
           (!inherits || qd_warm_start_load(&context->warm_start, &context->inputs, err));
}

/* Bad input leaves no folder behind. The second check is for a master that came in between. */
static bool prepare_new(run *r, qd_error *err)
{
    const char *chosen = r->options->folder;
    bool overwrite = r->options->overwrite;
    qd_run_context *context = &r->context;
    return (!chosen || qd_run_folder_check(chosen, overwrite, err) || qd_wrap(err, "--out")) &&
           prepare_from_the_start(context, err) && take_folder(r, err) &&
           qd_run_folder_check(r->folder.text, overwrite, err) &&
           qd_run_id_make(&context->identity, r->folder.text, err);
}

/* The results are not synced as the checkpoint is, so a loss of power may have left them empty. */
static bool has_mixture(const run *r, const char *name)
{
    qd_error ignored;
    qd_path path;
    qd_mixture mixture = {0};
    struct stat file;
    bool present = qd_path_format(&path, &ignored, "%s/%s", r->folder.text, name) &&
                   qd_mixture_load(&mixture, path.text, &ignored);
    for (int i = 0; present && i < mixture.count; i++)
        present = qd_path_format(&path, &ignored, "%s/%s", mixture.folder.text, mixture.files[i]) &&
                  stat(path.text, &file) == 0 && file.st_size > 0;
    qd_mixture_release(&mixture);
    return present;
}

static bool has_results(const run *r)
{
    qd_grid grid = qd_grid_of(r->context.config);
    bool present = has_mixture(r, "ensemble") && has_mixture(r, qd_result_of(r->earlier).name.text);
    for (int cell = 0; present && cell < grid.cells; cell++)
        present = has_mixture(r, qd_grid_label(grid, "cell", cell).text);
    return present;
}

static bool is_finished(const run *r)
{
    int iterations = r->context.config->trainer.n_iterations;
    int saved = r->checkpoint.iteration;
    return qd_scores_say(r->earlier, "finished") &&
           qd_json_number(r->earlier, "iterations") == iterations &&
           (saved == iterations || saved == QD_NO_ITERATION) && r->context.config->grid.size &&
           has_results(r);
}

/* Every mixture follows a checkpoint, so with one of them the checkpoints have been removed. */
static bool check_nothing_is_lost(const run *r, qd_error *err)
{
    static const char *const mixtures[] = {"ensemble", QD_BEST, QD_PREVIOUS};
    const char *folder = r->folder.text;
    bool trained = qd_scores_say(r->earlier, "finished");
    qd_path path;
    for (size_t i = 0; i < QD_COUNT(mixtures); i++)
        trained |= qd_path_format(&path, err, "%s/%s", folder, mixtures[i]) &&
                   qd_mixture_present(path.text);
    return !trained ||
           qd_reject(err,
                     "%s has results but no checkpoint, and would be trained again from 0. Put its "
                     "checkpoint/ back, or begin a new run from its networks: master --config "
                     "%s/config.yml --set general.start_from=%s",
                     folder, folder, folder);
}

static bool prepare_again(run *r, qd_error *err)
{
    qd_run_context *context = &r->context;
    if (!qd_previous_is_own(r->folder.text))
        return qd_reject(err,
                         "%s/" QD_PREVIOUS " holds a mixture that Quadrille did not put there, "
                         "and a resumed run keeps its earlier result there; rename that folder",
                         r->folder.text);
    if (!qd_run_id_load(&context->identity, r->folder.text, err))
        return false;
    if (r->checkpoint.iteration == QD_NO_ITERATION) {
        if (!check_nothing_is_lost(r, err))
            return false;
        qd_info("%s has no checkpoint yet, so it starts again", r->folder.text);
        return prepare_from_the_start(context, err);
    }
    if (!qd_resume_prepare(&context->inputs, context->config, &r->checkpoint, r->folder.text, err))
        return false;
    qd_info("resuming %s from iteration %d", r->folder.text, r->checkpoint.iteration);
    return true;
}

static bool open_backup(run *r, qd_error *err)
{
    const char *place = r->context.config->general.backup_dir.text;
    if (*place)
        r->backup = qd_backup_new(place, r->folder.text, &r->context.identity, err);
    return !*place || r->backup;
}

static int cores_of(const run *r)
{
    return r->options->pool.threads ? r->options->pool.threads : qd_core_count();
}

/* A GPU would leave the cores idle. */
static int local_cells(const run *r)
{
    const qd_config *config = r->context.config;
    const qd_inputs *inputs = &r->context.inputs;
    const char *device = r->options->pool.device;
    bool conditional = inputs->nets[QD_DISCRIMINATOR].classes.count;
    int on_any = qd_local_cells(config, &inputs->data, conditional, 1);
    int on_cores = qd_local_cells(config, &inputs->data, conditional, cores_of(r));
    bool on_cpu =
        on_cores == on_any || (device && strcmp(device, "cpu") == 0) || !qd_device_count_gpus();
    return on_cpu ? on_cores : on_any;
}

static bool find_clients(run *r, qd_client_pool_options *options, qd_error *err)
{
    qd_config *config = r->context.config;
    qd_path logs, log;
    options->run = r->context.identity.run.text;
    config->grid.local_cells = config->grid.size ? 0 : local_cells(r);
    allow_many_connections();
    if (!qd_path_format(&logs, err, "%s/logs", r->folder.text) ||
        !qd_path_format(&log, err, "%s/master.log", logs.text) ||
        (config->general.logging_enabled && !qd_log_open_file(log.text, err)) ||
        !qd_http_setup(err) ||
        !qd_client_pool_gather(&r->context.pool, config, options, logs.text, err))
        return false;
    config->grid.size = r->context.pool.grid_size;
    return true;
}

static qd_kept_mixture describe_result(const run *r, qd_result result)
{
    const cJSON *scores = r->earlier;
    qd_error absent;
    const char *origin = qd_json_text(result.entry, "origin");
    qd_kept_mixture about = {.origin = result.name, QD_NO_SCORE, r->checkpoint.iteration};
    qd_json_integer(scores, "iterations", 0, INT32_MAX, &about.chosen_at, &absent);
    about.iteration = about.chosen_at;
    qd_json_integer(result.entry, "iteration", 0, INT32_MAX, &about.iteration, &absent);
    if (origin)
        snprintf(about.origin.text, sizeof about.origin.text, "%s", origin);
    if (!qd_scores_are_separate(scores))
        about.score = qd_score_from_json(result.entry);
    if (isnan(about.score.fid))
        about.score = qd_kept_mixture_read(r->folder.text, result.name.text).score;
    return about;
}

/* A finished run's mixtures are about to be replaced, by ones that may be worse. If its scores.json
 * is lost, the ensemble stands for the result. */
static bool keep_earlier_result(const run *r, qd_error *err)
{
    bool unrecorded = r->options->resume && !r->earlier && has_mixture(r, "ensemble") &&
                      !has_mixture(r, QD_PREVIOUS);
    if (!qd_scores_say(r->earlier, "finished") && !unrecorded)
        return true;
    qd_result result = unrecorded ? (qd_result){{"ensemble"}} : qd_result_of(r->earlier);
    if (qd_kept_mixture_duplicate(r->folder.text, result.name.text, QD_PREVIOUS,
                                  describe_result(r, result), r->context.config, err))
        return true;
    if (err->code == QD_BAD_INPUT)
        qd_warn("the run's earlier result cannot be kept: %s", err->message);
    return err->code == QD_BAD_INPUT;
}

/* The first change to the folder, but for its logs. */
static bool begin(run *r, qd_error *err)
{
    qd_run_context *context = &r->context;
    const char *folder = r->folder.text;
    bool ok =
        (r->options->resume ? qd_run_folder_clear_drafts : qd_run_folder_clear)(folder, err) &&
        keep_earlier_result(r, err) && qd_run_folder_save_config(folder, context->config, err) &&
        qd_collector_init(&context->collector, folder, context->config, context->inputs.nets,
                          &context->inputs.reference, &r->checkpoint, err);
    if (ok) {
        context->collector.backup = r->backup;
        qd_grid_deal(context->collector.grid,
                     QD_MIN(context->pool.count, context->collector.grid.cells),
                     context->collector.owners);
    }
    return ok;
}

/* The master's own copy of the data may be damaged at any time too. */
static bool evaluate(run *r, int threads, qd_error *err)
{
    qd_run_context *context = &r->context;
    for (int tries = 0; tries < 2; tries++) {
        qd_run_result_release(&r->final);
        if ((tries && !qd_inputs_restore(&context->inputs, context->config, err)) ||
            !qd_collector_place_networks(&context->collector, threads, err) ||
            !qd_run_finish(&r->final, context->config, &context->inputs, &context->collector,
                           threads, err))
            return false;
        if (qd_inputs_are_intact(&context->inputs))
            return true;
    }
    return qd_fail(err, "the cache keeps being damaged (QUADRILLE_CACHE moves it)");
}

static bool train_and_evaluate(run *r, qd_error *err)
{
    qd_run_context *context = &r->context;
    const qd_config *config = context->config;
    int64_t start_ms = qd_now_ms();
    qd_selection_announce(config, context->collector.saved.iteration == QD_NO_ITERATION);
    if (config->report.enabled)
        qd_info("report: %s/report.html", r->folder.text);
    if (!qd_inputs_restore(&context->inputs, config, err) ||
        !qd_resume_keep_extractor(&context->inputs, r->folder.text, err) ||
        !qd_division_keep(&context->inputs, r->folder.text, err) ||
        (config->report.real_samples &&
         !qd_sample_grid_of_real(&context->inputs.data, r->folder.text, err)) ||
        !qd_drive(context, err))
        return false;
    qd_client_pool_dismiss(&context->pool);
    qd_info("trained in %s; %s the mixtures", qd_duration_of(qd_now_ms() - start_ms).text,
            config->master.calculate_score ? "scoring" : "saving");
    if (!qd_inputs_restore(&context->inputs, config, err))
        return false;
    qd_error unusable;
    if (context->pool.local &&
        !qd_scoring_use_device(&context->inputs, r->options->pool.device, &unusable))
        qd_warn("scoring on the CPU: %s", unusable.message);
    return evaluate(r, cores_of(r), err);
}

static void record_failure(run *r, qd_run_state *run_state, qd_atomic_file *reserve, qd_error *err)
{
    qd_error unwritten;
    if (err->code == QD_BAD_INPUT)
        err->code = QD_FAILED;
    run_state->final = NULL;
    run_state->failure = err;
    if (!qd_scores_write_reserved(reserve, run_state, &unwritten) ||
        !qd_checkpoint_abandon(r->folder.text, &unwritten))
        qd_warn("%s", unwritten.message);
    qd_info("to go on from iteration %d: %s --resume %s",
            QD_MAX(run_state->collector->saved.iteration, 0), program_invocation_short_name,
            r->folder.text);
}

/* From here on scores.json tells the run's state, however it ends. */
static bool conduct(run *r, qd_error *err)
{
    qd_run_context *context = &r->context;
    qd_run_state run_state = {&context->inputs, &context->pool, &context->collector, NULL, NULL};
    qd_atomic_file reserve = {0};
    /* Those of a finished run were about results that are now made anew. */
    if (!qd_scores_say(r->earlier, "finished"))
        qd_warnings_add(qd_json_item(r->earlier, "warnings"));
    if (!qd_scores_reserve(&reserve, &run_state, err))
        return false;
    bool ok = qd_scores_write(&run_state, err);
    qd_refresher *refresher = ok ? qd_refresher_start(r->folder.text, context->config) : NULL;
    ok = ok && train_and_evaluate(r, err);
    run_state.final = &r->final;
    ok = ok && qd_scores_write(&run_state, err);
    if (!ok)
        record_failure(r, &run_state, &reserve, err);
    qd_atomic_file_discard(&reserve);
    int warnings = qd_warning_count();
    qd_refresher_finish(refresher);
    qd_error unsaved;
    if (warnings != qd_warning_count() && !qd_scores_write(&run_state, &unsaved))
        qd_warn("%s", unsaved.message);
    if (ok)
        qd_scores_print(&run_state, context->config, stdout);
    if (qd_interrupted_again() ||
        qd_collector_finish_backup(&context->collector, ok ? err : &unsaved))
        return ok;
    if (!ok)
        qd_warn("%s", unsaved.message);
    return false;
}

/* A backup that failed at the very end is made good here. */
static bool say_finished(run *r, qd_error *err)
{
    qd_info("the run has finished its %d iterations; --set trainer.n_iterations=N extends it",
            r->context.config->trainer.n_iterations);
    printf("result: %s/%s\n", r->folder.text, qd_result_of(r->earlier).name.text);
    printf("run folder: %s\n", r->folder.text);
    return r->checkpoint.iteration == QD_NO_ITERATION ||
           (qd_run_id_load(&r->context.identity, r->folder.text, err) && open_backup(r, err) &&
            qd_backup_finish(r->backup, r->checkpoint.iteration, err));
}

bool qd_run(qd_config *config, const qd_run_options *options, qd_error *err)
{
    run r = {.options = options, .checkpoint.iteration = QD_NO_ITERATION, .context.config = config};
    qd_client_pool_options pool = options->pool;
    bool ok = !options->resume ||
              (take_folder(&r, err) && qd_checkpoint_find(&r.checkpoint, r.folder.text, err));
    qd_error unreadable;
    if (ok && options->resume)
        r.earlier = qd_scores_read(r.folder.text, &unreadable);
    if (ok && options->resume && !options->changed && is_finished(&r))
        ok = say_finished(&r, err);
    else
        ok = ok && (options->resume ? prepare_again(&r, err) : prepare_new(&r, err)) &&
             open_backup(&r, err) && find_clients(&r, &pool, err) &&
             (!options->minutes ||
              qd_fit_to_minutes(&r.context, r.folder.text, options->minutes, err)) &&
             qd_division_prepare(&r.context.inputs, config, r.folder.text, err) && begin(&r, err) &&
             conduct(&r, err);
    cJSON_Delete(r.earlier);
    qd_backup_free(r.backup);
    qd_run_result_release(&r.final);
    qd_checkpoint_release(&r.checkpoint);
    qd_collector_release(&r.context.collector);
    qd_client_pool_release(&r.context.pool);
    qd_warm_start_release(&r.context.warm_start);
    qd_inputs_release(&r.context.inputs);
    qd_run_lock_free(r.lock);
    return ok;
}
