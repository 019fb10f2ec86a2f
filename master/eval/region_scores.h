/* A cell's generator against its own region, on the features that guide the run. */
#pragma once

#include "master/eval/inputs.h"
#include "master/mixture/mixture.h"

bool qd_region_measure(const qd_inputs *inputs, const qd_config *config, int cell,
                       const qd_mixture *mixture, int threads, qd_score *score, double *coverage,
                       qd_error *err);
