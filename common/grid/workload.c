#include "common/grid/workload.h"

#include "common/net/presets.h"

#include <math.h>

/* Larger batches would fit a GPU, but a pass would then have too few steps to learn from. */
static int64_t automatic_batch(int64_t samples)
{
    enum { SMALLEST = 16, LARGEST = 128, FEWEST_STEPS = 16 };
    int64_t rows = LARGEST;
    while (rows > SMALLEST && samples < rows * FEWEST_STEPS)
        rows /= 2;
    return rows;
}

qd_workload qd_workload_of(const qd_config *config, uint32_t sample_count)
{
    const qd_dataloader_settings *data = &config->dataloader;
    int64_t samples = QD_MAX(1, llround(sample_count * data->sampling_ratio));
    int64_t wanted = data->batch_size ? data->batch_size : automatic_batch(samples);
    int64_t rows = data->use_batch ? QD_MIN(wanted, samples) : samples;
    int64_t steps = (samples + rows - 1) / rows;
    return (qd_workload){(uint32_t)samples, (int)rows,
                         (int)(data->n_batches ? QD_MIN(data->n_batches, steps) : steps),
                         config->trainer.discriminator_skip_each_nth_step + 1};
}

void qd_config_fit_to_data(qd_config *config, qd_shape sample, uint32_t sample_count)
{
    enum { FEWEST = 20, MOST = 1000, STEPS = 4000 };
    qd_network_resolve(&config->network, sample);
    if (config->trainer.n_iterations != QD_AUTO_ITERATIONS)
        return;
    /* n_batches is for quick trials, so it shortens the run. */
    qd_workload workload = qd_workload_of(config, sample_count);
    int64_t needed = ((int64_t)STEPS * workload.rows + workload.share - 1) / workload.share;
    config->trainer.n_iterations = (int)QD_MAX(FEWEST, QD_MIN(needed, MOST));
}
