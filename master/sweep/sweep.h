/* A whole sweep: planning, fetching, running, ranking and the final run. */
#pragma once

#include "master/launchers/job_options.h"

/* Prints the ranking. Fails, after doing all that it can, if any trial did not finish. */
bool qd_sweep(const qd_config *base, const qd_job_options *job_options, qd_error *err);
