/* The networks of an earlier run's mixture, for general.start_from. */
#pragma once

#include "master/eval/inputs.h"
#include "master/mixture/mixture.h"

typedef struct {
    qd_mixture mixture;
    qd_shape sample;
    qd_bytes *files; /* one for each of its members, as a client takes it; NULL if there are none */
} qd_warm_start;

/* Finds the mixture, before the data is read. What the config leaves to `auto` of the networks and
 * of the images' size becomes as it was there. Release the warm start whether or not this succeeds.
 */
bool qd_warm_start_find(qd_warm_start *warm_start, qd_config *config, qd_error *err);
/* Networks of other shapes than the run's are bad input. */
bool qd_warm_start_load(qd_warm_start *warm_start, const qd_inputs *inputs, qd_error *err);
void qd_warm_start_release(qd_warm_start *warm_start);

/* Each member gets a share of the cells that follows its weight. QD_WHOLE_GRID gets the heaviest.
 */
const qd_bytes *qd_warm_start_file(const qd_warm_start *warm_start, int cell, int cells);
