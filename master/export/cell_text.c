#include "master/export/cell_text.h"

#include "common/base/text.h"
#include "master/data/table/csv_field.h"
#include "master/data/table/dates.h"

#include <math.h>
#include <string.h>

const char *qd_cell_text(const qd_column *column, double value, qd_cell_buffer *buffer)
{
    char *text = buffer->text;
    const char *sign = value < 0 ? "-" : "";
    if (isnan(value))
        return column->blank;
    if (column->categories)
        return column->categories[(int)value];
    if (column->format)
        snprintf(text, sizeof *buffer, "%s", qd_date_write(column->format, value).text);
    else if (column->decimals >= 0)
        snprintf(text, sizeof *buffer, "%s%s%.*f%s", sign, column->prefix, column->decimals,
                 fabs(value), column->suffix);
    else
        snprintf(text, sizeof *buffer, "%s%s%s%s", sign, column->prefix,
                 qd_decimal_of(fabs(value)).text, column->suffix);
    return text;
}

static bool category_value(const qd_column *column, const char *text, double *value, qd_error *err)
{
    const char *nearest = column->categories[0];
    for (int i = 0; i <= column->max; i++) {
        *value = i;
        if (strcmp(column->categories[i], text) == 0)
            return true;
        if (qd_name_distance(column->categories[i], text) < qd_name_distance(nearest, text))
            nearest = column->categories[i];
    }
    return qd_reject(err, "column \"%s\" has no category \"%s\"; did you mean \"%s\"?",
                     column->name, text, nearest);
}

bool qd_cell_value(const qd_column *column, const char *text, double *value, qd_error *err)
{
    *value = NAN;
    if (column->categories)
        return category_value(column, text, value, err);
    if (qd_field_is_missing(text, true))
        return true;
    qd_cell_buffer low, high;
    bool read = column->format ? qd_date_parse(column->format, text, value)
                               : qd_field_parse(qd_field_without_unit(text).text, '.', value);
    return (read && *value >= column->min && *value <= column->max &&
            qd_column_round(column, *value) == *value) ||
           qd_reject(err, "column \"%s\" never has \"%s\"; its values are from %s to %s",
                     column->name, text, qd_cell_text(column, column->min, &low),
                     qd_cell_text(column, column->max, &high));
}
