/* The loop that does what the coordinator decides, with all clients at once. */
#pragma once

#include "master/launchers/pool.h"
#include "master/run/collector.h"
#include "master/run/warm_start.h"

/* What a run is made of. */
typedef struct {
    qd_config *config;
    qd_inputs inputs;
    qd_warm_start warm_start;
    qd_run_id identity;
    qd_client_pool pool;
    qd_collector collector;
} qd_run_context;

/* Trains from the collector's checkpoint until that is of the last iteration. Freezes an `auto`
 * batch size in the config. However this ends, each client that answers has been told to stop. */
bool qd_drive(qd_run_context *context, qd_error *err);
