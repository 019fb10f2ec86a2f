/* Selection by score: a cell starts from the best pair of networks in its neighbourhood, averaged
 * with that pair's relatives. docs/training.md has the reason for each rule. */
#pragma once

#include "client/train/snapshot.h"

typedef struct {
    int leader;                          /* a place in the neighbourhood */
    double shares[QD_MAX_NEIGHBOURHOOD]; /* of each place in the offspring; they sum to 1 */
} qd_parentage;

/* From the costs[count] and founders[count] of a neighbourhood. A cost that is not finite takes no
 * part; the others are above 0. If none is finite, the cell at `own` goes on alone. */
qd_parentage qd_parentage_of(const double *costs, const int *founders, int count, int own);

/* For the cell at `own` in this iteration. Pairs that are not `sound` take no part, and a cell
 * whose own is not takes another's at once. */
qd_parentage qd_parentage_among(const qd_config *config, int iteration,
                                qd_snapshot *const *neighbourhood, const bool *sound, int count,
                                int own);

/* What a snapshot's generator is ranked by: above 0, or NaN if its moments are not finite. */
bool qd_cost_of(const qd_reference *reference, qd_criterion criterion, const qd_moments *moments,
                double *cost, qd_error *err);

/* Turns `state`, a copy of the leader's, into the weighted mean of the neighbourhood's, but for its
 * buffers. `factors` is scratch space of `count` words. */
void qd_recombine(const qd_context *context, qd_role role, qd_span state,
                  qd_snapshot *const *neighbourhood, int count, const qd_parentage *parentage,
                  qd_span factors);
