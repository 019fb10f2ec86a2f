/* The map from a column's values to the networks', which qd_column_decode undoes. */
#pragma once

#include "common/formats/scaling.h"

enum { QD_QUANTILE_KNOTS = 129 };

/* Places the knots, from `low` to `high`, so that the values come out normally distributed: the
 * shape that a generator starts with, however skewed the column. Each value stands for an interval
 * of width `quantum`. Overwrites the values. */
void qd_quantile_knots(double knots[QD_QUANTILE_KNOTS], double *values, size_t count, double low,
                       double high, double quantum);

/* Where several knots equal the value, `draw`, from 0 to 1, picks the place among them. */
float qd_column_encode(const qd_column *column, double value, double draw);
