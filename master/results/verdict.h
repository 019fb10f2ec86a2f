/* The end of a run: each cell's mixture and the ensemble, saved, drawn and scored. */
#pragma once

#include "master/inputs/inputs.h"
#include "master/results/blend.h"
#include "master/results/harvest.h"

typedef struct {
    qd_blend blend;
    qd_score score;
} qd_rated_blend;

typedef struct {
    int cell_count;
    qd_rated_blend *cells;
    qd_rated_blend ensemble;
    int best; /* the cell with the lowest FID; -1 without scores */
} qd_verdict;

/* Every part must have been collected. Release the verdict whether or not this succeeds. */
bool qd_verdict_reach(qd_verdict *verdict, const qd_config *config, const qd_inputs *inputs,
                      const qd_harvest *harvest, int threads, qd_error *err);
void qd_verdict_release(qd_verdict *verdict);
