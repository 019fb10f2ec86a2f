/* A whole run: prepare, find the clients, train, and write the results. */
#pragma once

#include "master/launchers/pool.h"

typedef struct {
    const char *folder; /* may be NULL for a new run */
    bool resume;        /* the folder holds a run, and the config is its own */
    bool changed;       /* by --set, so that even a finished run has something to do */
    bool overwrite;
    double minutes; /* of training, which decide the number of iterations; or 0 */
    qd_client_pool_options pool;
} qd_run_options;

/* Resolves the config's `auto` values. Results go to standard output. */
bool qd_run(qd_config *config, const qd_run_options *options, qd_error *err);
