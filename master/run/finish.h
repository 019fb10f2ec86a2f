/* The end of a run: each cell's mixture and the ensemble, saved, drawn and scored; and the choice
 * of the result, among those and the mixtures that were kept from earlier iterations. */
#pragma once

#include "master/eval/evaluator.h"
#include "master/run/collector.h"

typedef struct {
    qd_blend blend;
    qd_score score;          /* on the panel's features; with an ONNX model most cells have none */
    qd_score training_score; /* of a cell, on the features that guided the run */
    qd_rating rating;        /* detailed for the ensemble, the best cell and the result */
} qd_rated_blend;

/* A mixture that the run may hand out. */
typedef struct {
    qd_label name;   /* of its folder */
    qd_label origin; /* the mixture that it was at its iteration */
    int iteration;
    qd_rated_blend *rated;
} qd_candidate;

typedef struct {
    int cell_count;
    qd_rated_blend *cells;
    qd_rated_blend ensemble;
    qd_criterion criterion;
    int best;               /* the cell that ranks first; -1 without scores */
    qd_panel panel;         /* open if its `inputs` is set */
    qd_rated_blend kept[2]; /* best/ and previous/ */
    qd_candidate
        candidates[4]; /* the ensemble, the best cell, and those two, as far as they exist */
    int candidate_count;
    const qd_candidate *result;
} qd_verdict;

/* Every part must have been collected. The verdict must not move. Release it whether or not this
 * succeeds. */
bool qd_verdict_reach(qd_verdict *verdict, const qd_config *config, const qd_inputs *inputs,
                      const qd_harvest *harvest, int threads, qd_error *err);
void qd_verdict_release(qd_verdict *verdict);
