/* What a page for sharing may hold of a run's config and scores. Each is built from a list of what
 * is allowed, so whatever is added to those files stays out until it is listed here. */
#pragma once

#include "master/rundir/summary.h"

/* The settings that are numbers, flags or one of our own words, and the networks' layers. */
cJSON *qd_shared_settings(const qd_run_summary *run);
/* As scores.json, with its scores and weights. Warnings are only counted, and clients numbered. */
cJSON *qd_shared_scores(const qd_run_summary *run);
