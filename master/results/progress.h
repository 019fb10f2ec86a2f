/* How far the run is: a bar on a terminal, plain lines elsewhere. */
#pragma once

#include "kernels/error.h"

#include <stdint.h>

typedef struct {
    int iterations, done;
    int first;       /* the iteration that was done at start_ms */
    double best_fid; /* of any cell at the last scored iteration; NaN before that */
    int64_t start_ms, done_ms, logged_ms;
} qd_progress;

void qd_progress_init(qd_progress *progress, int done, int iterations, int64_t now_ms);
/* The whole grid has finished another iteration. best_fid is NaN if that was not scored. */
void qd_progress_advance(qd_progress *progress, double best_fid, int64_t now_ms);
/* Redraws the bar. */
void qd_progress_show(const qd_progress *progress, int64_t now_ms);

/* "iteration 3/20, best FID 41.2, 1:05 left" */
void qd_progress_describe(const qd_progress *progress, int64_t now_ms, char *text, size_t size);

/* "1:05", or "2:01:05" from an hour up. */
typedef struct {
    char text[32];
} qd_duration;

qd_duration qd_duration_of(int64_t duration_ms);
