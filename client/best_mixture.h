/* A copy of a cell's mixture, as it was when it was scored. Immutable, and counted by reference. */
#pragma once

#include "client/train/snapshot.h"
#include "common/protocol/metrics_row.h"

typedef struct {
    atomic_int references;
    qd_cell_metrics record; /* its cell, iteration and scores */
    double weights[QD_MAX_NEIGHBOURHOOD];
    /* Network files, in the host's memory: an individual is four times as large, and a GPU's memory
     * is planned. */
    qd_bytes networks[QD_MAX_NEIGHBOURHOOD][QD_ROLE_COUNT];
} qd_best_mixture;

/* `snapshots` has one for each cell of the grid that is near. All three are for any thread. */
qd_best_mixture *qd_best_mixture_new(const qd_context *context, const qd_cell_metrics *record,
                                     const double *weights, qd_snapshot *const *snapshots,
                                     qd_error *err);
/* Both accept NULL. */
qd_best_mixture *qd_best_mixture_hold(qd_best_mixture *best);
void qd_best_mixture_drop(qd_best_mixture *best);
