#include "master/run/time_budget.h"

#include "common/base/log.h"
#include "common/grid/workload.h"

#include <math.h>

/* Records come with heartbeats, so a shorter trial would mostly time those. */
enum { SHORTEST_TRIAL_MS = 1500, MOST_GROWTH = 12, MOST_TRIAL_ITERATIONS = 100000 };

/* The time from the end of the first iteration, which includes the start, to that of the last. */
static bool time_trial(qd_run_context *context, const char *run_folder, qd_config *trial,
                       double *elapsed_ms, qd_error *err)
{
    qd_config *config = context->config;
    qd_checkpoint none = {.iteration = QD_NO_ITERATION};
    const qd_progress *progress = &context->collector.progress;
    qd_path folder, logs;
    /* One that a killed master left is in the way of nothing there. */
    if (!qd_path_format(&folder, err, "%s/logs/timing.part", run_folder) ||
        !qd_path_remove(folder.text, err))
        return false;
    context->config = trial;
    qd_log_set_level(QD_MAX(config->general.log_level, QD_LOG_WARNING));
    bool ok = qd_path_format(&logs, err, "%s/logs", folder.text) &&
              qd_folder_make(logs.text, err) &&
              qd_collector_init(&context->collector, folder.text, trial, context->inputs.nets,
                                &context->inputs.reference, &none, err) &&
              qd_drive(context, err);
    *elapsed_ms = (double)(progress->done_ms - progress->first_done_ms);
    qd_log_set_level(config->general.log_level);
    qd_collector_release(&context->collector);
    context->config = config;
    config->dataloader.batch_size = trial->dataloader.batch_size;
    qd_error unremoved;
    return qd_path_remove(folder.text, ok ? err : &unremoved) && ok;
}

/* A trial's iterations first grow to their real length, and then become more. */
static bool time_step(qd_run_context *context, const char *run_folder, double *step_ms,
                      qd_error *err)
{
    uint32_t samples = context->inputs.data.samples.count;
    qd_config trial = *context->config;
    trial.score.enabled = false;
    trial.trainer.selection_period = 0;
    trial.grid.regions = QD_REGIONS_NONE;
    for (double wanted = 2;;) {
        int whole = qd_workload_of(context->config, samples).steps;
        int steps = (int)fmin(wanted, whole);
        int timed = (int)fmin(ceil(wanted / steps), MOST_TRIAL_ITERATIONS);
        double elapsed_ms = 0;
        trial.dataloader.n_batches = steps;
        trial.general.checkpoint_period = trial.trainer.n_iterations = timed + 1;
        if (!time_trial(context, run_folder, &trial, &elapsed_ms, err))
            return false;
        *step_ms = fmax(elapsed_ms, 1) / ((double)timed * steps);
        if (elapsed_ms >= SHORTEST_TRIAL_MS || timed == MOST_TRIAL_ITERATIONS)
            return true;
        wanted = (double)timed * steps *
                 ceil(fmin(2.0 * SHORTEST_TRIAL_MS / fmax(elapsed_ms, 1), MOST_GROWTH));
    }
}

bool qd_fit_to_minutes(qd_run_context *context, const char *run_folder, double minutes,
                       qd_error *err)
{
    qd_config *config = context->config;
    const qd_dataset *data = &context->inputs.data;
    double step_ms = 0;
    qd_info("timing some training steps, for --minutes");
    if (!time_step(context, run_folder, &step_ms, err))
        return false;
    double iteration_ms = step_ms * qd_workload_of(config, data->samples.count).steps;
    double fitting = round(minutes * 60000 / iteration_ms);
    int most = qd_most_useful_iterations(config, data);
    config->trainer.n_iterations = (int)fmax(fmin(fitting, most), 1);
    qd_info("trainer.n_iterations: %d, which take about %s%s", config->trainer.n_iterations,
            qd_duration_of((int64_t)(config->trainer.n_iterations * iteration_ms)).text,
            fitting > most ? "; more would learn the data by heart" : "");
    if (fitting < 1)
        qd_warn("one iteration takes longer than --minutes allows; a lower dataloader.n_batches "
                "shortens it");
    return true;
}
