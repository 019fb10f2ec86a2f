/* Real samples of each cell's region, to show beside the cell's own. */
#pragma once

#include "common/formats/dataset.h"
#include "master/report/samples_json.h"
#include "master/rundir/summary.h"

/* Adds "regions": {cell's name: samples} for the cells that json's "cells" names. Adds nothing if
 * the run's folder has no regions. */
bool qd_region_samples_add(cJSON *json, const qd_run_summary *run, const qd_dataset *data,
                           const qd_sample_format *view, qd_error *err);
