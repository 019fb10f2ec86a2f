/* What several routes show of an experiment. */
#pragma once

#include "client/http/request.h"

/* The index of an own cell, or -1 with the call refused. */
int qd_view_own_cell(qd_server_request *call, const qd_experiment *experiment, int cell);

/* {"cell-R-C": weight, ...} over the cell's neighbourhood. */
cJSON *qd_view_weights(const qd_experiment *experiment, int cell, const double *weights);
