/* Fitting a one-hot scaling to a table, and encoding its rows. */
#pragma once

#include "master/data/table/table_rows.h"

/* With reader->trained, that scaling is used as it is. Passes over the rows once. */
bool qd_one_hot_rows_write(const qd_rows *rows, qd_row_pass *pass, void *source, qd_reader *reader,
                           qd_error *err);

double qd_difference_of(const qd_column *column, double value, double low);
/* The row, with a difference in the place of each column that is learnt as one. */
void qd_learnt_values(const qd_scaling *scaling, const double *row, double *learnt);
/* The key places a value among the ranks that it shares with others. */
void qd_one_hot_encode(const qd_scaling *scaling, const double *learnt, qd_key key, float *sample);
/* Its place in the column's block. A value that has none gets that of the nearest. */
int qd_level_of(const qd_column *column, double value);
