/* The scores of a one-hot table's rows, in its own units. docs/scores.md defines them. */
#pragma once

#include "master/eval/boosting.h"
#include "master/eval/inputs.h"
#include "master/eval/scores.h"
#include "master/mixture/mixture.h"

/* The column that dataloader.target names, or -1 if it names none. */
bool qd_table_scores_target(const qd_config *config, const qd_dataset *data, int *target,
                            qd_error *err);

typedef struct {
    const qd_inputs *inputs;
    qd_scaling scaling;
    int target, threads;
    qd_key key;
    /* Generated rows are compared with `held_out`, and so is `other`, for the floor. With a test
     * table they are that and the training rows; without, two halves of the training rows. */
    qd_table_part held_out, other;
    double *pairs, *shapes; /* the floor's */
} qd_table_scorer;

/* Release it whether or not this succeeds. For other data it is empty, and scores nothing. */
bool qd_table_scorer_init(qd_table_scorer *scorer, const qd_config *config, const qd_inputs *inputs,
                          int threads, qd_error *err);
void qd_table_scorer_release(qd_table_scorer *scorer);

/* Each fills the details from QD_SHAPES on. The floor comes first. */
bool qd_table_scorer_rate_floor(qd_table_scorer *scorer, qd_score_set *floor, qd_error *err);
bool qd_table_scorer_rate(const qd_table_scorer *scorer, const qd_mixture *mixture,
                          qd_score_set *rating, qd_error *err);
