/* Reads the rows of metrics.csv, as a run writes them or as a spreadsheet saves them. */
#pragma once

#include "common/grid/grid.h"

enum { QD_METRICS_FORMAT = 1, QD_MAX_METRICS_COLUMNS = 62 };

/* Its figures are the file's columns but for iteration, cell and format. */
typedef struct {
    int iteration, cell, figure_count;
    char names[QD_MAX_METRICS_COLUMNS][64];
    double values[QD_MAX_METRICS_COLUMNS]; /* NaN for none */
    bool is_cell[QD_MAX_METRICS_COLUMNS];  /* the value is a cell's number */
} qd_metrics_row;

typedef bool qd_metrics_sink(void *context, const qd_metrics_row *row, qd_error *err);
typedef enum { QD_REFUSE_BAD_ROWS, QD_SKIP_BAD_ROWS } qd_bad_rows;

/* Gives the rows in the file's order. Empty rows are skipped, and so is a last line that is half
 * written. */
bool qd_metrics_read(const char *path, qd_grid grid, qd_bad_rows bad_rows, qd_metrics_sink *sink,
                     void *context, qd_error *err);

/* The qd_figure that a run writes in that column, or -1. */
int qd_figure_named(const char *name);
/* Reads "cell-ROW-COLUMN". Accepts NULL. */
bool qd_cell_number(qd_grid grid, const char *name, int *cell);
