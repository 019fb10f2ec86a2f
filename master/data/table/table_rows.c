#include "master/data/table/table_rows.h"

#include "common/base/blob.h"
#include "common/base/interrupt.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SEQUENCE_VALUES = 4096 };

int qd_compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return isnan(a) || isnan(b) ? !isnan(a) - !isnan(b) : (a > b) - (a < b);
}

typedef struct {
    qd_table *table;
    FILE *file;
} spool;

static bool fail_to_write(qd_error *err)
{
    return qd_fail(err, "cannot write to the cache: %s (QUADRILLE_CACHE moves it)",
                   strerror(errno));
}

static bool add_row(void *context, const double *values, qd_error *err)
{
    const spool *s = context;
    for (int i = 0; i < s->table->columns; i++)
        if (!qd_field_check_value(&s->table->fields[i], values[i], err))
            return false;
    s->table->rows++;
    return (fwrite(values, s->table->columns * sizeof *values, 1, s->file) == 1 ||
            fail_to_write(err)) &&
           qd_interrupt_check(err);
}

static size_t size_of(const qd_table *table)
{
    return table->rows * table->columns * sizeof *table->values;
}

/* `fields` are copied. */
static bool collect(qd_table *table, const qd_field *fields, int columns, qd_row_pass *pass,
                    void *source, qd_error *err)
{
    qd_path path;
    *table = (qd_table){.columns = columns, .fields = qd_alloc(columns, sizeof *fields, err)};
    if (!table->fields || !qd_cache_path(&path, "data", "rows-XXXXXX", err))
        return false;
    memcpy(table->fields, fields, columns * sizeof *fields);
    int descriptor = mkstemp(path.text);
    spool s = {table, descriptor < 0 ? NULL : fdopen(descriptor, "w+")};
    if (!s.file)
        return fail_to_write(err);
    unlink(path.text);
    bool ok = pass(source, add_row, &s, err) && (fflush(s.file) == 0 || fail_to_write(err)) &&
              (table->rows || qd_reject(err, "it has no rows of values"));
    void *values =
        ok ? mmap(NULL, size_of(table), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0) : NULL;
    ok = ok && (values != MAP_FAILED || qd_fail(err, "out of memory"));
    table->values = ok ? values : NULL;
    fclose(s.file);
    return ok;
}

bool qd_table_collect(qd_table *table, const qd_rows *rows, qd_row_pass *pass, void *source,
                      qd_error *err)
{
    return collect(table, rows->fields, rows->count, pass, source, err);
}

void qd_table_release(qd_table *table)
{
    if (table->values)
        munmap(table->values, size_of(table));
    free(table->fields);
    *table = (qd_table){0};
}

typedef struct {
    const qd_table *lines;
    int id, time, steps;
    double *row;
    double *rises; /* of each column: its latest step, if it rises at every one; else 0 */
} gathering;

static int by_id_and_time(const void *left, const void *right, void *context)
{
    const gathering *g = context;
    const double *a = left, *b = right;
    int order = qd_compare_values(a + g->id, b + g->id);
    return order ? order : qd_compare_values(a + g->time, b + g->time);
}

static size_t length_from(const gathering *g, size_t first)
{
    size_t end = first + 1;
    while (end < g->lines->rows &&
           qd_table_at(g->lines, end, g->id) == qd_table_at(g->lines, first, g->id))
        end++;
    return end - first;
}

static void find_rises(const gathering *g)
{
    const qd_table *lines = g->lines;
    for (int i = 0; i < lines->columns; i++) {
        bool rises = !lines->fields[i].categories;
        for (size_t row = 1; row < lines->rows; row++) {
            if (qd_table_at(lines, row, g->id) != qd_table_at(lines, row - 1, g->id))
                continue;
            double step = qd_table_at(lines, row, i) - qd_table_at(lines, row - 1, i);
            rises &= step > 0 || i == g->time;
            g->rises[i] = step > 0 ? step : g->rises[i];
        }
        g->rises[i] *= rises;
    }
}

/* Past its end a sequence stays as it is, but what always rises goes on by its last step. */
static bool pass_over_sequences(void *source, qd_row_sink *sink, void *context, qd_error *err)
{
    const gathering *g = source;
    const qd_table *lines = g->lines;
    for (size_t first = 0, length = 0; first < lines->rows; first += length) {
        length = length_from(g, first);
        size_t kept = QD_MIN(length, (size_t)g->steps), last = first + kept - 1;
        for (int i = 0; kept > 1 && i < lines->columns; i++) {
            double step = qd_table_at(lines, last, i) - qd_table_at(lines, last - 1, i);
            g->rises[i] = g->rises[i] && step > 0 ? step : g->rises[i];
        }
        double *next = g->row;
        *next++ = (double)kept;
        for (size_t line = first; line < first + g->steps; line++)
            for (int i = 0; i < lines->columns; i++)
                if (i != g->id)
                    *next++ = qd_table_at(lines, QD_MIN(line, last), i) +
                              (line > last ? (double)(line - last) * g->rises[i] : 0);
        if (!sink(context, g->row, err))
            return false;
    }
    return true;
}

static bool find_steps(gathering *g, qd_error *err)
{
    const qd_table *lines = g->lines;
    size_t longest = 0;
    for (size_t first = 0, length = 0; first < lines->rows; first += length) {
        length = length_from(g, first);
        longest = QD_MAX(longest, length);
        if (isnan(qd_table_at(lines, first, g->time)))
            return qd_reject(err,
                             "dataloader.sequence_time: column \"%s\" has blanks; fill them in",
                             lines->fields[g->time].name);
    }
    if (longest < 2)
        return qd_reject(err, "dataloader.sequence_id: no two rows have the same \"%s\"",
                         lines->fields[g->id].name);
    if (longest * (lines->columns - 1) > MOST_SEQUENCE_VALUES)
        return qd_reject(err,
                         "its longest sequence has %zu rows of %d columns, and the limit is %d "
                         "values; cut it into shorter ones",
                         longest, lines->columns - 1, MOST_SEQUENCE_VALUES);
    g->steps = g->steps ? g->steps : (int)longest;
    return true;
}

static void name_fields(qd_field *fields, const gathering *g)
{
    *fields++ = (qd_field){.name = "steps", .type = QD_COLUMN_INTEGER};
    for (int step = 1; step <= g->steps; step++) {
        for (int i = 0; i < g->lines->columns; i++) {
            if (i == g->id)
                continue;
            *fields = g->lines->fields[i];
            snprintf(fields++->name, sizeof fields->name, "%.240s@%d", g->lines->fields[i].name,
                     step);
        }
    }
}

bool qd_table_gather_sequences(qd_table *table, int id, int time, int steps, qd_error *err)
{
    qd_table lines = *table;
    gathering g = {&lines, id, time, steps};
    qsort_r(lines.values, lines.rows, lines.columns * sizeof(double), by_id_and_time, &g);
    if (!find_steps(&g, err))
        return false;
    int columns = 1 + g.steps * (lines.columns - 1);
    qd_field *fields = qd_alloc(columns, sizeof *fields, err);
    g.row = qd_alloc(columns, sizeof *g.row, err);
    g.rises = qd_alloc(lines.columns, sizeof *g.rises, err);
    bool ok = fields && g.row && g.rises;
    if (ok) {
        find_rises(&g);
        name_fields(fields, &g);
        ok = collect(table, fields, columns, pass_over_sequences, &g, err);
        table->steps = g.steps;
        table->time = 1 + time - (id < time);
        qd_table_release(&lines);
    }
    free(fields);
    free(g.row);
    free(g.rises);
    return ok;
}
