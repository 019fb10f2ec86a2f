/* What a run folder says about its run. The report, the events and the index are made from this. */
#pragma once

#include "common/grid/grid.h"
#include "master/rundir/metrics_history.h"

#include <time.h>

typedef struct {
    qd_path folder; /* absolute */
    cJSON *scores;
    cJSON *settings; /* config.yml as dotted key: text */
    qd_bytes config_text;
    qd_grid grid;
    const char *state; /* as in scores.json, or "killed" if it is running with no master */
    char best[64];     /* the folder of the best mixture, or of the best so far; it may be absent */
    time_t started, updated;
    qd_history history; /* empty until it is read */
} qd_run_summary;

/* A folder that holds no run is bad input. Release the summary whether or not this succeeds. */
bool qd_run_summary_read(qd_run_summary *run, const char *folder, qd_error *err);
bool qd_run_summary_read_history(qd_run_summary *run, qd_error *err);
void qd_run_summary_release(qd_run_summary *run);

/* "" for a key that the config lacks. */
const char *qd_run_summary_setting(const qd_run_summary *run, const char *key);
int qd_run_summary_planned_iterations(const qd_run_summary *run);
/* The best mixture's entry in scores.json. NULL unless the run has finished. */
const cJSON *qd_run_summary_best(const qd_run_summary *run);
