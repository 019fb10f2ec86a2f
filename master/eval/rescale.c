#include "master/eval/rescale.h"

#include "common/base/rng_keys.h"
#include "master/data/table/quantile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool match_column(const qd_column *from, const qd_column *to, int **indices, qd_error *err)
{
    bool category = from->type == QD_COLUMN_CATEGORY;
    if (strcmp(from->name, to->name) != 0)
        return qd_reject(err, "it has the column '%s' where the data has '%s'", from->name,
                         to->name);
    if (category != (to->type == QD_COLUMN_CATEGORY))
        return qd_reject(err,
                         "its column '%s' is of the type %s, but the data's is %s; set that in "
                         "dataloader.columns",
                         from->name, qd_column_type_names[from->type],
                         qd_column_type_names[to->type]);
    if (!category)
        return true;
    *indices = qd_alloc((size_t)from->max + 1, sizeof **indices, err);
    for (int i = 0; *indices && i <= from->max; i++) {
        int found = 0;
        while (found <= to->max && strcmp(to->categories[found], from->categories[i]) != 0)
            found++;
        if (found > to->max)
            return qd_reject(err, "its column '%s' has the category '%s', which the data lacks",
                             from->name, from->categories[i]);
        (*indices)[i] = found;
    }
    return *indices;
}

bool qd_rescaler_init(qd_rescaler *rescaler, const cJSON *scaling, const qd_dataset *data,
                      qd_error *err)
{
    *rescaler = (qd_rescaler){0};
    qd_scaling *from = &rescaler->from, *to = &rescaler->to;
    if (!qd_scaling_read(from, scaling, data->shape, err) ||
        !qd_scaling_parse(to, data->scaling, data->shape, err))
        return false;
    if (cJSON_Compare(from->json, to->json, true))
        return true;
    if (from->one_hot || to->one_hot)
        return qd_reject(err, "it was trained on other rows or settings than the first generator; "
                              "score it on its own");
    if (qd_data_kind_has_pixels(from->kind) && qd_data_kind_has_pixels(to->kind)) {
        rescaler->pictures = data->shape;
        return (from->dtype == to->dtype && from->alpha == to->alpha) ||
               qd_reject(err,
                         "it was trained on pictures of %s%s, and the data's are of %s%s; see "
                         "dataloader.precision and dataloader.alpha",
                         qd_pixel_type_names[from->dtype], from->alpha ? " with alpha" : "",
                         qd_pixel_type_names[to->dtype], to->alpha ? " with alpha" : "");
    }
    if (from->kind != to->kind || !from->columns)
        return qd_reject(err, "it was trained on another kind of data");
    rescaler->categories = qd_alloc(from->column_count, sizeof *rescaler->categories, err);
    bool ok = rescaler->categories;
    for (int i = 0; ok && i < from->column_count; i++)
        ok = match_column(&from->columns[i], &to->columns[i], &rescaler->categories[i], err);
    return ok;
}

void qd_rescaler_release(qd_rescaler *rescaler)
{
    for (int i = 0; rescaler->categories && i < rescaler->from.column_count; i++)
        free(rescaler->categories[i]);
    free(rescaler->categories);
    qd_scaling_release(&rescaler->from);
    qd_scaling_release(&rescaler->to);
    *rescaler = (qd_rescaler){0};
}

static void rescale_pixels(const qd_rescaler *rescaler, float *values, size_t count)
{
    const qd_scaling *to = &rescaler->to;
    size_t plane = (size_t)rescaler->pictures.height * rescaler->pictures.width;
    for (size_t at = 0; at < count; at++) {
        int channel = (int)(at / plane % rescaler->pictures.channels);
        double low = to->low ? to->low[channel] : 0,
               high = to->high ? to->high[channel] : UINT8_MAX;
        double value = qd_pixel_decode(&rescaler->from, channel, values[at]);
        if (isfinite(values[at]))
            values[at] = high > low
                             ? (float)(2 * (fmin(fmax(value, low), high) - low) / (high - low) - 1)
                             : -1;
    }
}

/* Rounded values are spread over all that rounds to them, as the data's were. */
void qd_rescale(const qd_rescaler *rescaler, float *values, size_t count, qd_key key)
{
    if (rescaler->pictures.channels)
        rescale_pixels(rescaler, values, count);
    for (size_t at = 0; rescaler->categories && at < count; at++) {
        size_t i = at % rescaler->from.column_count;
        const qd_column *to = &rescaler->to.columns[i];
        double value = qd_column_decode(&rescaler->from.columns[i], values[at]);
        double draw = qd_draw_unit(key, (uint32_t)at);
        if (rescaler->categories[i])
            value = rescaler->categories[i][(int)value];
        if (to->decimals >= 0)
            value += (draw - 0.5) * pow(10, -to->decimals);
        if (isfinite(values[at]))
            values[at] = qd_column_encode(to, value, draw);
    }
}
