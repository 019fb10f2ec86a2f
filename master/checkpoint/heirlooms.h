/* The networks of an earlier run's mixture, for general.start_from. */
#pragma once

#include "master/inputs/inputs.h"
#include "master/results/blend.h"

typedef struct {
    qd_blend blend;
    qd_bytes *files; /* one for each of its members, as a client takes it; NULL if there are none */
} qd_heirlooms;

/* From a mixture's folder or a run's. Networks of other shapes are bad input. Release them whether
 * or not this succeeds. */
bool qd_heirlooms_load(qd_heirlooms *heirlooms, const char *folder, const qd_inputs *inputs,
                       qd_error *err);
void qd_heirlooms_release(qd_heirlooms *heirlooms);

/* Each member gets a share of the cells that follows its weight. */
const qd_bytes *qd_heirloom_for(const qd_heirlooms *heirlooms, int cell, int cells);
