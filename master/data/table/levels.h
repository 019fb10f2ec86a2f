/* One column of a one-hot table: which of its values are levels, and the quantiles of the rest. No
 * number that a single row has is stored or can be generated, except by rounding. */
#pragma once

#include "master/data/table/table_rows.h"

/* What a column's numbers are multiples of. */
typedef struct {
    int decimals;       /* -1 if they are not rounded */
    double step;        /* 0 if it is unknown */
    bool of_difference; /* the values are how far the column is above another */
} qd_precision;

/* Both of these sort the values. Nearly all fit the precision, and the rest are to be rounded. */
qd_precision qd_precision_of(const qd_field *field, double *values, size_t count);
/* The column's entry in the scaling. A table of many columns gets coarser quantiles. */
cJSON *qd_levels_describe(const qd_field *field, qd_precision precision, double *values,
                          size_t count, int columns);

/* The largest step that divides `step` and all the values. */
double qd_common_step(double step, const double *values, size_t count, int decimals);

/* Appends a number that reads back exactly, or null for NaN. */
void qd_json_append_exact(cJSON *list, double value);
