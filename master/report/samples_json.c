#include "master/report/samples_json.h"

#include "common/formats/one_hot.h"
#include "master/export/cell_text.h"
#include "master/export/image.h"
#include "master/export/plot.h"
#include "master/export/sample_grid.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdlib.h>

enum { TABLE_COLUMNS = 40, SEQUENCE_COLUMNS = 4, SEQUENCE_STEPS = 200, LONG_TABLE_STEPS = 4 };
enum { HISTOGRAM_COLUMNS = 200, BINS = 30, MOST_CATEGORIES = 1000 };
/* These keep a page with 64 cells under about 10 MB. */
enum { LARGE_SHEET_VALUES = 1300000, SMALL_SHEET_VALUES = 120000 };

static const char *const showing_names[] = {"pictures", "points", "rows", "sequences"};

static bool is_category(const qd_sample_format *view, int column)
{
    return view->scaling.columns && view->scaling.columns[column].type == QD_COLUMN_CATEGORY;
}

static int column_count(const qd_sample_format *view)
{
    return view->scaling.columns ? view->scaling.column_count : qd_shape_size(view->shape);
}

void qd_sample_format_settle(qd_sample_format *view)
{
    int columns = column_count(view);
    bool sequences = view->scaling.kind == QD_DATA_SEQUENCES;
    if (qd_data_kind_has_pixels(view->scaling.kind))
        view->showing = qd_shape_is_image(view->shape) ? QD_SHOW_PICTURES : QD_SHOW_ROWS;
    else if (sequences)
        view->showing = QD_SHOW_SEQUENCES;
    else if (qd_plot_is_scatter(&view->scaling))
        view->showing = QD_SHOW_POINTS;
    else
        view->showing = QD_SHOW_ROWS;
    view->shown_columns = QD_MIN(columns, sequences ? SEQUENCE_COLUMNS : TABLE_COLUMNS);
    if (view->scaling.steps)
        view->shown_columns = QD_MIN(QD_MIN(columns, HISTOGRAM_COLUMNS),
                                     1 + LONG_TABLE_STEPS * qd_scaling_line_width(&view->scaling));
    view->shown_steps = sequences ? QD_MIN(view->shape.height, SEQUENCE_STEPS) : 1;
}

int qd_sample_format_count(const qd_sample_format *view, bool large)
{
    if (view->showing != QD_SHOW_PICTURES)
        return view->showing != QD_SHOW_POINTS ? 8 : large ? 1500 : 400;
    double fitting =
        (double)(large ? LARGE_SHEET_VALUES : SMALL_SHEET_VALUES) / qd_shape_size(view->shape);
    int side = (int)fmax(1, fmin(sqrt(fitting), large ? 10 : 6));
    return side * side;
}

static cJSON *describe_identifiers(const qd_sample_format *view)
{
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < view->scaling.identifier_count; i++) {
        const qd_identifier *identifier = &view->scaling.identifiers[i];
        cJSON *entry = cJSON_CreateObject(), *values = cJSON_AddArrayToObject(entry, "values");
        cJSON_AddStringToObject(entry, "name", identifier->name);
        cJSON_AddNumberToObject(entry, "place", identifier->place);
        for (int row = 0; view->showing == QD_SHOW_ROWS && row < qd_sample_format_count(view, true);
             row++)
            cJSON_AddItemToArray(
                values, cJSON_CreateString(qd_identifier_text(identifier, (qd_key){0}, row).text));
        cJSON_AddItemToArray(list, entry);
    }
    return list;
}

cJSON *qd_sample_format_describe(const qd_sample_format *view)
{
    cJSON *json = cJSON_CreateObject(), *columns = cJSON_AddArrayToObject(json, "columns");
    cJSON_AddStringToObject(json, "showing", showing_names[view->showing]);
    cJSON_AddNumberToObject(json, "column_count", column_count(view));
    cJSON_AddNumberToObject(json, "shown_columns", view->shown_columns);
    cJSON_AddNumberToObject(json, "step_count", view->shape.sequence ? view->shape.height : 1);
    cJSON_AddNumberToObject(json, "line_width", qd_scaling_line_width(&view->scaling));
    for (int i = 0; i < QD_MIN(view->scaling.column_count, HISTOGRAM_COLUMNS); i++) {
        const qd_column *column = &view->scaling.columns[i];
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddStringToObject(entry, "name", column->name);
        if (column->format)
            cJSON_AddTrueToObject(entry, "date");
        if (is_category(view, i))
            cJSON_AddItemToObject(
                entry, "categories",
                cJSON_CreateStringArray(column->categories, (int)column->max + 1));
        cJSON_AddItemToArray(columns, entry);
    }
    cJSON_AddItemToObject(json, "identifiers", describe_identifiers(view));
    return json;
}

cJSON *qd_short_number(double value, int digits)
{
    char text[32];
    snprintf(text, sizeof text, "%.*g", digits, value);
    return cJSON_CreateRaw(isfinite(value) ? text : "null");
}

static cJSON *sheet_url(const qd_sample_format *view, const float *samples, int count,
                        qd_bytes *copy, qd_error *err)
{
    qd_bytes png = {0}, url = {0};
    cJSON *json = NULL;
    if (qd_picture_encode(&png, samples, count, view->shape, view->scaling.alpha, err)) {
        qd_bytes_printf(&url, "data:image/png;base64,");
        unsigned char *text = qd_bytes_extend(&url, (png.size + 2) / 3 * 4);
        if (qd_bytes_check(&url, err)) {
            EVP_EncodeBlock(text, (const unsigned char *)png.data, (int)png.size);
            json = cJSON_CreateString(url.data);
        }
        if (copy)
            qd_bytes_append(copy, png.data, png.size);
    }
    qd_bytes_release(&png);
    qd_bytes_release(&url);
    return json;
}

/* A row shows a one-hot table's dates, units and blanks as its file has them. */
static cJSON *shown(const qd_sample_format *view, int index, double value)
{
    const qd_column *column = &view->scaling.columns[index];
    qd_cell_buffer buffer;
    if (view->showing == QD_SHOW_ROWS && !column->categories &&
        (isnan(value) || column->format || *column->prefix || *column->suffix))
        return cJSON_CreateString(qd_cell_text(column, value, &buffer));
    return qd_short_number(value, column->decimals < 0 ? 5 : 15);
}

/* For free(): the samples' values in the data's units. */
static double *decode(const qd_sample_format *view, const float *samples, int count, qd_error *err)
{
    size_t size = qd_scaling_value_count(&view->scaling, view->shape);
    double *values = qd_alloc(count, size * sizeof *values, err);
    for (size_t i = 0; values && view->scaling.columns && i < (size_t)count; i++)
        qd_scaling_decode(&view->scaling, view->shape, samples + i * qd_shape_size(view->shape),
                          values + i * size);
    for (size_t i = 0; values && !view->scaling.columns && i < count * size; i++)
        values[i] = qd_picture_byte(samples[i]);
    return values;
}

cJSON *qd_rows_json(const qd_sample_format *view, const double *rows, int count)
{
    size_t size = qd_scaling_value_count(&view->scaling, view->shape);
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; list && i < (size_t)count; i++) {
        cJSON *values = cJSON_CreateArray();
        for (size_t step = 0; step < (size_t)view->shown_steps; step++) {
            for (int column = 0; column < view->shown_columns; column++) {
                double value = rows[i * size + step * column_count(view) + column];
                cJSON_AddItemToArray(values, view->scaling.columns ? shown(view, column, value)
                                                                   : cJSON_CreateNumber(value));
            }
        }
        cJSON_AddItemToArray(list, values);
    }
    return list;
}

cJSON *qd_samples_json(const qd_sample_format *view, const float *samples, int count, qd_bytes *png,
                       qd_error *err)
{
    if (view->showing == QD_SHOW_PICTURES)
        return sheet_url(view, samples, count, png, err);
    double *rows = decode(view, samples, count, err);
    cJSON *list = rows ? qd_rows_json(view, rows, count) : NULL;
    free(rows);
    return list;
}

typedef struct {
    double low, high;
    int count;
    bool tails; /* the end bins also hold what lies beyond them */
} binning;

/* Without the hundredth at each end. The quantiles of a difference say nothing of the range. */
static binning usual_range(const qd_scaling *scaling, const qd_column *column)
{
    if (!scaling->one_hot)
        return (binning){qd_column_decode(column, (float)(-0.98 * QD_REACH)),
                         qd_column_decode(column, (float)(0.98 * QD_REACH)), BINS, true};
    binning bins = {INFINITY, -INFINITY, BINS, true};
    for (int i = 0; i < scaling->order_count; i++)
        if (scaling->orders[i].difference && &scaling->columns[scaling->orders[i].high] == column)
            return bins;
    for (int i = 0; i < column->level_count + column->knot_count; i++) {
        int knot = i - column->level_count;
        if (knot < 0 ? column->shares[i] < 0.01
                     : fabs(qd_share_of_rank(column->ranks[knot]) - 0.5) > 0.49)
            continue;
        double value = knot < 0 ? column->levels[i] : qd_column_round(column, column->knots[knot]);
        bins.low = fmin(bins.low, value);
        bins.high = fmax(bins.high, value);
    }
    return bins;
}

static binning bins_of(const qd_scaling *scaling, const qd_column *column)
{
    if (column->type == QD_COLUMN_CATEGORY) {
        int count = (int)fmin(column->max + 1, MOST_CATEGORIES);
        return (binning){-0.5, count - 0.5, count, count <= column->max};
    }
    if (column->min == column->max)
        return (binning){column->min - 0.5, column->max + 0.5, 1, false};
    binning bins = {column->min, column->max, BINS, false};
    /* A few outliers would squeeze everything else into one bin. */
    binning usual = usual_range(scaling, column);
    if (usual.high > usual.low && 3 * (usual.high - usual.low) < column->max - column->min)
        bins = usual;
    if (column->decimals < 0)
        return bins;
    /* Rounded values fall into bins evenly only if each bin spans a whole number of them. */
    double unit = fmax(column->step, pow(10, -column->decimals));
    double places = rint((bins.high - bins.low) / unit) + 1;
    double each = ceil(places / BINS);
    bins.count = (int)fmin(fmax(ceil(places / each), 1), BINS);
    bins.low -= unit / 2;
    bins.high = bins.low + bins.count * each * unit;
    return bins;
}

static cJSON *histogram(const qd_scaling *scaling, const qd_column *column, const double *values,
                        size_t count)
{
    binning bins = bins_of(scaling, column);
    size_t counts[MOST_CATEGORIES] = {0}, blanks = 0, unknown = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i * scaling->column_count];
        double place = (value - bins.low) / (bins.high - bins.low) * bins.count;
        if (column->categories && value > column->max)
            unknown++;
        else
            ++*(isnan(place) ? &blanks : &counts[(int)fmin(fmax(place, 0), bins.count - 1)]);
    }
    cJSON *json = cJSON_CreateObject(), *shares = cJSON_AddArrayToObject(json, "shares");
    cJSON_AddNumberToObject(json, "low", bins.low);
    cJSON_AddNumberToObject(json, "high", bins.high);
    cJSON_AddBoolToObject(json, "tails", bins.tails);
    if (blanks)
        cJSON_AddItemToObject(json, "blank", qd_short_number((double)blanks / (double)count, 4));
    if (unknown)
        cJSON_AddItemToObject(json, "unknown", qd_short_number((double)unknown / (double)count, 4));
    for (int end = 0; column->format && end < 2; end++) {
        qd_cell_buffer buffer;
        double value = fmin(fmax(end ? bins.high : bins.low, column->min), column->max);
        cJSON_AddStringToObject(json, end ? "last" : "first", qd_cell_text(column, value, &buffer));
    }
    for (int bin = 0; bin < bins.count; bin++)
        cJSON_AddItemToArray(shares, qd_short_number((double)counts[bin] / (double)count, 4));
    return json;
}

cJSON *qd_row_histograms(const qd_sample_format *view, const double *rows, int count)
{
    const qd_scaling *scaling = &view->scaling;
    size_t columns = scaling->column_count, size = qd_scaling_value_count(scaling, view->shape);
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; list && i < QD_MIN(columns, HISTOGRAM_COLUMNS); i++)
        cJSON_AddItemToArray(
            list, histogram(scaling, &scaling->columns[i], rows + i, count * (size / columns)));
    return list;
}

cJSON *qd_histograms(const qd_sample_format *view, const float *samples, int count)
{
    qd_error unused;
    double *rows = decode(view, samples, view->scaling.column_count ? count : 0, &unused);
    cJSON *list = rows ? qd_row_histograms(view, rows, count) : NULL;
    free(rows);
    return list;
}
