/* Boosted decision trees over the rows of a table. master/eval/boosting.h trains them. */
#pragma once

#include "kernels/error.h"

#include <stdint.h>

/* A value's bin is the number of its column's edges that are below it; a blank has the last. */
enum { QD_BINS = 256, QD_BLANK_BIN = QD_BINS - 1, QD_EDGES = QD_BINS - 2 };
enum { QD_TREE_DEPTH = 6, QD_LEAVES = 1 << QD_TREE_DEPTH, QD_FORKS = QD_LEAVES - 1 };

/* edges[columns, QD_EDGES] rise, and end in infinities where a column has fewer. */
void qd_bin_row(const double *edges, int columns, const double *values, uint8_t *bins);

/* Each tree is complete. Fork i leads to 2i + 1, or to 2i + 2 if the bit of the row's bin is set;
 * the nodes past the forks are the leaves. */
typedef struct {
    int count;
    int32_t *columns; /* [count, QD_FORKS] */
    uint8_t *bits;    /* [count, QD_FORKS, QD_BINS / 8], lowest bit first */
    float *leaves;    /* [count, QD_LEAVES] */
} qd_trees;

/* With room for `capacity`. Release them whether or not this succeeds. */
bool qd_trees_init(qd_trees *trees, int capacity, qd_error *err);
void qd_trees_release(qd_trees *trees);

/* Adds the leaves of the trees from `first` on to scores[rows], for bins[rows, columns]. */
void qd_trees_add(const qd_trees *trees, int first, const uint8_t *bins, size_t rows, int columns,
                  float *scores);
