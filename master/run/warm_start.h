/* The networks of an earlier run's mixture, for general.start_from. */
#pragma once

#include "master/eval/inputs.h"
#include "master/mixture/mixture.h"

typedef struct {
    qd_blend blend;
    qd_shape sample;
    qd_bytes *files; /* one for each of its members, as a client takes it; NULL if there are none */
} qd_heirlooms;

/* Finds the mixture, before the data is read. What the config leaves to `auto` of the networks and
 * of the images' size becomes as it was there. Release the heirlooms whether or not this succeeds.
 */
bool qd_heirlooms_find(qd_heirlooms *heirlooms, qd_config *config, qd_error *err);
/* Networks of other shapes than the run's are bad input. */
bool qd_heirlooms_load(qd_heirlooms *heirlooms, const qd_inputs *inputs, qd_error *err);
void qd_heirlooms_release(qd_heirlooms *heirlooms);

/* Each member gets a share of the cells that follows its weight. */
const qd_bytes *qd_heirloom_for(const qd_heirlooms *heirlooms, int cell, int cells);
