#include "master/export/samples.h"

#include "common/base/text.h"
#include "common/formats/dataset.h"
#include "common/model/serialize.h"
#include "master/data/table/csv_field.h"
#include "master/export/image.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_AT_ONCE = 1000, MOST_VALUES_AT_ONCE = 1 << 25 };

typedef struct {
    qd_destination to;
    qd_key key;
    qd_shape shape;
    qd_scaling scaling;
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
        snprintf(dims, sizeof dims, "%d", shape.channels + e->scaling.identifier_count);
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

static double number_of(const qd_column *column, float generated)
{
    double value = qd_column_decode(column, generated);
    return column->categories ? strtod(column->categories[(int)value], NULL) : value;
}

static void write_npy_sample(const exporter *e, const float *sample, int index)
{
    const qd_scaling *scaling = &e->scaling;
    int cells = qd_shape_size(e->shape) + scaling->identifier_count;
    for (int place = 0, at = 0; place < cells; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        if (identifier)
            write_npy_number(e, strtod(qd_identifier_text(identifier, e->key, index).text, NULL));
        else if (scaling->kind == QD_DATA_BYTES)
            fputc(qd_picture_byte(sample[at]), e->draft.stream);
        else
            write_npy_number(e,
                             number_of(&scaling->columns[at % scaling->column_count], sample[at]));
        at += !identifier;
    }
}

static void write_csv_header(const exporter *e)
{
    if (e->shape.sequence)
        fputs("sequence,step,", e->draft.stream);
    const qd_scaling *scaling = &e->scaling;
    int width = scaling->column_count + scaling->identifier_count;
    for (int place = 0, at = 0; (scaling->header || e->shape.sequence) && place < width; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        qd_field_write(e->draft.stream, identifier ? identifier->name : scaling->columns[at++].name,
                       false);
        fputc(place + 1 < width ? ',' : '\n', e->draft.stream);
    }
}

static void write_cell(FILE *out, const qd_column *column, float generated)
{
    double value = qd_column_decode(column, generated);
    if (column->categories)
        qd_field_write(out, column->categories[(int)value], false);
    else if (column->decimals >= 0)
        fprintf(out, "%.*f", column->decimals, value);
    else
        fputs(qd_decimal_of(value).text, out);
}

static void write_csv_sample(const exporter *e, const float *sample, int index)
{
    FILE *out = e->draft.stream;
    const qd_scaling *scaling = &e->scaling;
    int cells = qd_shape_size(e->shape) + scaling->identifier_count;
    int width = e->shape.sequence ? e->shape.width : cells;
    for (int place = 0, at = 0; place < cells; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        if (e->shape.sequence && place % width == 0)
            fprintf(out, "%d,%d,", index + 1, place / width + 1);
        if (identifier)
            qd_field_write(out, qd_identifier_text(identifier, e->key, index).text, false);
        else if (scaling->kind == QD_DATA_BYTES)
            fprintf(out, "%d", qd_picture_byte(sample[at]));
        else
            write_cell(out, &scaling->columns[at % width], sample[at]);
        at += !identifier;
        fputc((place + 1) % width ? ',' : '\n', out);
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
        if (e->to.format == QD_AS_NPY)
            write_npy_sample(e, samples, first + i);
        else if (e->to.format == QD_AS_CSV)
            write_csv_sample(e, samples, first + i);
        else if (!qd_destination_file(&e->to, first + i, &path, err) ||
                 !qd_picture_write(path.text,
                                   e->to.format == QD_AS_PNG ? QD_IMAGE_PNG : QD_IMAGE_JPG, samples,
                                   1, shape, err))
            return false;
    }
    return true;
}

/* From the first member that has weight; qd_mixture_sample checks that the others agree. */
static bool read_scaling(exporter *e, const qd_mixture *mixture, qd_backend *backend, qd_error *err)
{
    int member = 0;
    while (member + 1 < mixture->count && !(mixture->weights[member] > 0))
        member++;
    if (fnmatch("*.pkl", mixture->files[member], 0) == 0)
        return qd_reject(
            err, "%s holds Lipizzaner's .pkl files; docs/lipizzaner.md says how to convert them",
            mixture->folder.text);
    qd_path path;
    qd_model model = {0};
    bool ok = qd_path_format(&path, err, "%s/%s", mixture->folder.text, mixture->files[member]) &&
              qd_model_load_generator(&model, backend, path.text, err) &&
              (qd_scaling_read(&e->scaling, model.scaling, model.sample, err) ||
               qd_wrap(err, "%s", path.text));
    e->shape = model.sample;
    qd_model_release(&model);
    return ok;
}

/* An array holds categories only if they are numbers. */
static bool check_categories(exporter *e, const qd_column *column, qd_error *err)
{
    for (int i = 0; column->categories && i <= (int)column->max; i++) {
        char *end = NULL;
        double code = strtod(column->categories[i], &end);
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
    for (int i = 0; i < e->scaling.column_count; i++) {
        const qd_column *column = &e->scaling.columns[i];
        e->whole_numbers &= column->decimals == 0 && fmax(-column->min, column->max) < 0x1p63;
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
                       qd_destination to, qd_image_format image_format, qd_path *written,
                       qd_error *err)
{
    exporter e = {to, plan.key};
    bool ok = read_scaling(&e, mixture, backend, err) && choose_format(&e, image_format, err) &&
              qd_destination_check(&e.to, err) && qd_destination_file(&e.to, 0, written, err);
    if (ok) {
        plan.block = QD_MIN(MOST_AT_ONCE, MOST_VALUES_AT_ONCE / qd_shape_size(e.shape));
        plan.block = QD_MIN(plan.block, plan.total);
        ok = qd_mixture_sample(mixture, backend, plan, take_samples, &e, err) &&
             (!e.draft.stream || qd_atomic_file_commit(&e.draft, err));
    }
    qd_atomic_file_discard(&e.draft);
    qd_scaling_release(&e.scaling);
    return ok;
}
