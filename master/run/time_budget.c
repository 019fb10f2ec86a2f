#include "master/run/time_budget.h"

#include "common/base/log.h"
#include "common/grid/region_plan.h"
#include "common/grid/regions.h"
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
static bool time_step(qd_run_context *context, const char *run_folder, int size, double *step_ms,
                      qd_error *err)
{
    uint32_t samples = context->inputs.data.samples.count;
    qd_config trial = *context->config;
    trial.grid.size = size;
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

/* Returns how many iterations would fit, without the limits. */
static double set_length(const qd_run_context *context, double minutes, double step_ms,
                         double *iteration_ms)
{
    qd_config *config = context->config;
    const qd_dataset *data = &context->inputs.data;
    *iteration_ms = step_ms * qd_workload_of(config, data->samples.count).steps;
    double fitting = round(minutes * 60000 / *iteration_ms);
    config->trainer.n_iterations =
        (int)fmax(fmin(fitting, qd_most_useful_iterations(config, data)), 1);
    return fitting;
}

static bool gets_regions(const qd_run_context *context)
{
    const qd_config *config = context->config;
    return qd_has_regions(config) ||
           (config->grid.regions == QD_REGIONS_AUTO &&
            qd_regions_pay(config, &context->inputs.data,
                           context->inputs.nets[QD_DISCRIMINATOR].classes.count));
}

/* The mean time of a step, which is less where most of a run is one GAN's. A grid that was chosen
 * for its regions gives way to one cell if there is no time for them. */
static bool time_run(qd_run_context *context, const char *run_folder, double minutes,
                     double *step_ms, qd_error *err)
{
    qd_config *config = context->config;
    double one_gan_ms = 0, unused;
    if (!time_step(context, run_folder, config->grid.size, step_ms, err))
        return false;
    config->trainer.n_iterations = qd_most_useful_iterations(config, &context->inputs.data);
    if (config->grid.size == 1 || !qd_would_start_as_one_gan(config) || !gets_regions(context))
        return true;
    if (!time_step(context, run_folder, 1, &one_gan_ms, err))
        return false;
    double mean_ms = QD_ONE_GAN_PART * one_gan_ms + (1 - QD_ONE_GAN_PART) * *step_ms;
    set_length(context, minutes, mean_ms, &unused);
    if (gets_regions(context)) {
        *step_ms = mean_ms;
    } else if (context->pool.sized_for_regions) {
        qd_info("Grid: 1x1 after all, since --minutes leaves too little time for regions");
        config->grid.size = 1;
        *step_ms = one_gan_ms;
    }
    return true;
}

bool qd_fit_to_minutes(qd_run_context *context, const char *run_folder, double minutes,
                       qd_error *err)
{
    const qd_config *config = context->config;
    double step_ms = 0, iteration_ms = 0;
    qd_info("timing some training steps, for --minutes");
    if (!time_run(context, run_folder, minutes, &step_ms, err))
        return false;
    double fitting = set_length(context, minutes, step_ms, &iteration_ms);
    qd_info("trainer.n_iterations: %d, which take about %s%s", config->trainer.n_iterations,
            qd_duration_of((int64_t)(config->trainer.n_iterations * iteration_ms)).text,
            fitting > config->trainer.n_iterations ? "; more would learn the data by heart" : "");
    if (fitting < 1)
        qd_warn("one iteration takes longer than --minutes allows; a lower dataloader.n_batches "
                "shortens it");
    return true;
}
