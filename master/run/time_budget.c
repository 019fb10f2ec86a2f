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
static bool time_iteration(qd_run_context *context, const char *run_folder, int size,
                           double *iteration_ms, qd_error *err)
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
        *iteration_ms = fmax(elapsed_ms, 1) / ((double)timed * steps) *
                        qd_workload_of(context->config, samples).steps;
        if (elapsed_ms >= SHORTEST_TRIAL_MS || timed == MOST_TRIAL_ITERATIONS)
            return true;
        wanted = (double)timed * steps *
                 ceil(fmin(2.0 * SHORTEST_TRIAL_MS / fmax(elapsed_ms, 1), MOST_GROWTH));
    }
}

static bool gets_regions(const qd_run_context *context)
{
    const qd_config *config = context->config;
    return qd_has_regions(config) ||
           (config->grid.regions == QD_REGIONS_AUTO &&
            qd_regions_pay(config, &context->inputs.data,
                           context->inputs.nets[QD_DISCRIMINATOR].classes.count));
}

typedef struct {
    double iterations;   /* that would fit, without the limits */
    double iteration_ms; /* on average */
} budget;

static void set_length(const qd_run_context *context, double iterations)
{
    int most = qd_most_useful_iterations(context->config, &context->inputs.data);
    context->config->trainer.n_iterations = (int)fmax(fmin(round(iterations), most), 1);
}

/* The shared iterations take `one_gan_ms`, and the others `grid_ms`. */
static double iterations_after_one_gan(const qd_config *config, double total_ms, double one_gan_ms,
                                       double grid_ms)
{
    double shared = config->grid.shared_iterations, part = QD_ONE_GAN_PERCENT / 100.0;
    if (shared == QD_AUTO_COUNT)
        return total_ms / (part * one_gan_ms + (1 - part) * grid_ms);
    return fmin(total_ms / one_gan_ms, shared) + fmax(total_ms - shared * one_gan_ms, 0) / grid_ms;
}

/* Sets the length for the grid's present size. */
static bool fit(qd_run_context *context, const char *run_folder, double total_ms, budget *found,
                qd_error *err)
{
    const qd_config *config = context->config;
    double grid_ms = 0, one_gan_ms = 0;
    if (!time_iteration(context, run_folder, config->grid.size, &grid_ms, err))
        return false;
    found->iterations = total_ms / grid_ms;
    set_length(context, INFINITY);
    if (config->grid.size > 1 && qd_would_start_as_one_gan(config) && gets_regions(context)) {
        if (!time_iteration(context, run_folder, 1, &one_gan_ms, err))
            return false;
        double longer = iterations_after_one_gan(config, total_ms, one_gan_ms, grid_ms);
        set_length(context, longer);
        if (gets_regions(context))
            found->iterations = longer;
    }
    found->iteration_ms = total_ms / found->iterations;
    set_length(context, found->iterations);
    return true;
}

bool qd_fit_to_minutes(qd_run_context *context, const char *run_folder, double minutes,
                       qd_error *err)
{
    qd_config *config = context->config;
    int undivided_size = config->grid.default_cells == 1 ? 1 : 2;
    budget found;
    qd_info("timing some training steps, for --minutes");
    if (!fit(context, run_folder, minutes * 60000, &found, err))
        return false;
    if (context->pool.sized_for_regions && !gets_regions(context) &&
        config->grid.size > undivided_size) {
        config->grid.size = undivided_size;
        qd_info("Grid: %dx%d after all, since --minutes leaves too little time for regions",
                undivided_size, undivided_size);
        if (!fit(context, run_folder, minutes * 60000, &found, err))
            return false;
    }
    int iterations = config->trainer.n_iterations;
    qd_info("trainer.n_iterations: %d, which take about %s%s", iterations,
            qd_duration_of((int64_t)(iterations * found.iteration_ms)).text,
            round(found.iterations) > iterations ? "; more would learn the data by heart" : "");
    if (round(found.iterations) < 1)
        qd_warn("one iteration takes longer than --minutes allows; a lower dataloader.n_batches "
                "shortens it");
    return true;
}
