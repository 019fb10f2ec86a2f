/* Comparing two sets of a table's rows, which are in a random order. */
#pragma once

#include "master/eval/boosting.h"

static inline qd_table_part qd_table_slice(qd_table_part rows, size_t first, size_t most)
{
    return (qd_table_part){rows.values + first * rows.columns, QD_MIN(most, rows.count - first),
                           rows.columns};
}

/* Fills shapes[columns]: one minus the Kolmogorov-Smirnov distance of a column's numbers, or the
 * total variation distance of its categories. */
bool qd_column_shapes(const qd_scaling *scaling, qd_table_part a, qd_table_part b, double *shapes,
                      qd_error *err);

enum { QD_MOST_PAIRED_COLUMNS = 64 };

/* Fills pairs[i * QD_MOST_PAIRED_COLUMNS + j] for j < i: one minus the total variation distance of
 * two columns together, with numbers in the tenths of b's. */
bool qd_column_pairs_overlap(const qd_scaling *scaling, qd_table_part a, qd_table_part b,
                             double *pairs, qd_error *err);

/* The AUC with which boosted trees tell the sets apart, on rows that they did not learn. */
bool qd_detector_auc(const qd_scaling *scaling, qd_table_part a, qd_table_part b, double *auc,
                     qd_error *err);
/* How well trees that learnt the target from `learnt` predict it in `tested`: the mean AUC of its
 * commonest values against the rest, or R² for a number of many values. */
bool qd_utility_is_auc(const qd_column *target);
bool qd_utility(const qd_scaling *scaling, int target, qd_table_part learnt, qd_table_part tested,
                double *utility, qd_error *err);

/* With `among`, the rows are training rows, and each passes over itself. */
typedef struct {
    qd_table_part rows, training;
    bool among;
} qd_row_search;

bool qd_exact_matches(qd_row_search search, double *share, qd_error *err);
/* The median Euclidean distance to the closest training row, with categories one-hot and numbers in
 * standard deviations. */
bool qd_closest_row_distance(const qd_scaling *scaling, qd_row_search search, double *median,
                             qd_error *err);
