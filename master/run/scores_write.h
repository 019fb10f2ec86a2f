/* scores.json, and the same results for people. */
#pragma once

#include "master/launchers/pool.h"
#include "master/run/finish.h"

typedef struct {
    const qd_inputs *inputs;
    const qd_client_pool *pool;
    const qd_collector *collector;
    const qd_run_result *final; /* NULL unless the run finished */
    const qd_error *failure;    /* NULL unless it failed or was interrupted */
} qd_run_state;

bool qd_scores_write(const qd_run_state *run_state, qd_error *err);
/* Sets room aside on the disk, so that a run can say that it failed when that is full. The draft
 * takes one write, or is discarded. */
bool qd_scores_reserve(qd_atomic_file *reserve, const qd_run_state *run_state, qd_error *err);
bool qd_scores_write_reserved(qd_atomic_file *reserve, const qd_run_state *run_state,
                              qd_error *err);
/* For a finished run. */
void qd_scores_print(const qd_run_state *run_state, const qd_config *config, FILE *out);
