#include "master/rundir/metrics_read.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/protocol/metrics_row.h"

#include <csv.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What a field of the file is, unless it is a figure. */
enum { ITERATION = -1, CELL = -2, VERSION = -3, NOTE = -4 };

typedef struct {
    qd_grid grid;
    qd_bad_rows bad_rows;
    qd_metrics_sink *sink;
    void *context;
    qd_error *err;
    int meanings[QD_MAX_METRICS_COLUMNS], width; /* width is 0 until the header has ended */
    int field, rows;
    bool ok, ending, filled;
    qd_metrics_row row;
    qd_error row_fault;
} reader;

int qd_figure_named(const char *name)
{
    int figure = QD_FIGURE_COUNT - 1;
    while (figure >= 0 && strcmp(qd_figure_names[figure], name) != 0)
        figure--;
    return figure;
}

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

/* People add columns for their notes, which are passed over unless they are named as ours are. */
static bool take_name(reader *r, const char *text)
{
    static const char *const special[] = {"iteration", "cell", "format", NULL};
    if (r->field >= QD_MAX_METRICS_COLUMNS)
        return qd_reject(r->err, "it has over %d columns", r->field);
    char *name = r->row.names[r->row.figure_count];
    snprintf(name, sizeof *r->row.names, "%s", text);
    for (char *c = name; *c; c++)
        *c = (char)(*c == ' ' ? '_' : tolower((unsigned char)*c));
    int index = qd_name_index(special, name);
    bool plain = *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    r->meanings[r->field] = index >= 0 ? ITERATION - index : plain ? r->row.figure_count++ : NOTE;
    return true;
}

static bool end_header(reader *r)
{
    int iterations = 0, cells = 0;
    for (int i = 0; i < r->field; i++) {
        iterations += r->meanings[i] == ITERATION;
        cells += r->meanings[i] == CELL;
    }
    r->width = r->field;
    return (iterations == 1 && cells == 1) ||
           qd_reject(r->err, "its first line must name the columns 'iteration' and 'cell' once "
                             "each, with commas between them");
}

static bool take_value(reader *r, int meaning, const char *text, qd_error *fault)
{
    qd_metrics_row *row = &r->row;
    int64_t number = 0;
    int cell = 0;
    char *end = NULL;
    if (meaning == NOTE)
        return true;
    if (meaning == VERSION)
        return qd_parse_integer(text, 1, QD_METRICS_FORMAT, &number) ||
               qd_reject(fault, "this program reads format %d, not '%.40s'", QD_METRICS_FORMAT,
                         text);
    if (meaning == CELL)
        return qd_cell_number(r->grid, text, &row->cell) ||
               qd_reject(fault, "'%.40s' is no cell of this run", text);
    if (meaning == ITERATION) {
        bool whole = qd_parse_integer(text, 1, INT32_MAX, &number);
        row->iteration = (int)number;
        return whole || qd_reject(fault, "'%.40s' is no iteration", text);
    }
    row->is_cell[meaning] = qd_cell_number(r->grid, text, &cell);
    double value = strtod(text, &end);
    bool is_number = *text && !*end && isfinite(value);
    row->values[meaning] = row->is_cell[meaning] ? (double)cell : is_number ? value : NAN;
    return row->is_cell[meaning] || !*end || qd_figure_named(row->names[meaning]) < 0 ||
           qd_reject(fault, "%s: '%.40s' is no plain number", row->names[meaning], text);
}

static void take_field(void *text, size_t size, void *context)
{
    reader *r = context;
    if (r->ok && !r->width)
        r->ok = r->ending || take_name(r, size ? text : "");
    else if (r->ok && !r->row_fault.code && r->field < r->width)
        take_value(r, r->meanings[r->field], size ? text : "", &r->row_fault);
    r->filled |= size > 0;
    r->field++;
}

static bool take_row(reader *r)
{
    if (r->field != r->width && !r->row_fault.code)
        qd_error_set(&r->row_fault, QD_BAD_INPUT, "expected %d fields, found %d", r->width,
                     r->field);
    if (!r->row_fault.code)
        return r->sink(r->context, &r->row, r->err) || qd_wrap(r->err, "row %d", r->rows);
    return !r->filled || r->ending || r->bad_rows == QD_SKIP_BAD_ROWS ||
           qd_reject(r->err, "row %d: %s", r->rows, r->row_fault.message);
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    reader *r = context;
    r->rows++;
    r->ok = r->ok && (r->width ? take_row(r) : r->ending || end_header(r));
    r->field = 0;
    r->filled = false;
    r->row_fault.code = 0;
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

bool qd_metrics_read(const char *path, qd_grid grid, qd_bad_rows bad_rows, qd_metrics_sink *sink,
                     void *context, qd_error *err)
{
    FILE *file = qd_is_file(path) ? fopen(path, "re") : NULL;
    if (!file)
        return qd_reject(err, "cannot read the file %s", path);
    reader r = {grid, bad_rows, sink, context, err, .ok = true};
    bool ok = parse(&r, file);
    fclose(file);
    return ok || qd_wrap(err, "%s", path);
}
