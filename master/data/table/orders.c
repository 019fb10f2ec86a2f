/* Pairs of columns of which one is never below the other, as an end is to its start. */
#include "master/data/table/rules.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/formats/one_hot.h"
#include "master/data/table/dates.h"
#include "master/data/table/levels.h"
#include "master/data/table/one_hot_rows.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_ROWS = 10 };
/* A difference is learnt in a column's place if it varies at most this much as the column does. */
static const double TIGHT = 0.7, MOST_EXACT_SHARE = 0.1;

typedef struct {
    size_t rows, broken;
    bool complete; /* the low column is blank only where the high one is */
    double least, mean, deviation;
} differences;

typedef struct {
    int low, high;
    differences real;
    bool free;  /* no order at all, but a step of a sequence that is close to the one before */
    bool suits; /* a difference */
} order;

typedef struct {
    const qd_rule_search *search;
    differences *own; /* of each column, from 0 */
    int *heights;     /* of each column: the longest chain of orders that leads up to it */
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

/* The share of its rows that have a level or a flat piece of its quantiles. */
static double exact_share(const qd_column *column)
{
    double share = 0, flat = 0;
    for (int i = 0; i < column->level_count; i++)
        share += isnan(column->levels[i]) ? 0 : column->shares[i];
    for (int i = 1; i < column->knot_count; i++)
        if (column->knots[i] == column->knots[i - 1])
            flat += qd_share_of_rank(column->ranks[i]) - qd_share_of_rank(column->ranks[i - 1]);
    return share + flat * column->shares[column->level_count];
}

/* A sum loses the values that repeat, such as list prices. A date's matter less than a duration. */
static bool suits_a_difference(const finder *f, const order *o)
{
    const qd_column *columns = f->search->scaling->columns, *high = &columns[o->high];
    return high->knot_count && !qd_column_is_looked_up(&columns[o->low]) && o->real.complete &&
           o->real.deviation <= TIGHT * f->own[o->high].deviation &&
           (high->format || !o->real.deviation || exact_share(high) <= MOST_EXACT_SHARE);
}

/* Of two columns that are equal where both are filled, the fuller one counts as the lower. */
static bool leads(const finder *f, int a, int b)
{
    bool one_step = qd_step_of(f->search->scaling, a) == qd_step_of(f->search->scaling, b);
    return one_step && f->own[a].rows != f->own[b].rows ? f->own[a].rows > f->own[b].rows : a < b;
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
    if (!o.real.broken && o.real.rows >= FEWEST_ROWS && (!equal || leads(f, low, high)) &&
        !is_known(f, low, high))
        qd_bytes_append(&f->orders, &o, sizeof o);
}

/* Each step of a sequence is learnt as a change, if that varies less than the value does. Its time
 * never goes back, however few rows show that. */
static void try_step(finder *f, int column)
{
    const qd_scaling *scaling = f->search->scaling;
    int before = column - qd_scaling_line_width(scaling);
    if (qd_step_of(scaling, column) < 2 || is_known(f, before, column) ||
        !are_comparable(&scaling->columns[before], &scaling->columns[column]))
        return;
    order o = {before, column, measure(f->search->table, before, column, true), true};
    o.free = (column - f->search->table->time) % qd_scaling_line_width(scaling);
    if (!o.free || suits_a_difference(f, &o))
        qd_bytes_append(&f->orders, &o, sizeof o);
}

/* Blanks can make the orders run in a circle, so the rounds are limited. */
static void find_heights(const finder *f, const order *orders, size_t count)
{
    bool changed = true;
    for (int round = 0; changed && round < f->search->table->columns; round++) {
        changed = false;
        for (const order *o = orders; o < orders + count; o++) {
            changed |= f->heights[o->high] <= f->heights[o->low];
            f->heights[o->high] = QD_MAX(f->heights[o->high], f->heights[o->low] + 1);
        }
    }
}

/* Decoding settles the orders one by one, so a column's come after those of all below it. Its
 * difference is first: the tightest of those that suit one. */
static int decoding_order(const void *left, const void *right, void *heights)
{
    const order *a = left, *b = right;
    int higher = ((const int *)heights)[a->high] - ((const int *)heights)[b->high];
    if (a->high != b->high)
        return higher ? higher : a->high - b->high;
    int tighter = qd_compare_values(&a->real.deviation, &b->real.deviation);
    return a->suits != b->suits ? b->suits - a->suits : tighter ? tighter : a->low - b->low;
}

/* The column keeps its spelling and its range, and gets the difference's levels and quantiles. */
static bool learn_difference(const finder *f, const order *o, qd_error *err)
{
    const qd_table *table = f->search->table;
    const qd_column *column = &f->search->scaling->columns[o->high];
    double *values = qd_alloc(table->rows, sizeof *values, err);
    if (!values)
        return false;
    bool constant = qd_column_is_constant(f->search, o->high); /* its blanks then are the first's */
    for (size_t row = 0; row < table->rows; row++)
        values[row] = constant ? 0
                               : qd_difference_of(column, qd_table_at(table, row, o->high),
                                                  qd_table_at(table, row, o->low));
    qd_precision precision = {column->decimals, column->step, true};
    cJSON *json =
        qd_levels_describe(&table->fields[o->high], precision, values, table->rows, table->columns);
    free(values);
    cJSON_DeleteItemFromObject(json, "min");
    cJSON_DeleteItemFromObject(json, "max");
    /* A difference that never varies must not be clipped either. */
    const qd_column *low = &f->search->scaling->columns[o->low];
    double fixed = o->real.deviation ? NAN : o->real.mean;
    qd_json_add_exact(json, "min", fmin(column->min, low->min + fixed));
    qd_json_add_exact(json, "max", fmax(column->max, low->max + fixed));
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
    find_heights(f, orders, count);
    for (order *o = orders; o < orders + count; o++)
        o->suits = f->heights[o->low] < f->heights[o->high] && suits_a_difference(f, o);
    qsort_r(orders, count, sizeof *orders, decoding_order, f->heights);
    cJSON *list = cJSON_AddArrayToObject(f->search->json, "orders");
    for (const order *o = orders; o < orders + count; o++) {
        const qd_column *high = &scaling->columns[o->high];
        double margin = o->free ? NAN : fmax(0, fmin(o->real.least, high->step));
        cJSON *json = cJSON_CreateObject();
        cJSON_AddItemToArray(list, json);
        cJSON_AddNumberToObject(json, "low", o->low);
        cJSON_AddNumberToObject(json, "high", o->high);
        qd_json_add_exact(json, "margin", margin);
        if ((o == orders || o[-1].high != o->high) && o->suits) {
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
    finder f = {search, qd_alloc(columns, sizeof *f.own, err),
                qd_alloc(columns, sizeof *f.heights, err)};
    bool ok = f.own && f.heights &&
              (qd_for_declared_pairs(search->scaling, declared, declare, &f, err) ||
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
    free(f.heights);
    return ok;
}
