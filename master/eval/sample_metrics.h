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
} qd_inspection;

/* Release it whether or not this succeeds. */
bool qd_inspection_init(qd_inspection *inspection, qd_source real, int threads, qd_error *err);
void qd_inspection_release(qd_inspection *inspection);

/* Fills those of details[QD_DETAIL_COUNT] that apply. A source that is the training data is not
 * compared with itself. Some samples and their nearest go to the optional file. */
bool qd_inspect(const qd_inspection *inspection, qd_source source, const char *nearest_path,
                double *details, qd_error *err);
