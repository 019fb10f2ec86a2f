/* Sheets of the same noise and classes, from each mixture of a run's history and from its result.
 */
#pragma once

#include "master/rundir/summary.h"

/* Replaces *timeline, which starts as NULL, by a list of {name, origin, iteration, classes,
 * samples} with the latest first. It is empty for a run without a history. Only the mixtures that
 * have changed are drawn again. One that cannot be drawn is left out, and fails the call. */
bool qd_timeline_update(cJSON **timeline, const qd_run_summary *run, qd_error *err);
