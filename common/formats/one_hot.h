/* A table's rows as one-hot levels and ranks, and the rules that tie its columns together. */
#pragma once

#include "common/formats/scaling.h"

/* A rank from 0 to 1 is (rank - 1/2) times this to the networks. */
#define QD_RANK_SCALE 3.4641016151377544

/* The rank of a value that this share of a column's values is below. The tails are stretched, so
 * that networks can tell the largest hundredth from the next. */
double qd_rank_of_share(double share);
double qd_share_of_rank(double rank);

/* Completes a scaling whose columns have their names, types and knots. Samples have `width`
 * values; 0 allows any number. */
bool qd_one_hot_read(qd_scaling *scaling, int width, qd_error *err);
int qd_one_hot_width(const qd_scaling *scaling);

static inline bool qd_column_is_looked_up(const qd_column *column)
{
    return column->key_count;
}

/* Its place in a sample, for a column with knots. */
static inline int qd_column_rank_place(const qd_column *column)
{
    return column->first + column->block;
}

/* Whether the sample's rank for that column counts. */
static inline bool qd_column_has_rank(const qd_column *column, const float *sample)
{
    return column->knot_count &&
           (!column->block || sample[qd_column_rank_place(column) - 1] > 0.5F);
}

/* To the column's step. A difference is from the lower column's value, rounded so. */
double qd_column_round_up(const qd_column *column, double value);

void qd_one_hot_decode(const qd_scaling *scaling, const float *sample, double *values);
/* Decoding settles lookups and most orders. This tells whether the rest hold too. */
bool qd_one_hot_keeps_rules(const qd_scaling *scaling, const float *sample, const double *values);
