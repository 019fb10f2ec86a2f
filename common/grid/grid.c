#include "common/grid/grid.h"

#include <stdlib.h>

qd_grid qd_grid_of(const qd_config *config)
{
    int size = config->grid.size, rows = config->grid.topology == QD_RING ? 1 : size;
    return (qd_grid){rows, size, rows * size, config->grid.radius};
}

static int wrap(int position, int size)
{
    return (position % size + size) % size;
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

qd_neighbourhood qd_grid_neighbourhood(qd_grid grid, int cell)
{
    int reached[QD_MAX_NEIGHBOURHOOD], count = 0;
    for (int down = -grid.radius; down <= grid.radius; down++)
        for (int right = abs(down) - grid.radius; right <= grid.radius - abs(down); right++)
            reached[count++] = wrap(cell / grid.columns + down, grid.rows) * grid.columns +
                               wrap(cell + right, grid.columns);
    qsort(reached, count, sizeof *reached, ascending);
    qd_neighbourhood near = {0};
    for (int i = 0; i < count; i++)
        if (i == 0 || reached[i] != reached[i - 1])
            near.cells[near.count++] = reached[i];
    return near;
}

qd_label qd_grid_label(qd_grid grid, const char *prefix, int cell)
{
    qd_label label;
    snprintf(label.text, sizeof label.text, "%s-%d-%d", prefix, cell / grid.columns,
             cell % grid.columns);
    return label;
}

static int by_column(const void *a, const void *b, void *columns)
{
    int first = *(const int *)a, second = *(const int *)b, width = *(const int *)columns;
    return first % width != second % width ? first % width - second % width : first - second;
}

/* Halves the clients [first, last) and their cells, cutting across the block's longer side.
 * Client c's cells are cells[c * grid.cells / clients] onwards. */
static void split(qd_grid grid, int *cells, int clients, int first, int last, int *owners)
{
    int *block = cells + first * grid.cells / clients;
    int count = last * grid.cells / clients - first * grid.cells / clients;
    int top = grid.rows, bottom = 0, left = grid.columns, right = 0;
    for (int i = 0; i < count; i++) {
        int row = block[i] / grid.columns, column = block[i] % grid.columns;
        top = QD_MIN(top, row), bottom = QD_MAX(bottom, row);
        left = QD_MIN(left, column), right = QD_MAX(right, column);
        owners[block[i]] = first;
    }
    if (last - first < 2)
        return;
    if (bottom - top >= right - left)
        qsort(block, count, sizeof *block, ascending);
    else
        qsort_r(block, count, sizeof *block, by_column, &grid.columns);
    split(grid, cells, clients, first, (first + last) / 2, owners);
    split(grid, cells, clients, (first + last) / 2, last, owners);
}

void qd_grid_deal(qd_grid grid, int clients, int *owners)
{
    int cells[QD_MAX_CELLS] = {0};
    for (int i = 0; i < grid.cells; i++)
        cells[i] = i;
    split(grid, cells, clients, 0, clients, owners);
}
