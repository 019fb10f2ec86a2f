/* What an individual inherits beside its arrays. */
#pragma once

#include "common/config/config.h"
#include "kernels/random.h"

typedef struct {
    double learning_rate; /* before the schedule's factor */
    int64_t steps;        /* of the optimizer */
    int loss_draw;        /* which of Mustangs' losses it trains with, from 0 to 2 */
} qd_hyperparameters;

/* Of a newly made individual. */
qd_hyperparameters qd_hyperparameters_first(const qd_config *config, int cell, qd_key key);

cJSON *qd_hyperparameters_to_json(const qd_hyperparameters *hyperparameters);
/* Faults are bad input. */
bool qd_hyperparameters_from_json(qd_hyperparameters *hyperparameters, const cJSON *json,
                                  qd_error *err);
