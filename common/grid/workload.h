/* How an iteration divides the data into steps. */
#pragma once

#include "common/config/config.h"

typedef struct {
    int rows;  /* of every batch: a short last one is filled up from the start of the pass */
    int steps; /* batches in an iteration */
    int discriminator_every;
} qd_workload;

static inline qd_workload qd_workload_of(const qd_config *config, uint32_t sample_count)
{
    int64_t samples = sample_count, limit = config->dataloader.n_batches;
    int64_t rows =
        config->dataloader.use_batch ? QD_MIN(config->dataloader.batch_size, samples) : samples;
    int64_t steps = (samples + rows - 1) / rows;
    return (qd_workload){(int)rows, (int)(limit ? QD_MIN(limit, steps) : steps),
                         config->trainer.discriminator_skip_each_nth_step + 1};
}

/* Whether the networks of this iteration get a mixture and a score during the run. */
static inline bool qd_iteration_is_scored(const qd_config *config, int iteration)
{
    return config->score.enabled && (iteration == config->trainer.n_iterations ||
                                     (iteration > 0 && iteration % config->score.period == 0));
}
