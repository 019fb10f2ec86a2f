/* Pairs of columns of which one is never below the other, as an end is to its start. */
#include "master/data/table/rules.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/formats/one_hot.h"
#include "master/data/table/dates.h"
#include "master/data/table/levels.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_ROWS = 10 };
/* A difference is learnt in a column's place if it varies at most this much as the column does. */
static const double TIGHT = 0.7;

typedef struct {
    size_t rows, broken;
    bool complete; /* the low column is blank only where the high one is */
    double least, mean, deviation;
} differences;

typedef struct {
    int low, high;
    differences real;
    bool free; /* no order at all, but a step of a sequence that is close to the one before */
} order;

typedef struct {
    const qd_rule_search *search;
    differences *own; /* of each column, from 0 */
    qd_bytes orders, found;
} finder;

/* With a `low` of -1, the differences from 0. Unless `whole`, it stops at the first below 0. */
static differences measure(const qd_table *table, int low, int high, bool whole)
{
    differences d = {.complete = true, .least = INFINITY};
    double squares = 0;
    for (size_t row = 0; row < table->rows && (whole || !d.broken); row++) {
        double value = qd_table_at(table, row, high);
        double above = value - (low < 0 ? 0 : qd_table_at(table, row, low)), off = above - d.mean;
        d.complete &= isnan(above) == isnan(value);
        if (isnan(above))
            continue;
        d.broken += above < 0;
        d.least = fmin(d.least, above);
        d.mean += off / (double)++d.rows;
        squares += off * (above - d.mean);
    }
    d.deviation = sqrt(squares / (double)QD_MAX(d.rows, 1));
    return d;
}

static bool are_comparable(const qd_column *a, const qd_column *b)
{
    return !a->categories && !b->categories && !a->format == !b->format &&
           (!a->format || qd_date_unit_of(a->format) == qd_date_unit_of(b->format));
}

static bool is_known(const finder *f, int a, int b)
{
    const order *orders = (const order *)f->orders.data;
    for (size_t i = 0; i < f->orders.size / sizeof *orders; i++)
        if (orders[i].low == a && orders[i].high == b)
            return true;
    return false;
}

static bool declare(void *context, int low, int high, qd_error *err)
{
    finder *f = context;
    const qd_column *columns = f->search->scaling->columns;
    if (!are_comparable(&columns[low], &columns[high]))
        return qd_reject(err, "\"%s\" and \"%s\" are not both numbers, or dates of one kind",
                         columns[low].name, columns[high].name);
    order o = {low, high, measure(f->search->table, low, high, true)};
    if (2 * o.real.broken > o.real.rows)
        return qd_reject(err, "\"%s\" is below \"%s\" in most rows; name the lower one first",
                         columns[high].name, columns[low].name);
    if (o.real.broken)
        qd_note(f->search->reader, QD_LOG_WARNING,
                "\"%s\" is below \"%s\" in %zu row%s, and will be in no sample", columns[high].name,
                columns[low].name, o.real.broken, qd_plural(o.real.broken));
    qd_bytes_append(&f->orders, &o, sizeof o);
    return true;
}

static bool comes_before(const finder *f, int a, int b)
{
    const qd_scaling *scaling = f->search->scaling;
    if (qd_step_of(scaling, a) != qd_step_of(scaling, b))
        return a < b;
    return f->own[a].mean != f->own[b].mean ? f->own[a].mean < f->own[b].mean : a < b;
}

static bool suits_a_difference(const finder *f, const order *o)
{
    const qd_column *columns = f->search->scaling->columns;
    return columns[o->high].knot_count && !qd_column_is_looked_up(&columns[o->low]) &&
           o->real.complete && comes_before(f, o->low, o->high) &&
           o->real.deviation <= TIGHT * f->own[o->high].deviation;
}

/* Columns whose ranges lie apart need no rule, but the times of a sequence are best learnt as
 * intervals. */
static void try_pair(finder *f, int low, int high)
{
    const qd_scaling *scaling = f->search->scaling;
    const qd_column *a = &scaling->columns[low], *b = &scaling->columns[high];
    int steps_apart = qd_step_of(scaling, high) - qd_step_of(scaling, low);
    if (!qd_columns_are_related(scaling, low, high) || !are_comparable(a, b) || steps_apart < 0 ||
        steps_apart > 1 || (b->min >= a->max && !steps_apart))
        return;
    order o = {low, high, measure(f->search->table, low, high, false)};
    bool equal = !o.real.least && !o.real.mean;
    if (!o.real.broken && o.real.rows >= FEWEST_ROWS && (!equal || comes_before(f, low, high)) &&
        !is_known(f, low, high))
        qd_bytes_append(&f->orders, &o, sizeof o);
}

/* Each step of a sequence is learnt as a change, if that varies less than the value does. */
static void try_step(finder *f, int column)
{
    const qd_scaling *scaling = f->search->scaling;
    int before = column - qd_scaling_line_width(scaling);
    if (qd_step_of(scaling, column) < 2 || is_known(f, before, column) ||
        !are_comparable(&scaling->columns[before], &scaling->columns[column]))
        return;
    order o = {before, column, measure(f->search->table, before, column, true), true};
    if (suits_a_difference(f, &o))
        qd_bytes_append(&f->orders, &o, sizeof o);
}

/* Decoding settles the orders one by one, so a column's come after those of all below it. The
 * tightest of a column's is first, since that one may be a difference. */
static int decoding_order(const void *left, const void *right, void *context)
{
    const order *a = left, *b = right;
    if (a->high != b->high)
        return comes_before(context, a->high, b->high) ? -1 : 1;
    int tighter = qd_compare_values(&a->real.deviation, &b->real.deviation);
    return tighter ? tighter : a->low - b->low;
}

/* The column keeps its spelling and its range, and gets the difference's levels and quantiles. */
static bool learn_difference(const finder *f, const order *o, qd_error *err)
{
    const qd_table *table = f->search->table;
    const qd_column *column = &f->search->scaling->columns[o->high];
    double *values = qd_alloc(table->rows, sizeof *values, err);
    if (!values)
        return false;
    for (size_t row = 0; row < table->rows; row++)
        values[row] = qd_column_round(column, qd_table_at(table, row, o->high) -
                                                  qd_table_at(table, row, o->low));
    qd_precision precision = {column->decimals,
                              qd_common_step(column->step, values, table->rows, column->decimals)};
    cJSON *json =
        qd_levels_describe(&table->fields[o->high], precision, values, table->rows, table->columns);
    free(values);
    cJSON_DeleteItemFromObject(json, "min");
    cJSON_DeleteItemFromObject(json, "max");
    qd_json_add_exact(json, "min", column->min);
    qd_json_add_exact(json, "max", column->max);
    return cJSON_ReplaceItemInArray(cJSON_GetObjectItem(f->search->json, "columns"), o->high,
                                    json) ||
           qd_fail(err, "out of memory");
}

static bool describe(finder *f, qd_error *err)
{
    const qd_scaling *scaling = f->search->scaling;
    order *orders = (order *)f->orders.data;
    size_t count = f->orders.size / sizeof *orders;
    if (!count)
        return true;
    qsort_r(orders, count, sizeof *orders, decoding_order, f);
    cJSON *list = cJSON_AddArrayToObject(f->search->json, "orders");
    for (const order *o = orders; o < orders + count; o++) {
        const qd_column *high = &scaling->columns[o->high];
        double margin = o->free ? NAN : fmax(0, fmin(o->real.least, high->step));
        cJSON *json = cJSON_CreateObject();
        cJSON_AddItemToArray(list, json);
        cJSON_AddNumberToObject(json, "low", o->low);
        cJSON_AddNumberToObject(json, "high", o->high);
        qd_json_add_exact(json, "margin", margin);
        if ((o == orders || o[-1].high != o->high) && suits_a_difference(f, o)) {
            cJSON_AddTrueToObject(json, "difference");
            if (!learn_difference(f, o, err))
                return false;
        }
        if (qd_step_of(scaling, o->high) <= 2 && !o->free)
            qd_bytes_printf(&f->found, "%s\"%s\" %s \"%s\"", f->found.size ? ", " : "", high->name,
                            margin         ? ">"
                            : o->real.mean ? ">="
                                           : "=",
                            scaling->columns[o->low].name);
    }
    return true;
}

bool qd_find_orders(const qd_rule_search *search, qd_error *err)
{
    int columns = search->table->columns;
    const qd_column_pairs *declared = &search->reader->settings.orders;
    finder f = {search, qd_alloc(columns, sizeof *f.own, err)};
    bool ok = f.own && (qd_for_declared_pairs(search->scaling, declared, declare, &f, err) ||
                        qd_wrap(err, "dataloader.orders"));
    bool searches =
        !declared->exclusive && qd_scaling_line_width(search->scaling) <= QD_MOST_RULE_COLUMNS;
    for (int i = 0; ok && i < columns; i++)
        f.own[i] = measure(search->table, -1, i, true);
    for (int low = 0; ok && searches && low < columns; low++) {
        for (int high = 0; high < columns; high++)
            try_pair(&f, low, high);
        ok = qd_interrupt_check(err);
    }
    for (int column = 0; ok && search->scaling->steps && column < columns; column++)
        try_step(&f, column);
    ok = ok && qd_bytes_check(&f.orders, err) && describe(&f, err);
    qd_note_rules(search, &f.found, "in every row", "orders");
    qd_bytes_release(&f.orders);
    free(f.own);
    return ok;
}
