/* Taking the training data's samples out of a run folder, for report.real_samples: false. */
#pragma once

#include "master/rundir/summary.h"

/* Removes real.png, nearest.safetensors, the mixtures' plots, which draw the data too, and a page
 * or events that show it. The networks, the config and the logs stay as they are. */
bool qd_scrub_real_samples(const qd_run_summary *run, qd_error *err);
