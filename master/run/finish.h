/* The end of a run: each cell's mixture and the ensemble, saved, drawn and scored; and the choice
 * of the result, among those and the mixtures that were kept from earlier iterations. */
#pragma once

#include "master/eval/evaluator.h"
#include "master/run/collector.h"

typedef struct {
    qd_mixture mixture;
    qd_score score; /* on the evaluator's features; with an ONNX model most cells have none */
    qd_score training_score; /* of a cell, on the features that guided the run */
    qd_score_set rating;     /* detailed for the ensemble, the best cell and the result */
    double region_coverage;  /* of a cell: how much of its own region it covers; else NaN */
} qd_scored_mixture;

/* A mixture that the run may hand out. */
typedef struct {
    qd_label name;   /* of its folder */
    qd_label origin; /* the mixture that it was at its iteration */
    int iteration;
    qd_scored_mixture *rated;
} qd_candidate;

typedef struct {
    int cell_count;
    int cell_samples; /* behind the scores of the cells, unless one is rated in detail */
    qd_scored_mixture *cells;
    qd_scored_mixture ensemble;
    qd_criterion criterion;
    int best;                   /* the cell that ranks first; -1 without scores */
    qd_evaluator evaluator;     /* open if its `inputs` is set */
    qd_scored_mixture kept[3];  /* best/, previous/, and one of history/ */
    qd_candidate candidates[5]; /* the ensemble, the best cell, and those three, if they compete */
    int candidate_count;
    const qd_candidate *result;
    bool divided; /* the last iteration was on regions */
} qd_run_result;

/* Every part must have been collected. The result must not move. Release it whether or not this
 * succeeds. */
bool qd_run_finish(qd_run_result *final, const qd_config *config, const qd_inputs *inputs,
                   const qd_collector *collector, int threads, qd_error *err);
void qd_run_result_release(qd_run_result *final);
