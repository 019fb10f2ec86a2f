/* Fetching the snapshots of the neighbours that other clients host. */
#pragma once

#include "client/snapshot_store.h"

typedef struct qd_exchange qd_exchange;

/* Borrows its arguments. Unless the run is restored, posts each such neighbour's snapshot 0, which
 * needs no request. */
qd_exchange *qd_exchange_new(qd_context *context, const qd_experiment_request *order,
                             const qd_token *token, qd_snapshot_store *store, qd_error *err);
void qd_exchange_free(qd_exchange *exchange);

/* Waits until every neighbour's snapshot `iteration` is on the store. */
bool qd_exchange_await(qd_exchange *exchange, int iteration, qd_error *err);
/* Takes whichever newer snapshots there are, and waits only for a neighbour of which it has none.
 */
bool qd_exchange_refresh(qd_exchange *exchange, qd_error *err);
/* After a failure: the client that gave no answer, or -1 if the cause was another. */
int qd_exchange_unreachable(const qd_exchange *exchange);
