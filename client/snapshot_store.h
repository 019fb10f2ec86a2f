/* The snapshots that a client holds, for its own cells and their neighbours. Thread-safe. */
#pragma once

#include "client/train/snapshot.h"

enum { QD_LATEST = -1 };

typedef struct {
    pthread_mutex_t lock;
    int cells;
    struct qd_snapshot_slot {
        qd_snapshot *latest, *previous;
    } * slots;
} qd_snapshot_store;

bool qd_snapshot_store_init(qd_snapshot_store *store, int cells, qd_error *err);
void qd_snapshot_store_release(qd_snapshot_store *store);

/* Takes over the reference. A neighbour of an own cell is at most one iteration behind it, so own
 * cells keep the previous snapshot too. */
void qd_snapshot_store_post(qd_snapshot_store *store, qd_snapshot *snapshot, bool keep_previous);

/* A reference for the caller to drop, or NULL. `iteration` may be QD_LATEST. */
qd_snapshot *qd_snapshot_store_get(qd_snapshot_store *store, int cell, int iteration);
