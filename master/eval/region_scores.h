/* A cell's generator against its own region, on the features that guide the run. */
#pragma once

#include "master/eval/feature_stats.h"
#include "master/eval/inputs.h"
#include "master/mixture/mixture.h"

bool qd_region_measure(const qd_inputs *inputs, int cell, qd_sample_source generated, int threads,
                       qd_score *score, double *coverage, qd_error *err);
