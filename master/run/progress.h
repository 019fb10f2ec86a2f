/* How far the run is: a bar on a terminal, plain lines elsewhere. */
#pragma once

#include "common/score/frechet.h"

#include <stdint.h>

typedef struct {
    int iterations, done;
    int first; /* the iteration that was done at start_ms */
    /* Iterations after that one are expected to take this many times as long, until they begin. */
    int slower_after;
    double slowdown;
    qd_criterion criterion;
    qd_score best; /* of any cell and iteration so far */
    int64_t start_ms, first_done_ms, done_ms, logged_ms;
} qd_progress;

/* Goes on from that iteration. The best score stays. */
void qd_progress_restart(qd_progress *progress, int done, int64_t now_ms);
/* The whole grid has finished another iteration, or has a score from an earlier one. */
void qd_progress_advance(qd_progress *progress, int64_t now_ms);
void qd_progress_note_score(qd_progress *progress, qd_score score);
/* Redraws the bar. */
void qd_progress_show(const qd_progress *progress, int64_t now_ms);

/* NaN before an iteration has been timed. */
double qd_progress_left_ms(const qd_progress *progress, int64_t now_ms);
/* "iteration 3/20, best FID 41.2, 1:05 left" */
void qd_progress_describe(const qd_progress *progress, int64_t now_ms, char *text, size_t size);

/* "1:05", or "2:01:05" from an hour up. */
typedef struct {
    char text[32];
} qd_duration;

qd_duration qd_duration_of(int64_t duration_ms);
