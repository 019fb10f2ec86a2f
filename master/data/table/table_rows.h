/* All of a table's rows as numbers, for what cannot be found in one pass. */
#pragma once

#include "master/data/table/rows.h"

typedef struct {
    double *values; /* [rows, columns]; a category is its index, and a blank number NaN */
    size_t rows;
    int columns;
    int steps, time; /* as in qd_scaling; and the column of the first step's time */
    qd_field *fields;
} qd_table;

static inline double qd_table_at(const qd_table *table, size_t row, int column)
{
    return table->values[row * table->columns + column];
}

/* The values lie in a nameless file of the cache, so that a table may be larger than memory.
 * Release the table whether or not this succeeds. */
bool qd_table_collect(qd_table *table, const qd_rows *rows, qd_row_pass *pass, void *source,
                      qd_error *err);
/* Makes a row of each sequence. Column `id` tells the sequences apart and is dropped; column `time`
 * orders their steps. Short ones are filled up to `steps`, or with 0 to the longest. */
bool qd_table_gather_sequences(qd_table *table, int id, int time, int steps, qd_error *err);
void qd_table_release(qd_table *table);

/* For qsort. NaN is below all else. */
int qd_compare_values(const void *left, const void *right);
