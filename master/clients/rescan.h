/* A thread that keeps looking for clients while a run goes on. */
#pragma once

#include "master/clients/probe.h"

typedef struct qd_scout qd_scout;

/* One round, on the scout's thread, which fills `found`. It is called about once a second; while
 * no client is `wanted` it should ask nobody. */
typedef bool qd_scout_round(void *context, bool wanted, const atomic_bool *stop, qd_survey *found,
                            qd_error *err);

qd_scout *qd_scout_start(qd_scout_round *round, void *context, qd_error *err);

/* Says whether clients are wanted, and hands over the latest round's findings if there are new
 * ones, with the time at which that round began. Never waits. */
bool qd_scout_collect(qd_scout *scout, bool wanted, qd_survey *found, int64_t *began_ms);

/* Accepts NULL. */
void qd_scout_free(qd_scout *scout);
