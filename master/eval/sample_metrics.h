/* The scores that look at samples themselves, and need no features: copies of training samples,
 * and for tables the correlations and modes. */
#pragma once

#include "master/eval/feature_stats.h"
#include "master/eval/scores.h"
#include "master/eval/tabular.h"

typedef struct {
    const qd_dataset *data;
    int threads;
    int count, suspects; /* rows of a table, and samples that are checked for being copies */
    qd_scaling scaling;
    float *rows;     /* real ones in the data's units; NULL unless it is a table */
    qd_modes *modes; /* NULL unless it has two columns of numbers, with modes */
} qd_sample_metrics;

/* Release it whether or not this succeeds. */
bool qd_sample_metrics_init(qd_sample_metrics *sample_metrics, qd_sample_source real, int threads,
                            qd_error *err);
void qd_sample_metrics_release(qd_sample_metrics *sample_metrics);

/* Fills those of details[QD_METRIC_COUNT] that apply. A source that is the training data is not
 * compared with itself. Some samples and their nearest go to the optional file. */
bool qd_sample_metrics_measure(const qd_sample_metrics *sample_metrics, qd_sample_source source,
                               const char *nearest_path, double *details, qd_error *err);
