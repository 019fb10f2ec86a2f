#include "common/formats/one_hot.h"

#include "common/base/json.h"

#include <math.h>

double qd_rank_of_share(double share)
{
    return acos(1 - 2 * share) / M_PI;
}

double qd_share_of_rank(double rank)
{
    return (1 - cos(M_PI * rank)) / 2;
}

/* A null is NaN. A list that is absent has no items. */
static bool read_list(const cJSON *json, const char *key, int count, double **list, qd_error *err)
{
    const cJSON *given = qd_json_item(json, key);
    if (cJSON_GetArraySize(given) != count)
        return qd_reject(err, "it needs %d %s", count, key);
    double *next = *list = qd_alloc(count, sizeof **list, err);
    for (const cJSON *item = count ? given->child : NULL; next && item; item = item->next)
        if (!isfinite(*next++ = cJSON_GetNumberValue(item)) && !cJSON_IsNull(item))
            return qd_reject(err, "its %s are not all numbers", key);
    return next;
}

static bool are_categories(const qd_column *column, const double *values, int count)
{
    for (int i = 0; i < count; i++)
        if (!(values[i] >= 0 && values[i] <= column->max))
            return false;
    return true;
}

static bool read_column(qd_column *c, const cJSON *json, int columns, qd_error *err)
{
    c->level_count = cJSON_GetArraySize(qd_json_item(json, "levels"));
    c->key_count = cJSON_GetArraySize(qd_json_item(json, "keys"));
    c->step = fmax(qd_json_number(json, "step"), 0);
    int places = c->level_count + (c->knot_count > 0);
    c->block = places > 1 ? places : 0;
    if (!read_list(json, "levels", c->level_count, &c->levels, err) ||
        !read_list(json, "shares", places, &c->shares, err) ||
        !read_list(json, "ranks", c->knot_count, &c->ranks, err) ||
        !read_list(json, "keys", c->key_count, &c->keys, err) ||
        !read_list(json, "values", c->key_count, &c->values, err) ||
        (c->key_count && !qd_json_integer(json, "key", 0, columns - 1, &c->key, err)))
        return false;
    if (!places == !c->key_count)
        return qd_reject(err, "it needs either levels and knots, or keys");
    return !c->categories ||
           (!c->knot_count && are_categories(c, c->levels, c->level_count) &&
            are_categories(c, c->values, c->key_count)) ||
           qd_reject(err, "it has a value that is none of its categories");
}

static bool read_orders(qd_scaling *scaling, qd_error *err)
{
    const cJSON *list = qd_json_item(scaling->json, "orders");
    int last = scaling->column_count - 1;
    scaling->orders = qd_alloc(cJSON_GetArraySize(list), sizeof *scaling->orders, err);
    for (const cJSON *item = list ? list->child : NULL; scaling->orders && item;
         item = item->next) {
        qd_column_order *order = &scaling->orders[scaling->order_count++];
        order->margin = qd_json_number(item, "margin");
        order->difference = qd_json_flag(item, "difference");
        if (!qd_json_integer(item, "low", 0, last, &order->low, err) ||
            !qd_json_integer(item, "high", 0, last, &order->high, err) ||
            scaling->columns[order->high].categories)
            return qd_reject(err, "order %d is not of two columns of numbers",
                             scaling->order_count);
    }
    return scaling->orders;
}

static bool read_never(qd_scaling *scaling, qd_error *err)
{
    const cJSON *list = qd_json_item(scaling->json, "never");
    scaling->never = qd_alloc(cJSON_GetArraySize(list), sizeof *scaling->never, err);
    for (const cJSON *item = list ? list->child : NULL; scaling->never && item; item = item->next) {
        int *pair = scaling->never[scaling->never_count++];
        for (int i = 0; i < 2; i++) {
            const cJSON *place = cJSON_GetArrayItem(item, i);
            if (!qd_json_is_integer(place, 0, qd_one_hot_width(scaling) - 1))
                return qd_reject(err, "`never` names a place that a sample lacks");
            pair[i] = place->valueint;
        }
    }
    return scaling->never;
}

static bool read_steps(qd_scaling *scaling, qd_error *err)
{
    int rest = scaling->column_count - 1;
    return !qd_json_item(scaling->json, "steps") ||
           (qd_json_integer(scaling->json, "steps", 1, rest, &scaling->steps, err) &&
            (rest % scaling->steps == 0 || qd_reject(err, "its steps do not divide its columns")));
}

bool qd_one_hot_read(qd_scaling *scaling, int width, qd_error *err)
{
    const cJSON *json = qd_json_item(scaling->json, "columns")->child;
    int first = 0;
    for (int i = 0; i < scaling->column_count; i++, json = json->next) {
        qd_column *column = &scaling->columns[i];
        if (!read_column(column, json, scaling->column_count, err))
            return qd_wrap(err, "column %d", i + 1);
        column->first = first;
        first += column->block + (column->knot_count > 0);
    }
    if (width && qd_one_hot_width(scaling) != width)
        return qd_reject(err, "its columns take %d values, and samples have %d", first, width);
    return read_orders(scaling, err) && read_never(scaling, err) && read_steps(scaling, err);
}

/* A table of constants has one value that nothing reads, since a sample cannot be empty. */
int qd_one_hot_width(const qd_scaling *scaling)
{
    const qd_column *last = &scaling->columns[scaling->column_count - 1];
    return QD_MAX(1, last->first + last->block + (last->knot_count > 0));
}

/* The last of the rising bounds that is not above the value, or else the first. */
static int last_not_above(const double *bounds, int count, double value)
{
    int low = 0;
    for (int half; (half = count / 2); count -= half)
        low += bounds[low + half] <= value ? half : 0;
    return low;
}

static double value_at_rank(const qd_column *column, float generated)
{
    double rank = fmin(fmax(generated / QD_RANK_SCALE + 0.5, 0), 1);
    int below = last_not_above(column->ranks, column->knot_count - 1, rank);
    const double *ranks = column->ranks + below, *knots = column->knots + below;
    double part = ranks[1] > ranks[0] ? (rank - ranks[0]) / (ranks[1] - ranks[0]) : 0;
    double value = knots[0] + part * (knots[1] - knots[0]);
    return qd_column_round(column,
                           column->step ? rint(value / column->step) * column->step : value);
}

static double own_value(const qd_column *column, const float *sample)
{
    const float *block = sample + column->first;
    int level = 0;
    for (int i = 1; i < column->block; i++)
        level = block[i] > block[level] ? i : level;
    return level < column->level_count ? column->levels[level]
           : column->knot_count        ? value_at_rank(column, block[column->block])
                                       : NAN;
}

/* Rounding errors of sums must not count as a broken order. */
static bool is_broken(const qd_column_order *order, const double *values)
{
    return values[order->high] < values[order->low] + 0.5 * order->margin;
}

double qd_column_round_up(const qd_column *column, double value)
{
    return qd_column_round(column,
                           column->step ? ceil(value / column->step - 1e-6) * column->step : value);
}

static void settle_order(const qd_column_order *order, const qd_column *column, double *values)
{
    double *high = &values[order->high], low = values[order->low];
    if (order->difference) {
        *high = qd_column_round(column, *high + qd_column_round_up(column, low));
        *high = *high < column->min ? column->min : *high > column->max ? column->max : *high;
    }
    /* A column of levels alone must keep to them. */
    if (is_broken(order, values) && (column->knot_count || order->difference))
        *high = qd_column_round_up(column, low + order->margin);
}

void qd_one_hot_decode(const qd_scaling *scaling, const float *sample, double *values)
{
    const qd_column *columns = scaling->columns;
    for (int i = 0; i < scaling->column_count; i++)
        values[i] = own_value(&columns[i], sample);
    for (int i = 0; i < scaling->order_count; i++)
        settle_order(&scaling->orders[i], &columns[scaling->orders[i].high], values);
    for (int i = 0; i < scaling->column_count; i++) {
        const qd_column *c = &columns[i];
        if (!qd_column_is_looked_up(c))
            continue;
        /* A key below all others is no blank. */
        int blanks = c->key_count > 1 && isnan(c->keys[0]) && !isnan(values[c->key]);
        values[i] = c->values[blanks + last_not_above(c->keys + blanks, c->key_count - blanks,
                                                      values[c->key])];
    }
}

bool qd_one_hot_keeps_rules(const qd_scaling *scaling, const float *sample, const double *values)
{
    for (int i = 0; i < scaling->order_count; i++)
        if (is_broken(&scaling->orders[i], values))
            return false;
    for (int i = 0; i < scaling->never_count; i++)
        if (sample[scaling->never[i][0]] * sample[scaling->never[i][1]] > 0.5F)
            return false;
    return true;
}
