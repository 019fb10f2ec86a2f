#include "master/export/samples.h"

#include "common/formats/dataset.h"
#include "master/data/table/csv_field.h"
#include "master/export/cell_text.h"
#include "master/export/conditions.h"
#include "master/export/image.h"
#include "master/mixture/draw.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_AT_ONCE = 1000, MOST_VALUES_AT_ONCE = 1 << 25 };

typedef struct {
    qd_destination to;
    qd_key key;
    qd_export_options options;
    qd_shape shape;
    qd_scaling scaling;
    double *values;       /* of the sample at hand, unless it is of bytes */
    bool whole_numbers;   /* an array's type */
    qd_atomic_file draft; /* of an array or table */
} exporter;

static void write_npy_header(const exporter *e)
{
    enum { PREFIX = 10, LENGTH = 128 - PREFIX };
    qd_shape shape = e->shape;
    char dims[64], header[LENGTH];
    if (shape.sequence)
        snprintf(dims, sizeof dims, "%d, %d", shape.height, shape.width);
    else if (shape.height * shape.width == 1)
        snprintf(dims, sizeof dims, "%d",
                 qd_scaling_value_count(&e->scaling, shape) + e->scaling.identifier_count);
    else
        snprintf(dims, sizeof dims, "%d, %d, %d", shape.channels, shape.height, shape.width);
    const char *type =
        e->scaling.kind == QD_DATA_BYTES ? "|u1" : (e->whole_numbers ? "<i8" : "<f8");
    snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': (%d, %s), }",
             type, e->to.count, dims);
    fprintf(e->draft.stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, LENGTH, 0, LENGTH - 1, header);
}

static void write_npy_number(const exporter *e, double value)
{
    if (e->whole_numbers)
        fwrite(&(int64_t){(int64_t)value}, sizeof(int64_t), 1, e->draft.stream);
    else
        fwrite(&value, sizeof value, 1, e->draft.stream);
}

/* A blank is NaN. */
static double number_of(const qd_column *column, double value)
{
    if (!column->categories)
        return value;
    const char *text = column->categories[(int)value];
    return *text ? strtod(text, NULL) : NAN;
}

static void write_npy_sample(const exporter *e, const float *sample, int index)
{
    const qd_scaling *scaling = &e->scaling;
    int cells = qd_scaling_value_count(scaling, e->shape) + scaling->identifier_count;
    for (int place = 0, at = 0; place < cells; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        if (identifier)
            write_npy_number(e, strtod(qd_identifier_text(identifier, e->key, index).text, NULL));
        else if (scaling->kind == QD_DATA_BYTES)
            fputc(qd_picture_byte(sample[at]), e->draft.stream);
        else
            write_npy_number(
                e, number_of(&scaling->columns[at % scaling->column_count], e->values[at]));
        at += !identifier;
    }
}

/* An empty line would be passed over by most readers. */
static void write_field(const exporter *e, const char *text, int place, int width)
{
    FILE *out = e->draft.stream;
    if (width == 1 && !*text)
        fputs("\"\"", out);
    else if (e->options.exact_texts)
        qd_field_write_exact(out, text);
    else
        qd_field_write(out, text, false);
    fputc(place + 1 < width ? ',' : '\n', out);
}

static void write_csv_header(const exporter *e)
{
    if (e->shape.sequence)
        fputs("sequence,step,", e->draft.stream);
    const qd_scaling *scaling = &e->scaling;
    const qd_column *column = scaling->columns + (scaling->steps > 0);
    int width = qd_scaling_line_width(scaling) + scaling->identifier_count;
    for (int place = 0; (scaling->header || e->shape.sequence) && place < width; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        char name[QD_COLUMN_NAME_SIZE];
        if (!identifier)
            snprintf(name, sizeof name, "%.*s", qd_column_name_length(scaling, column),
                     column->name);
        write_field(e, identifier ? identifier->name : name, place, width);
        column += !identifier;
    }
}

/* A line of a table or a step of a sequence, whose values start at `at`. */
static void write_csv_line(const exporter *e, int at, int index)
{
    const qd_scaling *scaling = &e->scaling;
    int width = qd_scaling_line_width(scaling) + scaling->identifier_count;
    for (int place = 0; place < width; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        qd_cell_buffer buffer;
        if (identifier)
            write_field(e, qd_identifier_text(identifier, e->key, index).text, place, width);
        else
            write_field(
                e,
                qd_cell_text(&scaling->columns[at % scaling->column_count], e->values[at], &buffer),
                place, width);
        at += !identifier;
    }
}

static void write_csv_sample(const exporter *e, const float *sample, int index)
{
    const qd_scaling *scaling = &e->scaling;
    int size = qd_shape_size(e->shape), lines = e->shape.sequence ? e->shape.height : 1;
    if (scaling->kind == QD_DATA_BYTES) {
        for (int i = 0; i < size; i++)
            fprintf(e->draft.stream, "%d%c", qd_picture_byte(sample[i]), i + 1 < size ? ',' : '\n');
        return;
    }
    if (scaling->steps)
        lines = (int)fmin(fmax(e->values[0], 1), scaling->steps);
    for (int line = 0; line < lines; line++) {
        if (e->shape.sequence)
            fprintf(e->draft.stream, "%d,%d,", index + 1, line + 1);
        write_csv_line(e, (scaling->steps > 0) + line * qd_scaling_line_width(scaling), index);
    }
}

static bool begin(exporter *e, qd_error *err)
{
    qd_path file;
    if (!qd_destination_prepare(&e->to, err))
        return false;
    if (qd_export_is_picture(e->to.format))
        return true;
    if (!qd_destination_file(&e->to, 0, &file, err) ||
        !qd_atomic_file_open(&e->draft, file.text, err))
        return false;
    (e->to.format == QD_AS_NPY ? write_npy_header : write_csv_header)(e);
    return true;
}

static bool take_samples(void *context, const float *samples, int first, int count, qd_shape shape,
                         qd_error *err)
{
    exporter *e = context;
    if (first == 0 && !begin(e, err))
        return false;
    for (int i = 0; i < count; i++, samples += qd_shape_size(shape)) {
        qd_path path;
        if (e->scaling.columns)
            qd_scaling_decode(&e->scaling, shape, samples, e->values);
        if (e->to.format == QD_AS_NPY)
            write_npy_sample(e, samples, first + i);
        else if (e->to.format == QD_AS_CSV)
            write_csv_sample(e, samples, first + i);
        else if (!qd_destination_file(&e->to, first + i, &path, err) ||
                 !qd_picture_save(path.text,
                                  e->to.format == QD_AS_PNG ? QD_IMAGE_PNG : QD_IMAGE_JPG, samples,
                                  shape, &e->scaling, err))
            return false;
    }
    return true;
}

/* An array holds categories only if they are numbers. */
static bool check_categories(exporter *e, const qd_column *column, qd_error *err)
{
    for (int i = 0; column->categories && i <= (int)column->max; i++) {
        char *end = NULL;
        double code = strtod(column->categories[i], &end);
        e->whole_numbers &= *column->categories[i] != '\0';
        if (*end || !isfinite(code))
            return qd_reject(err,
                             "column \"%s\" holds categories, which an array of numbers "
                             "cannot; write them as csv",
                             column->name);
        e->whole_numbers &= code == rint(code) && fabs(code) < 0x1p63;
    }
    return true;
}

static bool check_array(exporter *e, qd_error *err)
{
    e->whole_numbers = true;
    if (e->scaling.steps)
        return qd_reject(err, "a long table fits no array; write it as csv");
    for (int i = 0; i < e->scaling.column_count; i++) {
        const qd_column *column = &e->scaling.columns[i];
        e->whole_numbers &= column->decimals == 0 && fmax(-column->min, column->max) < 0x1p63;
        for (int level = 0; level < column->level_count + column->key_count; level++)
            e->whole_numbers &=
                !isnan((column->key_count ? column->values : column->levels)[level]);
        if (column->format)
            return qd_reject(
                err,
                "column \"%s\" holds dates, which an array of numbers cannot; write them as csv",
                column->name);
        if (!check_categories(e, column, err))
            return false;
    }
    for (int i = 0; i < e->scaling.identifier_count; i++)
        if (!qd_identifier_is_number(&e->scaling.identifiers[i]))
            return qd_reject(
                err,
                "column \"%s\" holds texts, which an array of numbers cannot; write them as csv",
                e->scaling.identifiers[i].name);
    return true;
}

static bool choose_format(exporter *e, qd_image_format image_format, qd_error *err)
{
    bool images = qd_shape_is_image(e->shape);
    qd_export_format named, *format = &e->to.format;
    if (!qd_destination_named_format(e->to.path, &named, err))
        return false;
    if (named != QD_AS_FITS && *format != QD_AS_FITS && named != *format)
        return qd_reject(
            err,
            "--format %s cannot be written to %s; give -o a folder, or a name that ends in .%s",
            qd_export_names[*format], e->to.path, qd_export_names[*format]);
    if (named == QD_AS_CSV && *format == QD_AS_FITS && images)
        return qd_reject(err,
                         "these samples are pictures, and %s is a table; give -o a folder, or add "
                         "--format csv for a row of bytes for each picture",
                         e->to.path);
    if (*format == QD_AS_FITS)
        *format = named;
    if (*format == QD_AS_FITS && images)
        *format = image_format == QD_IMAGE_JPG ? QD_AS_JPG : QD_AS_PNG;
    if (*format == QD_AS_FITS)
        *format = e->shape.sequence ? QD_AS_NPY : QD_AS_CSV;
    if (qd_export_is_picture(*format) && !images)
        return qd_reject(err, "these samples are no images; write them as npy or csv");
    return *format != QD_AS_NPY || check_array(e, err);
}

bool qd_export_samples(const qd_mixture *mixture, qd_backend *backend, qd_sample_plan plan,
                       qd_destination to, qd_export_options options, qd_path *written,
                       qd_error *err)
{
    exporter e = {to, plan.key, options};
    qd_conditions conditions;
    bool ok =
        qd_mixture_check(mixture, backend, &e.shape, &e.scaling, err) &&
        qd_conditions_read(&conditions, options.conditions, options.condition_count, &e.scaling,
                           err) &&
        choose_format(&e, options.image_format, err) && qd_destination_check(&e.to, err) &&
        qd_destination_file(&e.to, 0, written, err) &&
        (e.values = qd_alloc(qd_scaling_value_count(&e.scaling, e.shape), sizeof *e.values, err));
    if (ok) {
        plan.block = QD_MIN(MOST_AT_ONCE, MOST_VALUES_AT_ONCE / qd_shape_size(e.shape));
        plan.block = QD_MIN(plan.block, plan.total);
        plan.wanted = conditions.count ? qd_conditions_hold : NULL;
        plan.wanted_context = &conditions;
        plan.strict = true;
        ok = qd_mixture_sample(mixture, backend, plan, take_samples, &e, err) &&
             (!e.draft.stream || qd_atomic_file_commit(&e.draft, err));
    }
    free(e.values);
    qd_atomic_file_discard(&e.draft);
    qd_scaling_release(&e.scaling);
    return ok;
}
