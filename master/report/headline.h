/* The mixture and the score that stand for a run in its report and in the index. */
#pragma once

#include "master/rundir/summary.h"

typedef struct {
    /* The result, whose folder is qd_run_summary.best. The origin is "" while the run has none. */
    qd_label origin; /* the cell whose mixture it is, or "ensemble" */
    int iteration;
    /* The result's final scores, or else its scores in training, or else those of the best row of
     * metrics.csv. NaN without any. */
    double fid, tvd;
    bool final;
    bool held_out;   /* they are final, and against held-out pictures */
    qd_label scored; /* the cell, if they are a row's */
    int scored_iteration;
} qd_headline;

/* The run's history must have been read. */
qd_headline qd_headline_of(const qd_run_summary *run);
/* With the struct's names, and the result's folder as "name". "separate" says that the final scores
 * cannot be compared with those of training. */
cJSON *qd_headline_describe(const qd_run_summary *run);
