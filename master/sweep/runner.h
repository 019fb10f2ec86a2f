/* Running trials: as child processes, in tmux windows, or as a scheduler's jobs. */
#pragma once

#include "master/sweep/trials.h"

typedef struct {
    const char *folder; /* the sweep's, as an absolute path */
    const qd_launcher_settings *launcher;
    qd_client_pool_options options;
    int parallel, timeout_seconds; /* each may be 0 */
    qd_trial **trials;             /* saved, and not finished */
    int count;
} qd_runner;

/* Whether a scheduler places the trials, each of which then starts its clients where it is. */
bool qd_launcher_places_trials(const qd_launcher_settings *launcher);

/* Appends the scripts or commands that it would run. */
bool qd_runner_describe(const qd_runner *runner, qd_bytes *out, qd_error *err);
/* Runs each to its end, and sets its state. A trial that fails is logged, and is no error here.
 * Heeds qd_interrupted. */
bool qd_runner_run(const qd_runner *runner, qd_error *err);
