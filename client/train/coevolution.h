/* One iteration of a group of cells: rate, select, train, replace. */
#pragma once

#include "client/train/snapshot.h"
#include "common/protocol/metrics_row.h"

/* The device memory and scratch space for one group at a time. One a thread. */
typedef struct qd_workshop qd_workshop;

/* For groups of up to `cells` cells. */
qd_workshop *qd_workshop_new(qd_context *context, int cells, qd_error *err);
void qd_workshop_free(qd_workshop *workshop);

typedef struct {
    int cell;
    qd_version
        *neighbourhood[QD_MAX_NEIGHBOURHOOD]; /* borrowed; in qd_grid_neighbourhood's order */
    /* The results. The caller drops the version, also after a failure. */
    qd_version *version;
    qd_cell_metrics record;
} qd_turn;

/* Iteration 0 trains nothing, and gives the cells' first versions. When this returns, the device
 * has finished writing them. */
bool qd_workshop_advance(qd_workshop *workshop, qd_turn *turns, int count, int iteration,
                         qd_error *err);
