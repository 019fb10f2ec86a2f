/* metrics.csv, read back by column name. */
#pragma once

#include "master/rundir/metrics_read.h"

enum { QD_MAX_HISTORY_COLUMNS = QD_MAX_METRICS_COLUMNS + 2 };

/* Besides the file's figures it has generator_origin and discriminator_origin: the cell whose
 * first network is the ancestor, following the best offspring's parents. */
typedef struct {
    int cells, iterations, column_count;
    int rows; /* fewer than cells x iterations if the file has gaps */
    char names[QD_MAX_HISTORY_COLUMNS][64];
    bool holds_cells[QD_MAX_HISTORY_COLUMNS]; /* its values are cells' numbers */
    qd_bytes values;                          /* float[iteration][column][cell]; NaN for none */
    float *blank;
} qd_history;

/* Rows may come in any order, or be absent. The last iteration is taken only if it is whole, since
 * the file may be growing. Release the history whether or not this succeeds. */
bool qd_history_read(qd_history *history, const char *path, qd_grid grid, qd_error *err);
void qd_history_release(qd_history *history);

/* A value for each cell. Iterations count from 1. All NaN if the column or iteration is absent. */
const float *qd_history_at(const qd_history *history, int iteration, const char *column);
/* The first cell with the lowest value, or -1 if all are NaN. */
int qd_lowest_cell(const float *values, int cells);
