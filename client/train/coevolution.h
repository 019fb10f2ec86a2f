/* One iteration of a group of cells: rate, select, train, replace. */
#pragma once

#include "client/train/snapshot.h"
#include "common/protocol/metrics_row.h"

/* The device memory and scratch space for one group at a time. One a thread. */
typedef struct qd_workspace qd_workspace;

/* For groups of up to `cells` cells. */
qd_workspace *qd_workspace_new(qd_context *context, int cells, qd_error *err);
void qd_workspace_free(qd_workspace *workspace);

typedef struct {
    int cell;
    qd_snapshot
        *neighbourhood[QD_MAX_NEIGHBOURHOOD]; /* borrowed; in qd_grid_neighbourhood's order */
    /* The results. The caller drops the snapshot, also after a failure. */
    qd_snapshot *snapshot;
    qd_cell_metrics record;
} qd_cell_task;

/* Iteration 0 trains nothing, and gives the cells' first snapshots. When this returns, the device
 * has finished writing them. */
bool qd_workspace_advance(qd_workspace *workspace, qd_cell_task *tasks, int count, int iteration,
                          qd_error *err);
