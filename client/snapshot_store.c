#include "client/snapshot_store.h"

#include <stdlib.h>

bool qd_snapshot_store_init(qd_snapshot_store *store, int cells, qd_error *err)
{
    *store = (qd_snapshot_store){.lock = PTHREAD_MUTEX_INITIALIZER, .cells = cells};
    store->slots = qd_alloc(cells, sizeof *store->slots, err);
    return store->slots;
}

void qd_snapshot_store_release(qd_snapshot_store *store)
{
    for (int cell = 0; store->slots && cell < store->cells; cell++) {
        qd_snapshot_drop(store->slots[cell].latest);
        qd_snapshot_drop(store->slots[cell].previous);
    }
    free(store->slots);
    store->slots = NULL;
}

void qd_snapshot_store_post(qd_snapshot_store *store, qd_snapshot *snapshot, bool keep_previous)
{
    pthread_mutex_lock(&store->lock);
    struct qd_snapshot_slot before = store->slots[snapshot->cell];
    store->slots[snapshot->cell] =
        (struct qd_snapshot_slot){snapshot, keep_previous ? before.latest : NULL};
    pthread_mutex_unlock(&store->lock);
    qd_snapshot_drop(before.previous);
    if (!keep_previous)
        qd_snapshot_drop(before.latest);
}

qd_snapshot *qd_snapshot_store_get(qd_snapshot_store *store, int cell, int iteration)
{
    pthread_mutex_lock(&store->lock);
    const struct qd_snapshot_slot *slot = &store->slots[cell];
    qd_snapshot *found = slot->latest;
    if (found && iteration != QD_LATEST && found->iteration != iteration)
        found = slot->previous && slot->previous->iteration == iteration ? slot->previous : NULL;
    qd_snapshot_hold(found);
    pthread_mutex_unlock(&store->lock);
    return found;
}
