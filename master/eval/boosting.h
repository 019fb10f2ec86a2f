/* Gradient boosting on histograms: the classifier behind rejection, the detector and `utility`. */
#pragma once

#include "common/formats/scaling.h"
#include "master/mixture/trees.h"

/* Rows of a table in its own units. */
typedef struct {
    const double *values; /* [count, columns] */
    size_t count;
    int columns;
} qd_table_part;

/* Fills edges[columns, QD_EDGES], for up to `bins` bins of about equal counts. A category has its
 * own, as far as they reach. */
bool qd_find_edges(double *edges, const qd_scaling *scaling, qd_table_part rows, int bins,
                   qd_error *err);
/* Fills bins[count, columns]. */
void qd_bin_rows(const double *edges, qd_table_part rows, uint8_t *bins);

typedef struct {
    const qd_scaling *scaling;
    const uint8_t *bins; /* [rows, columns] */
    const float *targets;
    size_t rows;
    size_t checks; /* the last rows, which only tell when to stop */
    bool squared;  /* the loss; otherwise it is logistic, and the targets are 0 or 1 */
    int most_trees;
    float rate;
    int rare_trees; /* at most this many more come first, each for the rows of one rare category */
} qd_boosting;

/* A score is the sum of the leaves: a logit, or the target itself. Release the trees whether or not
 * this succeeds. Heeds qd_interrupted. */
bool qd_boost(qd_trees *trees, const qd_boosting *task, qd_error *err);
