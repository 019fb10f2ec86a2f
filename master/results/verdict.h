/* The end of a run: each cell's mixture and the ensemble, saved, drawn and scored. */
#pragma once

#include "master/results/harvest.h"
#include "master/scoring/panel.h"

typedef struct {
    qd_blend blend;
    qd_score score;          /* on the panel's features; with an ONNX model most cells have none */
    qd_score training_score; /* of a cell, on the features that guided the run */
    qd_rating rating;        /* detailed for the ensemble and the best cell */
} qd_rated_blend;

typedef struct {
    int cell_count;
    qd_rated_blend *cells;
    qd_rated_blend ensemble;
    qd_criterion criterion;
    int best;       /* the cell that ranks first; -1 without scores */
    qd_panel panel; /* open if its `inputs` is set */
} qd_verdict;

/* Every part must have been collected. The verdict must not move. Release it whether or not this
 * succeeds. */
bool qd_verdict_reach(qd_verdict *verdict, const qd_config *config, const qd_inputs *inputs,
                      const qd_harvest *harvest, int threads, qd_error *err);
void qd_verdict_release(qd_verdict *verdict);
