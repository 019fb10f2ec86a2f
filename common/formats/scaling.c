#include "common/formats/scaling.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/formats/one_hot.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const qd_data_kind_names[] = {"bytes", "table", "sequences", "pictures", NULL};
const char *const qd_column_type_names[] = {"real", "integer", "category", "date", NULL};
const char *const qd_pixel_type_names[] = {"uint8",  "int8",  "uint16",  "int16",
                                           "uint32", "int32", "float32", NULL};
const qd_pixel_limits qd_pixel_types[] = {
    {1, 0, UINT8_MAX},  {1, INT8_MIN, INT8_MAX},   {2, 0, UINT16_MAX},    {2, INT16_MIN, INT16_MAX},
    {4, 0, UINT32_MAX}, {4, INT32_MIN, INT32_MAX}, {4, -FLT_MAX, FLT_MAX}};

static bool read_numbers(const cJSON *list, double *numbers, int count)
{
    const cJSON *item = cJSON_IsArray(list) ? list->child : NULL;
    for (int i = 0; i < count; i++, item = item->next) {
        if (!item || !cJSON_IsNumber(item) || !isfinite(item->valuedouble))
            return false;
        numbers[i] = item->valuedouble;
    }
    return !item;
}

static bool read_categories(qd_column *column, const cJSON *list, qd_error *err)
{
    int count = 0;
    column->categories = qd_alloc(cJSON_GetArraySize(list), sizeof *column->categories, err);
    if (!column->categories)
        return false;
    for (const cJSON *item = list ? list->child : NULL; item && cJSON_IsString(item);
         item = item->next)
        column->categories[count++] = item->valuestring;
    return (column->min == 0 && column->max == count - 1 && column->decimals == 0) ||
           qd_reject(err, "its categories do not match its range");
}

static const char *text_or_empty(const cJSON *json, const char *key)
{
    return qd_json_text(json, key) ? qd_json_text(json, key) : "";
}

static bool read_column(qd_column *column, const cJSON *json, bool one_hot, qd_error *err)
{
    const cJSON *knots = qd_json_item(json, "knots");
    int type = qd_name_index(qd_column_type_names, qd_json_text(json, "type"));
    *column = (qd_column){.name = qd_json_text(json, "name"),
                          .type = (qd_column_type)type,
                          .decimals = -1,
                          .min = qd_json_number(json, "min"),
                          .max = qd_json_number(json, "max"),
                          .knot_count = cJSON_GetArraySize(knots),
                          .format = qd_json_text(json, "format"),
                          .prefix = text_or_empty(json, "prefix"),
                          .suffix = text_or_empty(json, "suffix"),
                          .blank = text_or_empty(json, "blank")};
    column->knots = qd_alloc(column->knot_count, sizeof *column->knots, err);
    if (!column->knots ||
        (qd_json_item(json, "decimals") &&
         !qd_json_integer(json, "decimals", 0, QD_MAX_DECIMALS, &column->decimals, err)))
        return false;
    if (!column->name || type < 0 || !isfinite(column->max - column->min) ||
        column->min > column->max || (column->knot_count < 2 && (knots || !one_hot)) ||
        !read_numbers(knots, column->knots, column->knot_count) ||
        (type == QD_COLUMN_DATE) != (column->format != NULL))
        return qd_reject(err, "it lacks a usable name, type, range or list of knots");
    return type != QD_COLUMN_CATEGORY ||
           read_categories(column, qd_json_item(json, "categories"), err);
}

static bool read_columns(qd_scaling *scaling, qd_shape shape, qd_error *err)
{
    const cJSON *list = qd_json_item(scaling->json, "columns");
    int count = cJSON_GetArraySize(list);
    int wanted = scaling->kind == QD_DATA_TABLE ? qd_shape_size(shape) : shape.width;
    if (!count || (count != wanted && !scaling->one_hot))
        return qd_reject(err, "it has %d columns for samples with %d", count, wanted);
    scaling->columns = qd_alloc(count, sizeof *scaling->columns, err);
    for (const cJSON *item = list->child; scaling->columns && item; item = item->next)
        if (!read_column(&scaling->columns[scaling->column_count++], item, scaling->one_hot, err))
            return qd_wrap(err, "column %d", scaling->column_count);
    return scaling->columns && (!scaling->one_hot || qd_one_hot_read(scaling, wanted, err));
}

static bool read_modes(qd_scaling *scaling, qd_error *err)
{
    const cJSON *list = qd_json_item(scaling->json, "modes");
    if (!list)
        return true;
    scaling->modes = qd_alloc(cJSON_GetArraySize(list), sizeof *scaling->modes, err);
    for (const cJSON *item = list->child; scaling->modes && item; item = item->next)
        if (scaling->column_count != 2 ||
            !read_numbers(item, scaling->modes[scaling->mode_count++], 2))
            return qd_reject(err, "its modes are not points of two columns");
    return scaling->modes != NULL;
}

static bool read_identifiers(qd_scaling *scaling, qd_error *err)
{
    const cJSON *list = qd_json_item(scaling->json, "identifiers");
    if (!list)
        return true;
    if (scaling->kind != QD_DATA_TABLE)
        return qd_reject(err, "it has identifiers, but is no table");
    scaling->identifiers = qd_alloc(cJSON_GetArraySize(list), sizeof *scaling->identifiers, err);
    int first_free = 0;
    for (const cJSON *item = list->child; scaling->identifiers && item; item = item->next) {
        int last_place = qd_scaling_line_width(scaling) + scaling->identifier_count;
        qd_identifier *identifier = &scaling->identifiers[scaling->identifier_count++];
        *identifier = (qd_identifier){qd_json_text(item, "name"), qd_json_text(item, "pattern")};
        if (!identifier->name || !identifier->pattern ||
            strlen(identifier->pattern) > QD_MAX_PATTERN ||
            !qd_json_integer(item, "place", first_free, last_place, &identifier->place, err))
            return qd_reject(err, "identifier %d lacks a usable name, pattern or place",
                             scaling->identifier_count);
        first_free = identifier->place + 1;
    }
    return scaling->identifiers != NULL;
}

static bool read_ranges(qd_scaling *scaling, qd_shape shape, qd_error *err)
{
    int dtype = qd_name_index(qd_pixel_type_names, qd_json_text(scaling->json, "dtype"));
    if (dtype < 0)
        return qd_reject(err, "its dtype is missing or unknown");
    scaling->dtype = (qd_pixel_type)dtype;
    scaling->alpha = qd_json_flag(scaling->json, "alpha");
    if (shape.sequence || shape.height * shape.width == 1)
        return qd_reject(err, "it is of pictures, and the samples are none");
    if (scaling->alpha && shape.channels != 2 && shape.channels != 4)
        return qd_reject(err, "alpha needs 2 or 4 channels, and the samples have %d",
                         shape.channels);
    scaling->low = qd_alloc(shape.channels, 2 * sizeof *scaling->low, err);
    if (!scaling->low)
        return false;
    scaling->high = scaling->low + shape.channels;
    if (!read_numbers(qd_json_item(scaling->json, "low"), scaling->low, shape.channels) ||
        !read_numbers(qd_json_item(scaling->json, "high"), scaling->high, shape.channels))
        return qd_reject(err, "it lacks a low and a high for each of %d channels", shape.channels);
    for (int i = 0; i < shape.channels; i++)
        if (scaling->low[i] > scaling->high[i] || scaling->low[i] < qd_pixel_types[dtype].min ||
            scaling->high[i] > qd_pixel_types[dtype].max)
            return qd_reject(err, "channel %d has no range that %s holds", i + 1,
                             qd_pixel_type_names[dtype]);
    return true;
}

static bool adopt(qd_scaling *scaling, cJSON *json, qd_shape shape, qd_error *err)
{
    int kind = qd_name_index(qd_data_kind_names, qd_json_text(json, "kind"));
    *scaling = (qd_scaling){
        .kind = (qd_data_kind)kind, .header = qd_json_flag(json, "header"), .json = json};
    scaling->one_hot = kind == QD_DATA_TABLE && qd_json_flag(json, "one_hot");
    bool ok =
        kind < 0 ? qd_reject(err, "its kind is missing or unknown")
        : kind == QD_DATA_PICTURES
            ? read_ranges(scaling, shape, err)
            : kind == QD_DATA_BYTES || (read_columns(scaling, shape, err) &&
                                        read_modes(scaling, err) && read_identifiers(scaling, err));
    return ok || qd_wrap(err, "the scaling");
}

bool qd_scaling_read(qd_scaling *scaling, const cJSON *json, qd_shape shape, qd_error *err)
{
    return adopt(scaling, cJSON_Duplicate(json, true), shape, err);
}

bool qd_scaling_parse(qd_scaling *scaling, const char *text, qd_shape shape, qd_error *err)
{
    return adopt(scaling, qd_json_parse(text, strlen(text), err), shape, err);
}

void qd_scaling_release(qd_scaling *scaling)
{
    for (int i = 0; i < scaling->column_count; i++) {
        const qd_column *c = &scaling->columns[i];
        void *const arrays[] = {c->knots,  c->categories, c->ranks, c->levels,
                                c->shares, c->keys,       c->values};
        for (size_t array = 0; array < QD_COUNT(arrays); array++)
            free(arrays[array]);
    }
    free(scaling->low);
    free(scaling->orders);
    free(scaling->never);
    free(scaling->columns);
    free(scaling->identifiers);
    free(scaling->modes);
    cJSON_Delete(scaling->json);
    *scaling = (qd_scaling){0};
}

int qd_column_name_length(const qd_scaling *scaling, const qd_column *column)
{
    const char *mark = scaling->steps ? strrchr(column->name, '@') : NULL;
    return (int)(mark ? (size_t)(mark - column->name) : strlen(column->name));
}

int qd_scaling_find_column(const qd_scaling *scaling, const char *name, qd_error *err)
{
    char own[256], nearest[sizeof own] = "";
    for (int i = scaling->steps > 0, left = qd_scaling_line_width(scaling); left--; i++) {
        const qd_column *column = &scaling->columns[i];
        snprintf(own, sizeof own, "%.*s", qd_column_name_length(scaling, column), column->name);
        if (strcmp(own, name) == 0)
            return i;
        if (!*nearest || qd_name_distance(own, name) < qd_name_distance(nearest, name))
            memcpy(nearest, own, sizeof own);
    }
    qd_error_set(err, QD_BAD_INPUT, "no column \"%s\" is learnt; did you mean \"%s\"?", name,
                 nearest);
    return -1;
}

const qd_identifier *qd_scaling_identifier_at(const qd_scaling *scaling, int place)
{
    for (int i = 0; i < scaling->identifier_count; i++)
        if (scaling->identifiers[i].place == place)
            return &scaling->identifiers[i];
    return NULL;
}

int qd_scaling_format(const char *text)
{
    /* Within a name or a category, the quotes would be escaped. */
    return strstr(text, ",\"identifiers\":") || strstr(text, "\"kind\":\"pictures\"") ||
                   qd_scaling_is_one_hot(text)
               ? 2
               : 1;
}

bool qd_scaling_is_one_hot(const char *text)
{
    return text && strstr(text, ",\"one_hot\":true");
}

double qd_column_round(const qd_column *column, double value)
{
    static const double units[QD_MAX_DECIMALS + 1] = {1,   1e1, 1e2, 1e3, 1e4,
                                                      1e5, 1e6, 1e7, 1e8, 1e9};
    if (column->decimals >= 0)
        value = rint(value * units[column->decimals]) / units[column->decimals];
    return value + 0.0; /* the sum turns -0 into 0 */
}

double qd_column_decode(const qd_column *column, float value)
{
    int last = column->knot_count - 1;
    double place = fmin(fmax((value + QD_REACH) / (2 * QD_REACH), 0), 1) * last;
    int below = QD_MIN((int)place, last - 1);
    const double *knots = column->knots + below;
    double decoded = knots[0] + (place - below) * (knots[1] - knots[0]);
    return fmin(fmax(qd_column_round(column, decoded), column->min), column->max) + 0.0;
}

double qd_pixel_decode(const qd_scaling *scaling, int channel, float value)
{
    float clipped = fminf(fmaxf(value, -1), 1);
    if (scaling->kind == QD_DATA_BYTES)
        return rintf((clipped + 1) * 127.5F);
    double low = scaling->low[channel], high = scaling->high[channel];
    double own = fmin(low + (clipped + 1.0) / 2 * (high - low), high);
    return (scaling->dtype == QD_PIXEL_FLOAT32 ? (float)own : rint(own)) + 0.0;
}

void qd_scaling_decode(const qd_scaling *scaling, qd_shape shape, const float *sample,
                       double *values)
{
    if (scaling->one_hot)
        qd_one_hot_decode(scaling, sample, values);
    else if (qd_data_kind_has_pixels(scaling->kind))
        for (int i = 0; i < qd_shape_size(shape); i++)
            values[i] = qd_pixel_decode(scaling, i / (shape.height * shape.width), sample[i]);
    else
        for (int i = 0; i < qd_shape_size(shape); i++)
            values[i] = qd_column_decode(&scaling->columns[i % scaling->column_count], sample[i]);
}
