#include "master/tracking/history.h"

#include "common/base/text.h"
#include "common/net/presets.h"

#include <csv.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT = 1, MAX_VALUE_BYTES = 1 << 30 };
/* What a field of the file is, unless it is a column of the history. */
enum { ITERATION = -1, CELL = -2, VERSION = -3 };

typedef struct {
    qd_history *history;
    qd_grid grid;
    int meanings[QD_MAX_HISTORY_COLUMNS], width; /* width is 0 until the header has ended */
    int field, rows;
    bool ok, ending;
    qd_error *err;
    qd_error row_fault; /* which the last line may have, since it may be half written */
} reader;

bool qd_cell_number(qd_grid grid, const char *name, int *cell)
{
    if (!name || strncmp(name, "cell-", 5) != 0)
        return false;
    char *end = NULL;
    long row = strtol(name + 5, &end, 10);
    int64_t column = 0;
    if (end == name + 5 || *end != '-' || row < 0 || row >= grid.rows ||
        !qd_parse_integer(end + 1, 0, grid.columns - 1, &column))
        return false;
    *cell = (int)(row * grid.columns + column);
    return true;
}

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

static bool take_name(reader *r, const char *name)
{
    static const char *const special[] = {"iteration", "cell", "format", NULL};
    if (r->field >= QD_MAX_HISTORY_COLUMNS - QD_ROLE_COUNT)
        return qd_reject(r->err, "it has over %d columns", r->field);
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return qd_reject(
            r->err,
            "its first line must keep the columns' names, with commas between them; found '%.40s'",
            name);
    int index = qd_name_index(special, name);
    r->meanings[r->field] = index >= 0 ? ITERATION - index : add_column(r->history, name);
    return true;
}

static bool end_header(reader *r)
{
    int found = 0;
    for (int i = 0; i < r->field; i++)
        found += r->meanings[i] == ITERATION || r->meanings[i] == CELL;
    r->width = r->field;
    r->history->holds_cells[add_column(r->history, "generator_origin")] = true;
    r->history->holds_cells[add_column(r->history, "discriminator_origin")] = true;
    return found == 2 || qd_reject(r->err, "it lacks the column 'iteration' or 'cell'");
}

static bool make_room(reader *r)
{
    qd_history *history = r->history;
    if (history->values.size > MAX_VALUE_BYTES)
        return qd_reject(r->err, "it has over %d values", MAX_VALUE_BYTES / (int)sizeof(float));
    size_t size = sizeof(float) * history->column_count * history->cells;
    return qd_bytes_extend(&history->values, size) || qd_bytes_check(&history->values, r->err);
}

static bool take_value(reader *r, const char *text, qd_error *fault)
{
    qd_history *history = r->history;
    int iteration = r->rows / history->cells + 1, cell = r->rows % history->cells, named = -1;
    int64_t number = 0;
    char *end = NULL;
    if (r->field >= r->width)
        return true;
    int meaning = r->meanings[r->field];
    if (meaning == ITERATION)
        return qd_parse_integer(text, iteration, iteration, &number) ||
               qd_reject(fault, "expected iteration %d, found '%.40s'", iteration, text);
    if (meaning == VERSION)
        return qd_parse_integer(text, 1, FORMAT, &number) ||
               qd_reject(fault, "this program reads format %d, not '%.40s'", FORMAT, text);
    bool is_cell = qd_cell_number(r->grid, text, &named);
    if (meaning == CELL)
        return named == cell || qd_reject(fault, "expected %s, found '%.40s'",
                                          qd_grid_label(r->grid, "cell", cell).text, text);
    float value = is_cell ? (float)named : strtof(text, &end);
    if (!is_cell && end != text && *end)
        return qd_reject(fault, "%s: '%.40s' is no plain number", history->names[meaning], text);
    history->holds_cells[meaning] |= is_cell;
    values_at(history, iteration, meaning)[cell] = end != text && isfinite(value) ? value : NAN;
    return true;
}

static void take_field(void *text, size_t size, void *context)
{
    reader *r = context;
    if (r->ok && !r->width)
        r->ok = r->ending || take_name(r, size ? text : "");
    else if (r->ok && !r->row_fault.code &&
             (r->ok = r->field || r->rows % r->history->cells || make_room(r)))
        take_value(r, size ? text : "", &r->row_fault);
    r->field++;
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    reader *r = context;
    if (r->ok && !r->width) {
        r->ok = r->ending || end_header(r);
    } else if (r->ok) {
        if (r->field != r->width && !r->row_fault.code)
            qd_error_set(&r->row_fault, QD_BAD_INPUT, "expected %d fields, found %d", r->width,
                         r->field);
        r->rows += !r->row_fault.code;
        r->ok = !r->row_fault.code || r->ending ||
                qd_reject(r->err, "row %d: %s", r->rows + 2, r->row_fault.message);
    }
    r->field = 0;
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

/* Not mapped, because a run that recovers cuts the file back. */
static bool parse(reader *r, FILE *file)
{
    static const char mark[] = "\xEF\xBB\xBF";
    struct csv_parser parser;
    char block[1 << 16];
    csv_init(&parser, CSV_APPEND_NULL);
    size_t size = fread(block, 1, sizeof block, file);
    size_t skip = size >= 3 && memcmp(block, mark, 3) == 0 ? 3 : 0;
    for (; r->ok && size; size = fread(block, 1, sizeof block, file), skip = 0)
        if (csv_parse(&parser, block + skip, size - skip, take_field, end_row, r) != size - skip)
            r->ok = qd_fail(r->err, "%s", csv_strerror(csv_error(&parser)));
    r->ending = true;
    csv_fini(&parser, take_field, end_row, r);
    csv_free(&parser);
    return r->ok && (!ferror(file) || qd_reject(r->err, "%s", strerror(errno)));
}

bool qd_history_read(qd_history *history, const char *path, qd_grid grid, qd_error *err)
{
    *history = (qd_history){.cells = grid.cells, .blank = qd_alloc(grid.cells, sizeof(float), err)};
    if (!history->blank)
        return false;
    for (int cell = 0; cell < grid.cells; cell++)
        history->blank[cell] = NAN;
    FILE *file = qd_is_file(path) ? fopen(path, "re") : NULL;
    if (!file)
        return qd_reject(err, "cannot read the file %s", path);
    reader r = {.history = history, .grid = grid, .ok = true, .err = err};
    bool ok = parse(&r, file);
    fclose(file);
    if (!ok)
        return qd_wrap(err, "%s", path);
    history->iterations = r.rows / grid.cells;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        trace_origins(history, role);
    return true;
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

int qd_history_last(const qd_history *history, const char *column)
{
    int iteration = history->iterations;
    while (iteration > 0 &&
           qd_lowest_cell(qd_history_at(history, iteration, column), history->cells) < 0)
        iteration--;
    return iteration;
}

int qd_lowest_cell(const float *values, int cells)
{
    int lowest = -1;
    for (int cell = 0; cell < cells; cell++)
        if (!isnan(values[cell]) && (lowest < 0 || values[cell] < values[lowest]))
            lowest = cell;
    return lowest;
}
