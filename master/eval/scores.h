/* The scores of one set of samples, as JSON and as a table. */
#pragma once

#include "common/config/config.h"
#include "common/score/frechet.h"

#include <stdio.h>

/* The costly scores, which only the best mixtures get. */
typedef enum {
    QD_KID,
    QD_KID_ERROR,
    QD_PRECISION,
    QD_RECALL,
    QD_DENSITY,
    QD_COVERAGE,
    QD_COPIES,
    QD_CORRELATION_ERROR,
    QD_MODES_COVERED,
    QD_NEAR_MODE,
    QD_SHAPES,
    QD_PAIRS,
    QD_DETECTOR,
    QD_UTILITY,
    QD_EXACT_MATCHES,
    QD_CLOSEST_ROW,
    QD_METRIC_COUNT
} qd_metric;

typedef struct {
    qd_score score;
    bool detailed;                   /* whether the rest is there */
    double details[QD_METRIC_COUNT]; /* NaN where one does not apply */
    cJSON *class_frequencies;        /* NULL without classes */
    cJSON *table; /* of a one-hot table: each column's shape, and the worst pairs */
} qd_score_set;

void qd_score_set_release(qd_score_set *rating);

void qd_score_set_add_to(cJSON *object, const qd_score_set *rating);

/* A line for each mixture. */
void qd_score_print_heading(int width, const char *features, FILE *out);
void qd_score_print(int width, const char *name, qd_score score, const char *note, FILE *out);
/* A column for each detailed rating, and a line for each score that applies. */
void qd_score_sets_print(const char *const *names, const qd_score_set *const *ratings, int count,
                         FILE *out);
