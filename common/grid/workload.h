/* How an iteration divides the data into steps. */
#pragma once

#include "common/config/config.h"
#include "common/formats/dataset.h"

typedef struct {
    uint32_t share; /* the samples that one cell trains on */
    int rows;       /* of every batch: a short last one is filled up from the start of the pass */
    int steps;      /* batches in an iteration */
    int discriminator_every;
    int steps_in_pass;
} qd_workload;

/* A batch size of `auto` counts as the largest that the data calls for. */
qd_workload qd_workload_of(const qd_config *config, uint32_t sample_count);

/* Replaces the `auto`s of the network and the trainer by what suits the
 * data. */
bool qd_config_fit_to_data(qd_config *config, const qd_dataset *data, qd_error *err);

/* The length from which a generator would learn the data by heart. */
int qd_most_useful_iterations(const qd_config *config, const qd_dataset *data);

/* Whether the networks of this iteration get a mixture and a score during the run. */
static inline bool qd_iteration_is_scored(const qd_config *config, int iteration)
{
    return config->score.enabled && (iteration == config->trainer.n_iterations ||
                                     (iteration > 0 && iteration % config->score.period == 0));
}
