#include "master/export/onnx_decode.h"

#include "common/formats/one_hot.h"
#include "master/export/onnx_pixels.h"

#include <math.h>
#include <stdlib.h>

static void add_number(qd_bytes *list, double number)
{
    qd_bytes_append(list, &number, sizeof number);
}

static void add_index(qd_bytes *list, int64_t index)
{
    qd_bytes_append(list, &index, sizeof index);
}

static int64_t length_of(const qd_bytes *list)
{
    return (int64_t)(list->size / sizeof(double));
}

/* Of doubles or indices, in rows of `width` unless that is 0. Releases the list. */
static qd_onnx_value constant_of(qd_onnx_graph *g, qd_bytes *list, qd_onnx_type type, int width)
{
    qd_sizes sizes = width ? QD_SIZES(length_of(list) / width, width) : QD_SIZES(length_of(list));
    g->fields.failed |= list->failed;
    qd_onnx_value constant = qd_onnx_graph_constant(g, type, sizes, list->data);
    qd_bytes_release(list);
    return constant;
}

static double units_of(const qd_column *column)
{
    return column->decimals < 0 ? -1 : pow(10, column->decimals);
}

static qd_onnx_value where_positive(qd_onnx_graph *g, qd_onnx_value test, qd_onnx_value then,
                                    qd_onnx_value otherwise)
{
    return QD_NODE(g, "Where", QD_NODE(g, "Greater", test, qd_onnx_graph_double(g, 0)), then,
                   otherwise);
}

/* qd_column_round. */
static qd_onnx_value rounded(qd_onnx_graph *g, qd_onnx_value x, qd_onnx_value units)
{
    qd_onnx_value whole = QD_NODE(g, "Round", QD_NODE(g, "Mul", x, units));
    return where_positive(g, units, QD_NODE(g, "Div", whole, units), x);
}

enum { KNOTS, RISES, FIRST_KNOT, SPANS, LAST_SPAN, UNITS, LOWEST, HIGHEST, TABLE_COUNT };

/* The first two have a value for each span between knots, and the others one for each column. */
static void add_tables(qd_onnx_graph *g, const qd_scaling *scaling,
                       qd_onnx_value tables[TABLE_COUNT])
{
    qd_bytes lists[TABLE_COUNT] = {{0}};
    double first = 0;
    for (const qd_column *c = scaling->columns; c < scaling->columns + scaling->column_count; c++) {
        int spans = c->knot_count - 1;
        double own[TABLE_COUNT] = {
            [FIRST_KNOT] = first,  [SPANS] = spans,   [LAST_SPAN] = spans - 1,
            [UNITS] = units_of(c), [LOWEST] = c->min, [HIGHEST] = c->max};
        for (int table = FIRST_KNOT; table < TABLE_COUNT; table++)
            add_number(&lists[table], own[table]);
        qd_bytes_append(&lists[KNOTS], c->knots, spans * sizeof(double));
        for (int i = 0; i < spans; i++)
            add_number(&lists[RISES], c->knots[i + 1] - c->knots[i]);
        first += spans;
    }
    for (int table = 0; table < TABLE_COUNT; table++)
        tables[table] = constant_of(g, &lists[table], QD_ONNX_DOUBLE, 0);
}

/* qd_column_decode, step for step. */
static qd_onnx_value decode_columns(qd_onnx_graph *g, qd_onnx_value x, const qd_scaling *scaling)
{
    qd_onnx_value tables[TABLE_COUNT], zero = qd_onnx_graph_double(g, 0);
    add_tables(g, scaling, tables);
    qd_onnx_value place = qd_onnx_graph_cast(g, x, QD_ONNX_DOUBLE);
    place = QD_NODE(g, "Add", place, qd_onnx_graph_double(g, QD_REACH));
    place = QD_NODE(g, "Div", place, qd_onnx_graph_double(g, 2 * QD_REACH));
    place = QD_NODE(g, "Clip", place, zero, qd_onnx_graph_double(g, 1));
    place = QD_NODE(g, "Mul", place, tables[SPANS]);
    qd_onnx_value below =
        qd_onnx_graph_cast(g, qd_onnx_graph_cast(g, place, QD_ONNX_INT64), QD_ONNX_DOUBLE);
    below = QD_NODE(g, "Min", below, tables[LAST_SPAN]);
    qd_onnx_value index =
        qd_onnx_graph_cast(g, QD_NODE(g, "Add", below, tables[FIRST_KNOT]), QD_ONNX_INT64);
    qd_onnx_value value = QD_NODE(g, "Sub", place, below);
    value = QD_NODE(g, "Mul", value, QD_NODE(g, "Gather", tables[RISES], index));
    value = QD_NODE(g, "Add", value, QD_NODE(g, "Gather", tables[KNOTS], index));
    value = rounded(g, value, tables[UNITS]);
    return QD_NODE(g, "Min", QD_NODE(g, "Max", value, tables[LOWEST]), tables[HIGHEST]);
}

/* The rest is qd_one_hot_decode. Its tensors have the batch last, so that one node gathers or
 * replaces any set of columns, and the graph does not grow with their number. */

typedef struct {
    qd_onnx_graph *graph;
    const qd_scaling *scaling;
    qd_onnx_value steps, units; /* [columns, 1] */
    qd_onnx_value values;       /* [columns, batch] */
} decoder;

/* A range of one list of rising bounds for each row of a tensor. Starts zeroed. */
typedef struct {
    qd_bytes bounds, firsts, lasts;
    int longest;
} ranges;

/* Appends the bounds, of which the search leaves out some at either end. */
static void add_range(ranges *r, const double *bounds, int count, int before, int after)
{
    add_index(&r->firsts, length_of(&r->bounds) + before);
    add_index(&r->lasts, length_of(&r->bounds) + count - 1 - after);
    qd_bytes_append(&r->bounds, bounds, count * sizeof *bounds);
    r->longest = QD_MAX(r->longest, count);
}

/* By bisection, the index of the last bound in x's range that is not above it, or else of the
 * first. Releases the ranges, whose list becomes `bounds`. */
static qd_onnx_value search(qd_onnx_graph *g, ranges *r, qd_onnx_value x, qd_onnx_value *bounds)
{
    *bounds = constant_of(g, &r->bounds, QD_ONNX_DOUBLE, 0);
    qd_onnx_value found = constant_of(g, &r->firsts, QD_ONNX_INT64, 1);
    qd_onnx_value last = constant_of(g, &r->lasts, QD_ONNX_INT64, 1);
    int64_t stride = 1;
    while (2 * stride < r->longest)
        stride *= 2;
    for (; stride; stride /= 2) {
        qd_onnx_value next = QD_NODE(g, "Add", found, qd_onnx_graph_integers(g, QD_SIZES(stride)));
        next = QD_NODE(g, "Min", next, last);
        qd_onnx_value fits = QD_NODE(g, "LessOrEqual", QD_NODE(g, "Gather", *bounds, next), x);
        found = QD_NODE(g, "Where", fits, next, found);
    }
    return found;
}

/* Unlike Min and Max, this keeps NaN in every runtime. */
static qd_onnx_value clamped(qd_onnx_graph *g, qd_onnx_value x, qd_onnx_value low,
                             qd_onnx_value high)
{
    x = QD_NODE(g, "Where", QD_NODE(g, "Less", x, low), low, x);
    return QD_NODE(g, "Where", QD_NODE(g, "Greater", x, high), high, x);
}

/* `places` are [count], and `rows` [count, batch]. */
static qd_onnx_value replaced(qd_onnx_graph *g, qd_onnx_value x, qd_onnx_value places,
                              qd_onnx_value rows)
{
    return QD_NODE(g, "ScatterND", x, qd_onnx_graph_reshape(g, places, QD_SIZES(-1, 1)), rows);
}

/* NaN for a column without knots. */
static qd_onnx_value values_at_ranks(const decoder *d, qd_onnx_value raw)
{
    static const double no_ranks[] = {0, 1}, no_knots[] = {NAN, NAN};
    qd_onnx_graph *g = d->graph;
    qd_bytes places = {0}, all_knots = {0};
    ranges spans = {0};
    for (int i = 0; i < d->scaling->column_count; i++) {
        const qd_column *c = &d->scaling->columns[i];
        int count = c->knot_count ? c->knot_count : 2;
        add_index(&places, c->knot_count ? qd_column_rank_place(c) : 0);
        add_range(&spans, c->knot_count ? c->ranks : no_ranks, count, 0, 1);
        qd_bytes_append(&all_knots, c->knot_count ? c->knots : no_knots, count * sizeof(double));
    }
    qd_onnx_value zero = qd_onnx_graph_double(g, 0), ranks;
    qd_onnx_value knots = constant_of(g, &all_knots, QD_ONNX_DOUBLE, 0);
    qd_onnx_value rank = QD_NODE(g, "Gather", raw, constant_of(g, &places, QD_ONNX_INT64, 0));
    rank = qd_onnx_graph_cast(g, rank, QD_ONNX_DOUBLE);
    rank = QD_NODE(g, "Div", rank, qd_onnx_graph_double(g, QD_RANK_SCALE));
    rank = QD_NODE(g, "Add", rank, qd_onnx_graph_double(g, 0.5));
    rank = where_positive(g, rank, rank, zero);
    rank = QD_NODE(g, "Min", rank, qd_onnx_graph_double(g, 1));
    qd_onnx_value below = search(g, &spans, rank, &ranks);
    qd_onnx_value above = QD_NODE(g, "Add", below, qd_onnx_graph_integers(g, QD_SIZES(1)));
    qd_onnx_value start = QD_NODE(g, "Gather", ranks, below);
    qd_onnx_value span = QD_NODE(g, "Sub", QD_NODE(g, "Gather", ranks, above), start);
    qd_onnx_value part = QD_NODE(g, "Div", QD_NODE(g, "Sub", rank, start), span);
    part = where_positive(g, span, part, zero);
    qd_onnx_value value = QD_NODE(g, "Gather", knots, below), step = d->steps;
    qd_onnx_value rise = QD_NODE(g, "Sub", QD_NODE(g, "Gather", knots, above), value);
    value = QD_NODE(g, "Add", value, QD_NODE(g, "Mul", part, rise));
    qd_onnx_value steps = QD_NODE(g, "Round", QD_NODE(g, "Div", value, step));
    value = where_positive(g, step, QD_NODE(g, "Mul", steps, step), value);
    return rounded(g, value, d->units);
}

/* The columns whose blocks have `size` places get their levels, where they choose one. Returns the
 * next larger size, or 0. */
static int choose_levels(decoder *d, qd_onnx_value raw, int size)
{
    qd_onnx_graph *g = d->graph;
    qd_bytes own = {0}, places = {0}, firsts = {0}, counts = {0}, levels = {0};
    int next = 0;
    for (int i = 0; i < d->scaling->column_count; i++) {
        const qd_column *c = &d->scaling->columns[i];
        int choices = QD_MAX(c->block, 1);
        if (choices > size && (!next || choices < next))
            next = choices;
        if (choices != size || !c->level_count)
            continue;
        add_index(&own, i);
        add_index(&firsts, length_of(&levels));
        add_index(&counts, c->level_count);
        for (int level = 0; level < size; level++) {
            /* A constant has no block, and any one place wins. */
            add_index(&places, c->block ? c->first + level : 0);
            add_number(&levels, level < c->level_count ? c->levels[level] : NAN);
        }
    }
    if (!own.size && !own.failed)
        return next;
    qd_onnx_value columns = constant_of(g, &own, QD_ONNX_INT64, 0);
    qd_onnx_value blocks = QD_NODE(g, "Gather", raw, constant_of(g, &places, QD_ONNX_INT64, size));
    qd_onnx_graph_set_integer(g, "axis", 1);
    qd_onnx_graph_set_integer(g, "keepdims", 0);
    qd_onnx_value level = QD_NODE(g, "ArgMax", blocks);
    qd_onnx_value is_level = QD_NODE(g, "Less", level, constant_of(g, &counts, QD_ONNX_INT64, 1));
    level = QD_NODE(g, "Add", level, constant_of(g, &firsts, QD_ONNX_INT64, 1));
    level = QD_NODE(g, "Gather", constant_of(g, &levels, QD_ONNX_DOUBLE, 0), level);
    level = QD_NODE(g, "Where", is_level, level, QD_NODE(g, "Gather", d->values, columns));
    d->values = replaced(g, d->values, columns, level);
    return next;
}

/* An order or a lookup. Those of one wave give the same result at once as in turn. */
typedef struct {
    int from, to, wave;
} rule;

/* Returns the number of waves. `scratch` has two integers for each column. */
static int assign_waves(rule *rules, int count, int columns, int *scratch)
{
    int *readable = scratch, *writable = scratch + columns, waves = 0;
    for (int i = 0; i < columns; i++)
        readable[i] = writable[i] = 0;
    for (rule *r = rules; r < rules + count; r++) {
        r->wave = QD_MAX(readable[r->from], writable[r->to]);
        writable[r->from] = QD_MAX(writable[r->from], r->wave);
        readable[r->to] = writable[r->to] = r->wave + 1;
        waves = QD_MAX(waves, r->wave + 1);
    }
    return waves;
}

/* ONNX Runtime has Ceil for doubles only in its later releases. */
static qd_onnx_value ceiling(qd_onnx_graph *g, qd_onnx_value x)
{
    qd_onnx_value nearest = QD_NODE(g, "Round", x);
    return QD_NODE(g, "Add", nearest,
                   qd_onnx_graph_cast(g, QD_NODE(g, "Less", nearest, x), QD_ONNX_DOUBLE));
}

/* qd_column_round_up. */
static qd_onnx_value rounded_up(qd_onnx_graph *g, qd_onnx_value x, qd_onnx_value step,
                                qd_onnx_value units)
{
    qd_onnx_value steps = QD_NODE(g, "Div", x, step);
    steps = ceiling(g, QD_NODE(g, "Sub", steps, qd_onnx_graph_double(g, 1e-6)));
    return rounded(g, where_positive(g, step, QD_NODE(g, "Mul", steps, step), x), units);
}

static void settle_orders(decoder *d, const rule *rules, int wave)
{
    qd_onnx_graph *g = d->graph;
    qd_bytes lows = {0}, highs = {0}, margins = {0}, differences = {0}, repairs = {0};
    qd_bytes minima = {0}, maxima = {0};
    for (int i = 0; i < d->scaling->order_count; i++) {
        const qd_column_order *order = &d->scaling->orders[i];
        const qd_column *column = &d->scaling->columns[order->high];
        if (rules[i].wave != wave)
            continue;
        add_index(&lows, order->low);
        add_index(&highs, order->high);
        add_number(&margins, order->margin);
        add_number(&differences, order->difference);
        add_number(&repairs, order->difference || column->knot_count);
        add_number(&minima, column->min);
        add_number(&maxima, column->max);
    }
    qd_onnx_value columns = constant_of(g, &highs, QD_ONNX_INT64, 0);
    qd_onnx_value step = QD_NODE(g, "Gather", d->steps, columns);
    qd_onnx_value units = QD_NODE(g, "Gather", d->units, columns);
    qd_onnx_value margin = constant_of(g, &margins, QD_ONNX_DOUBLE, 1);
    qd_onnx_value low = QD_NODE(g, "Gather", d->values, constant_of(g, &lows, QD_ONNX_INT64, 0));
    qd_onnx_value high = QD_NODE(g, "Gather", d->values, columns);
    qd_onnx_value sum = rounded(g, QD_NODE(g, "Add", high, rounded_up(g, low, step, units)), units);
    qd_onnx_value min = constant_of(g, &minima, QD_ONNX_DOUBLE, 1);
    sum = clamped(g, sum, min, constant_of(g, &maxima, QD_ONNX_DOUBLE, 1));
    high = where_positive(g, constant_of(g, &differences, QD_ONNX_DOUBLE, 1), sum, high);

    qd_onnx_value least = rounded_up(g, QD_NODE(g, "Add", low, margin), step, units);
    least = where_positive(g, constant_of(g, &repairs, QD_ONNX_DOUBLE, 1), least, high);
    qd_onnx_value half = QD_NODE(g, "Mul", margin, qd_onnx_graph_double(g, 0.5));
    qd_onnx_value broken = QD_NODE(g, "Less", high, QD_NODE(g, "Add", low, half));
    d->values = replaced(g, d->values, columns, QD_NODE(g, "Where", broken, least, high));
}

static void look_up(decoder *d, const rule *rules, int count, int wave)
{
    qd_onnx_graph *g = d->graph;
    qd_bytes own = {0}, sources = {0}, of_blanks = {0}, values = {0};
    ranges keys = {0};
    for (const rule *r = rules; r < rules + count; r++) {
        const qd_column *c = &d->scaling->columns[r->to];
        if (r->wave != wave)
            continue;
        add_index(&own, r->to);
        add_index(&sources, r->from);
        add_number(&of_blanks, c->values[0]);
        add_range(&keys, c->keys, c->key_count, c->key_count > 1 && isnan(c->keys[0]), 0);
        qd_bytes_append(&values, c->values, c->key_count * sizeof *c->values);
    }
    qd_onnx_value key = QD_NODE(g, "Gather", d->values, constant_of(g, &sources, QD_ONNX_INT64, 0));
    qd_onnx_value bounds, value = search(g, &keys, key, &bounds);
    value = QD_NODE(g, "Gather", constant_of(g, &values, QD_ONNX_DOUBLE, 0), value);
    qd_onnx_value of_blank = constant_of(g, &of_blanks, QD_ONNX_DOUBLE, 1);
    value = QD_NODE(g, "Where", QD_NODE(g, "Equal", key, key), value, of_blank);
    d->values = replaced(g, d->values, constant_of(g, &own, QD_ONNX_INT64, 0), value);
}

static bool apply_rules(decoder *d, qd_error *err)
{
    const qd_scaling *scaling = d->scaling;
    int columns = scaling->column_count, count = 0;
    rule *rules = qd_alloc(QD_MAX(columns, scaling->order_count), sizeof *rules, err);
    int *scratch = qd_alloc(columns, 2 * sizeof *scratch, err);
    bool ok = rules && scratch;
    if (ok) {
        for (int i = 0; i < scaling->order_count; i++)
            rules[i] = (rule){scaling->orders[i].low, scaling->orders[i].high};
        int waves = assign_waves(rules, scaling->order_count, columns, scratch);
        for (int wave = 0; wave < waves; wave++)
            settle_orders(d, rules, wave);
        for (int i = 0; i < columns; i++)
            if (qd_column_is_looked_up(&scaling->columns[i]))
                rules[count++] = (rule){scaling->columns[i].key, i};
        waves = assign_waves(rules, count, columns, scratch);
        for (int wave = 0; wave < waves; wave++)
            look_up(d, rules, count, wave);
    }
    free(rules);
    free(scratch);
    return ok;
}

static bool decode_one_hot(qd_onnx_graph *g, const qd_scaling *scaling, qd_onnx_value raw,
                           qd_error *err)
{
    decoder d = {g, scaling};
    qd_bytes steps = {0}, units = {0};
    for (int i = 0; i < scaling->column_count; i++) {
        add_number(&steps, scaling->columns[i].step);
        add_number(&units, units_of(&scaling->columns[i]));
    }
    d.steps = constant_of(g, &steps, QD_ONNX_DOUBLE, 1);
    d.units = constant_of(g, &units, QD_ONNX_DOUBLE, 1);
    raw = qd_onnx_graph_reshape(g, raw, QD_SIZES(-1, qd_one_hot_width(scaling)));
    raw = QD_NODE(g, "Transpose", raw);
    d.values = values_at_ranks(&d, raw);
    for (int size = 1; size;)
        size = choose_levels(&d, raw, size);
    if (!apply_rules(&d, err))
        return false;
    qd_onnx_graph_output(g, "samples", QD_ONNX_DOUBLE, QD_SIZES(-1, scaling->column_count),
                         QD_NODE(g, "Transpose", d.values));
    return true;
}

bool qd_onnx_decode(qd_onnx_graph *graph, const qd_scaling *scaling, qd_onnx_value raw,
                    qd_sizes sizes, qd_error *err)
{
    if (scaling->one_hot)
        return decode_one_hot(graph, scaling, raw, err);
    if (qd_data_kind_has_pixels(scaling->kind))
        qd_onnx_decode_pixels(graph, scaling, raw, sizes);
    else
        qd_onnx_graph_output(graph, "samples", QD_ONNX_DOUBLE, sizes,
                             decode_columns(graph, raw, scaling));
    return true;
}
