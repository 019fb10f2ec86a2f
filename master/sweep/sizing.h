/* What a sweep's jobs ask a scheduler for. */
#pragma once

#include "master/launchers/demand.h"
#include "master/sweep/runner.h"

/* Raises `demand` to that of the largest trial, if the scheduler needs it. Their data must have
 * been fetched. Heeds qd_interrupted. */
bool qd_sweep_size_jobs(const qd_runner *runner, qd_demand *demand, qd_error *err);
