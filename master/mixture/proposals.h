/* Rounds of rows from a one-hot table's generators, before any is rejected by chance. */
#pragma once

#include "master/mixture/calibration.h"
#include "master/mixture/draw.h"

typedef struct {
    qd_generators generators;
    const qd_scaling *scaling;
    const qd_calibration *calibration;
    int size;       /* of a round */
    int count;      /* of the latest round's rows that are left */
    float *samples; /* [count, width] */
    double *values; /* [count, columns] */
} qd_proposals;

/* Rounds have about `wanted` rows, as far as memory allows. It borrows the rest, and takes the
 * calibration as that is at each round. Release it whether or not this succeeds. */
bool qd_proposals_init(qd_proposals *proposals, qd_generators generators, const qd_scaling *scaling,
                       const qd_calibration *calibration, int64_t wanted, qd_error *err);
void qd_proposals_release(qd_proposals *proposals);

/* Fills the samples alone, with shifted logits. */
bool qd_proposals_draw(qd_proposals *proposals, qd_key key, qd_error *err);
/* Then maps their ranks, and decodes them. With `rules`, only those that keep the rules are left;
 * and only those that the optional plan wants. Returns how many kept the rules. */
int qd_proposals_decode(qd_proposals *proposals, bool rules, const qd_sample_plan *plan);
