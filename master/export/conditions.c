#include "master/export/conditions.h"

#include "master/export/cell_text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* As far as the column alone tells. */
static bool can_occur(const qd_scaling *scaling, int index, double value)
{
    const qd_column *c = &scaling->columns[index];
    const double *listed = c->key_count ? c->values : c->levels;
    bool others = c->knot_count;
    for (int i = 0; i < scaling->order_count; i++)
        if (scaling->orders[i].high == index && scaling->orders[i].difference)
            return true;
    for (int i = 0; i < c->key_count + c->level_count; i++)
        if (isnan(value) ? isnan(listed[i]) : listed[i] == value)
            return true;
    return others && !isnan(value);
}

/* A name may hold an equals sign too, as may a value such as <=50K. */
static bool read_condition(const qd_scaling *scaling, const char *text, int *column, double *value,
                           qd_error *err)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return qd_reject(err, "expected COLUMN=VALUE, found \"%s\"", text);
    qd_error later;
    for (qd_error *report = err; equals; equals = strchr(equals + 1, '='), report = &later) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)(equals - text), text);
        *column = qd_scaling_find_column(scaling, name, report);
        if (*column >= 0)
            return qd_cell_value(&scaling->columns[*column], equals + 1, value, err) &&
                   (can_occur(scaling, *column, *value) ||
                    qd_reject(err, "column \"%s\" never has \"%s\"", name, equals + 1));
    }
    return false;
}

bool qd_conditions_read(qd_conditions *conditions, const char *const *texts, int count,
                        const qd_scaling *scaling, qd_error *err)
{
    conditions->count = count;
    if (count && !scaling->one_hot)
        return qd_reject(err, "--where needs a table that was trained with one_hot scaling");
    if (count > QD_MOST_CONDITIONS)
        return qd_reject(err, "--where: the limit is %d conditions", QD_MOST_CONDITIONS);
    for (int i = 0; i < count; i++)
        if (!read_condition(scaling, texts[i], &conditions->columns[i], &conditions->values[i],
                            err))
            return qd_wrap(err, "--where");
    return true;
}

bool qd_conditions_hold(const void *untyped, const double *values)
{
    const qd_conditions *c = untyped;
    for (int i = 0; i < c->count; i++) {
        double value = values[c->columns[i]];
        bool met = false;
        for (int other = 0; other < c->count; other++)
            met |= c->columns[other] == c->columns[i] &&
                   (isnan(value) ? isnan(c->values[other]) : value == c->values[other]);
        if (!met)
            return false;
    }
    return true;
}
