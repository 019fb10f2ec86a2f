/* One client's share of a run. Its thread advances all its cells together: compute, publish,
 * exchange. */
#pragma once

#include "client/mixture_worker.h"
#include "client/run_control.h"
#include "client/snapshot_store.h"

/* What a client process brings to every experiment. */
typedef struct {
    qd_backend *backend;
    int threads;
    qd_token token;
} qd_host;

typedef enum { QD_PREPARING, QD_RUNNING, QD_FINISHED, QD_HAS_FAILED } qd_phase;

typedef struct {
    const qd_host *host;
    qd_experiment_request order;
    qd_config config;
    int *cells, cell_count; /* its own, ascending */

    pthread_t thread;
    bool started;
    atomic_bool stop;
    _Atomic qd_phase phase;
    atomic_int iteration; /* the last that it published */
    qd_error failure;     /* set before the phase says so */
    int unreachable;      /* if that is the failure: the neighbour's client; else -1 */
    bool damaged_data;    /* or if that is */
    atomic_uint progress; /* rises while it computes, so that the master can tell a stall */
    atomic_int check_ms;  /* that the last check of its data took */
    atomic_bool waiting;  /* for its master or its disk; the progress then stands still */
    qd_run_control control;
    atomic_size_t state_size_limit; /* 0 until it can take the states to start from */
    atomic_int batch_size;          /* its choice, if the order's is `auto`; it then does no more */

    /* Other threads may use these once `ready` is set. */
    atomic_bool ready;
    qd_context context;
    qd_snapshot_store store;
    qd_mixture_worker *mixture_worker;
} qd_experiment;

/* From the body of POST /experiments. Borrows the host. */
qd_experiment *qd_experiment_new(const qd_host *host, const cJSON *order, qd_error *err);
bool qd_experiment_start(qd_experiment *experiment, qd_error *err);
/* Stops its thread and waits for it. No other thread may be using the experiment. */
void qd_experiment_free(qd_experiment *experiment);

/* The cell's index among its own, or -1. */
int qd_experiment_index_of(const qd_experiment *experiment, int cell);
