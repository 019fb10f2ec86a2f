#include "master/data/table/rows.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/base/text.h"
#include "master/data/table/one_hot_rows.h"
#include "master/data/table/quantile.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_QUANTILE_COLUMNS = 256, MOST_KEPT_ROWS = 100000, MOST_KEPT_VALUES = 1 << 24 };
enum { FOR_KEEPING, FOR_NOISE };
static const double LARGEST_VALUE = 1e100, TOY_MARGIN = 1.25;
/* Short of the whole step, so that rounding to a float does not carry a value into the next. */
static const double SPREAD = 0.99;

bool qd_rows_init(qd_rows *rows, size_t count, qd_error *err)
{
    *rows = (qd_rows){0};
    if (count > QD_MAX_COLUMNS)
        return qd_reject(err, "it has %zu columns, and the limit is %d", count, QD_MAX_COLUMNS);
    rows->fields = qd_alloc(count, sizeof *rows->fields, err);
    for (; rows->fields && rows->count < (int)count; rows->count++) {
        qd_field *field = &rows->fields[rows->count];
        *field = (qd_field){.index = rows->count, .type = QD_COLUMN_AUTO};
        snprintf(field->name, sizeof field->name, "%d", rows->count + 1);
    }
    return rows->fields != NULL;
}

int qd_rows_find(const qd_rows *rows, const char *name, qd_error *err)
{
    for (int i = 0; i < rows->count; i++)
        if (strcmp(rows->fields[i].name, name) == 0)
            return i;
    const char *nearest = rows->fields[0].name;
    for (int i = 1; i < rows->count; i++)
        if (qd_name_distance(rows->fields[i].name, name) < qd_name_distance(nearest, name))
            nearest = rows->fields[i].name;
    qd_error_set(err, QD_BAD_INPUT, "there is no column \"%s\"; did you mean \"%s\"?%s", name,
                 nearest, rows->header ? "" : " Without a header, the names are 1, 2, 3...");
    return -1;
}

bool qd_field_is_nameless(const qd_field *field)
{
    int64_t number = 0;
    return qd_parse_integer(field->name, field->index + 1, field->index + 1, &number);
}

bool qd_field_check_value(const qd_field *field, double value, qd_error *err)
{
    return !(fabs(value) > LARGEST_VALUE) ||
           qd_reject(err, "column \"%s\" holds %g, and the limit is %g", field->name, value,
                     LARGEST_VALUE);
}

bool qd_rows_choose(qd_rows *rows, const qd_column_choices *columns, qd_error *err)
{
    for (int i = 0; columns->exclusive && i < rows->count; i++)
        rows->fields[i].type = QD_COLUMN_IGNORE;
    for (int c = 0; c < columns->count; c++) {
        const qd_column_choice *choice = &columns->choices[c];
        int first = qd_rows_find(rows, choice->name, err);
        if (first < 0)
            return qd_wrap(err, "dataloader.columns");
        for (int i = first; i < rows->count; i++)
            if (strcmp(rows->fields[i].name, choice->name) == 0) {
                rows->fields[i].is_text = choice->type == QD_COLUMN_TEXT;
                rows->fields[i].type = rows->fields[i].is_text ? QD_COLUMN_AUTO : choice->type;
            }
    }
    int kept = 0;
    for (int i = 0; i < rows->count; i++)
        if (rows->fields[i].type != QD_COLUMN_IGNORE)
            rows->fields[kept++] = rows->fields[i];
    rows->count = kept;
    return kept || qd_reject(err, "dataloader.columns leaves no column");
}

typedef struct {
    double min, max;
    int decimals;   /* the fewest that all values fit in; above QD_MAX_DECIMALS if there are none */
    double quantum; /* the step between possible values, or 0 */
} measure;

typedef struct {
    const qd_rows *rows;
    qd_reader *reader;
    size_t steps, seen; /* rows, of which a sequence has one for each step */
    measure *measures;
    double *kept; /* [field, capacity]: an even random choice of the rows; for quantiles alone */
    size_t capacity;
    qd_scaling scaling;
    float *sample;
} fitting;

static qd_key key_at(int purpose, size_t row)
{
    return qd_key_derive((qd_key){0}, (uint32_t)purpose, (uint32_t)row, (uint32_t)(row >> 32));
}

static void measure_value(measure *m, double value)
{
    static const double units[QD_MAX_DECIMALS + 1] = {1,   1e1, 1e2, 1e3, 1e4,
                                                      1e5, 1e6, 1e7, 1e8, 1e9};
    m->min = QD_MIN(m->min, value);
    m->max = QD_MAX(m->max, value);
    while (m->decimals <= QD_MAX_DECIMALS &&
           rint(value * units[m->decimals]) / units[m->decimals] != value)
        m->decimals++;
}

static double value_of(const qd_field *field, double given)
{
    return field->type == QD_COLUMN_INTEGER ? rint(given) : given;
}

static bool measure_sample(void *context, const double *values, qd_error *err)
{
    fitting *f = context;
    for (size_t step = 0; step < f->steps; step++, f->seen++) {
        size_t place = f->seen;
        if (f->kept && place >= f->capacity)
            place = (size_t)(qd_draw_unit(key_at(FOR_KEEPING, f->seen), 0) * (double)(f->seen + 1));
        for (int i = 0; i < f->rows->count; i++) {
            double value = value_of(&f->rows->fields[i], *values++);
            if (!qd_field_check_value(&f->rows->fields[i], value, err))
                return false;
            measure_value(&f->measures[i], value);
            if (f->kept && place < f->capacity)
                f->kept[i * f->capacity + place] = value;
        }
    }
    return qd_interrupt_check(err);
}

static cJSON *describe_column(const fitting *f, int index)
{
    const qd_field *field = &f->rows->fields[index];
    measure *m = &f->measures[index];
    qd_column_type type = field->type;
    if (type == QD_COLUMN_AUTO)
        type = m->decimals ? QD_COLUMN_REAL : QD_COLUMN_INTEGER;
    while (field->categories && field->categories[(int)m->max + 1])
        m->max++;
    if (field->categories)
        m->min = 0;
    if (f->rows->modes) {
        m->min *= TOY_MARGIN;
        m->max *= TOY_MARGIN;
    } else if (m->decimals <= QD_MAX_DECIMALS) {
        m->quantum = pow(10, -m->decimals);
    }
    double knots[QD_QUANTILE_KNOTS] = {m->min - m->quantum / 2, m->max + m->quantum / 2};
    if (f->kept)
        qd_quantile_knots(knots, f->kept + index * f->capacity, QD_MIN(f->seen, f->capacity),
                          knots[0], knots[1], m->quantum);

    cJSON *column = cJSON_CreateObject();
    cJSON_AddStringToObject(column, "name", field->name);
    cJSON_AddStringToObject(column, "type", qd_column_type_names[type]);
    if (m->quantum && (m->decimals || type != QD_COLUMN_REAL))
        cJSON_AddNumberToObject(column, "decimals", m->decimals);
    qd_json_add_exact(column, "min", m->min);
    qd_json_add_exact(column, "max", m->max);
    cJSON_AddItemToObject(column, "knots",
                          cJSON_CreateDoubleArray(knots, f->kept ? QD_QUANTILE_KNOTS : 2));
    if (field->categories)
        cJSON_AddItemToObject(column, "categories",
                              cJSON_CreateStringArray(field->categories, (int)m->max + 1));
    return column;
}

static cJSON *describe(const fitting *f)
{
    const qd_rows *rows = f->rows;
    cJSON *scaling = cJSON_CreateObject();
    cJSON_AddStringToObject(scaling, "kind",
                            qd_data_kind_names[rows->steps ? QD_DATA_SEQUENCES : QD_DATA_TABLE]);
    cJSON_AddBoolToObject(scaling, "header", rows->header);
    cJSON *columns = cJSON_AddArrayToObject(scaling, "columns");
    for (int i = 0; i < rows->count; i++)
        cJSON_AddItemToArray(columns, describe_column(f, i));
    if (rows->identifiers)
        cJSON_AddItemToObject(scaling, "identifiers", cJSON_Duplicate(rows->identifiers, true));
    cJSON *modes = rows->modes ? cJSON_AddArrayToObject(scaling, "modes") : NULL;
    for (int i = 0; modes && i < rows->mode_count; i++)
        cJSON_AddItemToArray(modes, cJSON_CreateDoubleArray(rows->modes[i], 2));
    return scaling;
}

/* A generator's output is continuous, so a discriminator would tell it from rounded values at once.
 * Each value is therefore spread over all that rounds to it. */
static bool encode_sample(void *context, const double *values, qd_error *err)
{
    fitting *f = context;
    qd_key key = key_at(FOR_NOISE, f->reader->writer.count);
    for (uint32_t at = 0; at < f->steps * f->rows->count; at++) {
        uint32_t i = at % f->rows->count;
        double draw = qd_draw_unit(key, at);
        double value = value_of(&f->rows->fields[i], values[at]);
        f->sample[at] = qd_column_encode(
            &f->scaling.columns[i], value + (draw - 0.5) * SPREAD * f->measures[i].quantum, draw);
    }
    return qd_dataset_add(&f->reader->writer, f->sample, QD_NO_LABEL, err);
}

static void report_columns(const fitting *f)
{
    int counts[QD_COLUMN_CATEGORY + 1] = {0};
    for (int i = 0; i < f->scaling.column_count; i++)
        counts[f->scaling.columns[i].type]++;
    qd_note(f->reader, QD_LOG_INFO, "columns: %d real, %d integer, %d category",
            counts[QD_COLUMN_REAL], counts[QD_COLUMN_INTEGER], counts[QD_COLUMN_CATEGORY]);
}

static bool fit_and_encode(fitting *f, qd_shape shape, qd_row_pass *pass, void *source,
                           qd_error *err)
{
    for (int i = 0; i < f->rows->count; i++)
        f->measures[i] = (measure){INFINITY, -INFINITY};
    if (!pass(source, measure_sample, f, err))
        return false;
    if (!f->seen)
        return qd_reject(err, "there are no usable samples: all have missing values");
    qd_bytes text = {0};
    qd_json_emit(describe(f), &text);
    bool ok = qd_bytes_check(&text, err) && qd_scaling_parse(&f->scaling, text.data, shape, err) &&
              qd_dataset_begin(&f->reader->writer, shape, text.data, err) &&
              pass(source, encode_sample, f, err);
    qd_bytes_release(&text);
    if (ok)
        report_columns(f);
    return ok;
}

bool qd_rows_write(const qd_rows *rows, qd_row_pass *pass, void *source, qd_reader *reader,
                   qd_error *err)
{
    if (qd_rows_are_one_hot(rows, reader))
        return qd_one_hot_rows_write(rows, pass, source, reader, err);
    qd_scale_method method = rows->modes ? QD_SCALE_LINEAR : reader->settings.scaling;
    if (method == QD_SCALE_ONE_HOT)
        return qd_reject(err, "dataloader.scaling: one_hot is for tables, and for arrays of rows");
    for (int i = 0; i < rows->count; i++)
        if (rows->fields[i].type == QD_COLUMN_DATE)
            return qd_reject(err, "dataloader.columns: dates need dataloader.scaling: one_hot");
    bool narrow = rows->count <= MOST_QUANTILE_COLUMNS;
    if (method == QD_SCALE_QUANTILE && !narrow)
        return qd_reject(err, "dataloader.scaling: quantile takes at most %d columns, not %d",
                         MOST_QUANTILE_COLUMNS, rows->count);
    bool by_quantiles =
        method == QD_SCALE_QUANTILE || (method == QD_SCALE_AUTO && narrow && !rows->steps);
    qd_shape shape =
        rows->steps ? (qd_shape){1, rows->steps, rows->count, true} : (qd_shape){rows->count, 1, 1};
    fitting f = {.rows = rows,
                 .reader = reader,
                 .steps = QD_MAX(rows->steps, 1),
                 .measures = qd_alloc(rows->count, sizeof *f.measures, err),
                 .capacity = QD_MIN(MOST_KEPT_ROWS, MOST_KEPT_VALUES / rows->count),
                 .sample = qd_alloc(qd_shape_size(shape), sizeof *f.sample, err)};
    if (by_quantiles)
        f.kept = qd_alloc(rows->count * f.capacity, sizeof *f.kept, err);
    bool ok = f.measures && f.sample && (f.kept || !by_quantiles) &&
              fit_and_encode(&f, shape, pass, source, err);
    qd_scaling_release(&f.scaling);
    free(f.measures);
    free(f.kept);
    free(f.sample);
    return ok;
}
