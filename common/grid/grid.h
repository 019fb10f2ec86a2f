/* The grid's geometry. Cells are numbered row by row; a ring is a torus with one row. */
#pragma once

#include "common/config/config.h"

enum { QD_MAX_NEIGHBOURHOOD = 2 * QD_MAX_RADIUS * (QD_MAX_RADIUS + 1) + 1 };

typedef struct {
    int rows, columns, cells, radius;
} qd_grid;

/* grid.size must be resolved. */
qd_grid qd_grid_of(const qd_config *config);

/* A cell and those within `radius` steps of it, ascending. The count is the same for every cell. */
typedef struct {
    int count;
    int cells[QD_MAX_NEIGHBOURHOOD];
} qd_neighbourhood;

qd_neighbourhood qd_grid_neighbourhood(qd_grid grid, int cell);

/* "PREFIX-ROW-COLUMN" */
typedef struct {
    char text[48];
} qd_label;

qd_label qd_grid_label(qd_grid grid, const char *prefix, int cell);

/* Deals the cells to 1 to grid.cells clients in compact blocks, whose sizes differ by one at
 * most. Fills owners[grid.cells]. */
void qd_grid_deal(qd_grid grid, int clients, int *owners);
