/* One run of the real master on fresh clients, and what it cost. */
#pragma once

#include "tests/bench/bench.h"

enum { QD_TRIAL_BATCH = 100, QD_TRIAL_MAX_CLIENTS = 9 };

typedef struct {
    int side, iterations, batches;
    int clients;          /* 0 is one */
    int threads;          /* of each client; 0 is one for each core */
    const char *settings; /* further YAML keys, as "KEY=VALUE" separated by spaces; may be NULL */
    const char *data;     /* NULL for the benchmark's own */
    bool sample_peak;
} qd_trial;

typedef struct {
    double seconds;                          /* from the master's start to its end */
    double fastest_iteration, final_seconds; /* the latter is from the last one to the end */
    double core_seconds;                     /* of the master and all clients */
    /* The most that any client held, without the data, which the clients of a host share. */
    double client_bytes;
    double mean_peak, least_peak, most_peak; /* in FLOP/s */
    int peak_samples;
    double fid; /* of the ensemble; NaN without final scores */
} qd_cost;

bool qd_trial_run(const qd_bench *, qd_trial, qd_cost *, qd_error *);
