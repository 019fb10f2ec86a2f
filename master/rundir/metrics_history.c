#include "master/rundir/metrics_history.h"

#include "common/model/presets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VALUE_BYTES = 1 << 30, MOST_ABSENT_ROWS = 1 << 20 };

typedef struct {
    qd_history *history;
    qd_bytes present; /* bool[iteration][cell] */
    size_t rows_read;
} loader;

static float *values_at(const qd_history *history, int iteration, int column)
{
    return (float *)history->values.data +
           ((size_t)(iteration - 1) * history->column_count + column) * history->cells;
}

static int add_column(qd_history *history, const char *name)
{
    snprintf(history->names[history->column_count], sizeof *history->names, "%s", name);
    return history->column_count++;
}

static void add_columns(qd_history *history, const qd_metrics_row *row)
{
    for (int i = 0; i < row->figure_count; i++)
        add_column(history, row->names[i]);
    history->holds_cells[add_column(history, "generator_origin")] = true;
    history->holds_cells[add_column(history, "discriminator_origin")] = true;
}

static bool grow(loader *l, int iterations, qd_error *err)
{
    qd_history *history = l->history;
    size_t row_bytes = sizeof(float) * history->column_count;
    size_t added = (size_t)(iterations - history->iterations) * history->cells;
    if (l->present.size + added > l->rows_read + MOST_ABSENT_ROWS)
        return qd_reject(err, "iteration %d lies far beyond the rows before it", iterations);
    if (history->values.size + added * row_bytes > MAX_VALUE_BYTES)
        return qd_reject(err, "it has over %d values", MAX_VALUE_BYTES / (int)sizeof(float));
    float *values = qd_bytes_extend(&history->values, added * row_bytes);
    char *present = qd_bytes_extend(&l->present, added);
    if (!values || !present)
        return qd_fail(err, "out of memory");
    for (size_t i = 0; i < added * history->column_count; i++)
        values[i] = NAN;
    memset(present, 0, added);
    history->iterations = iterations;
    return true;
}

static bool take_row(void *context, const qd_metrics_row *row, qd_error *err)
{
    loader *l = context;
    qd_history *history = l->history;
    if (!history->column_count)
        add_columns(history, row);
    if (row->iteration > history->iterations && !grow(l, row->iteration, err))
        return false;
    l->rows_read++;
    l->present.data[(size_t)(row->iteration - 1) * history->cells + row->cell] = true;
    for (int i = 0; i < row->figure_count; i++) {
        float value = (float)row->values[i];
        values_at(history, row->iteration, i)[row->cell] = isfinite(value) ? value : NAN;
        history->holds_cells[i] |= row->is_cell[i];
    }
    return true;
}

static void count_rows(qd_history *history, const qd_bytes *present)
{
    size_t cells = history->cells;
    if (present->size && memchr(present->data + present->size - cells, false, cells))
        history->iterations--;
    for (size_t i = 0; i < history->iterations * cells; i++)
        history->rows += present->data[i];
}

static const float *role_figure(const qd_history *history, int iteration, int role,
                                const char *suffix)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", qd_role_names[role], suffix);
    return qd_history_at(history, iteration, name);
}

static void trace_origins(qd_history *history, int role)
{
    int column = history->column_count - QD_ROLE_COUNT + role;
    for (int iteration = 1; iteration <= history->iterations; iteration++) {
        const float *parents = role_figure(history, iteration, role, "_parent"),
                    *replaced = role_figure(history, iteration, role, "s_replaced");
        for (int cell = 0; cell < history->cells; cell++) {
            bool inherits =
                replaced[cell] > 0 && parents[cell] >= 0 && parents[cell] < (float)history->cells;
            int source = inherits ? (int)parents[cell] : cell;
            values_at(history, iteration, column)[cell] =
                iteration == 1 ? (float)source : values_at(history, iteration - 1, column)[source];
        }
    }
}

bool qd_history_read(qd_history *history, const char *path, qd_grid grid, qd_error *err)
{
    *history = (qd_history){.cells = grid.cells, .blank = qd_alloc(grid.cells, sizeof(float), err)};
    if (!history->blank)
        return false;
    for (int cell = 0; cell < grid.cells; cell++)
        history->blank[cell] = NAN;
    loader l = {history};
    bool ok = qd_metrics_read(path, grid, QD_REFUSE_BAD_ROWS, take_row, &l, err);
    count_rows(history, &l.present);
    qd_bytes_release(&l.present);
    for (int role = 0; ok && role < QD_ROLE_COUNT; role++)
        trace_origins(history, role);
    return ok;
}

void qd_history_release(qd_history *history)
{
    qd_bytes_release(&history->values);
    free(history->blank);
    *history = (qd_history){0};
}

const float *qd_history_at(const qd_history *history, int iteration, const char *column)
{
    for (int i = 0; iteration >= 1 && iteration <= history->iterations && i < history->column_count;
         i++)
        if (strcmp(history->names[i], column) == 0)
            return values_at(history, iteration, i);
    return history->blank;
}

int qd_lowest_cell(const float *values, int cells)
{
    int lowest = -1;
    for (int cell = 0; cell < cells; cell++)
        if (!isnan(values[cell]) && (lowest < 0 || values[cell] < values[lowest]))
            lowest = cell;
    return lowest;
}
