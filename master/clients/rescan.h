/* A thread that keeps looking for clients while a run goes on. */
#pragma once

#include "master/clients/probe.h"

typedef struct qd_rescan qd_rescan;

/* One round, on the rescan's thread, which fills `found`. It is called about once a second; while
 * no client is `wanted` it should ask nobody. */
typedef bool qd_rescan_round(void *context, bool wanted, const atomic_bool *stop,
                             qd_probe_results *found, qd_error *err);

qd_rescan *qd_rescan_start(qd_rescan_round *round, void *context, qd_error *err);

/* Says whether clients are wanted, and hands over the latest round's findings if there are new
 * ones, with the time at which that round began. Never waits. */
bool qd_rescan_collect(qd_rescan *rescan, bool wanted, qd_probe_results *found, int64_t *began_ms);

/* Accepts NULL. */
void qd_rescan_free(qd_rescan *rescan);
