#include "master/export/sample_file.h"

#include "master/data/table/csv_field.h"
#include "master/export/cell_text.h"
#include "master/export/npy_header.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void write_npy_header(const qd_sample_file *file, int count)
{
    static const char *const pixel_codes[] = {
        [QD_PIXEL_UINT8] = "|u1",  [QD_PIXEL_INT8] = "|i1",   [QD_PIXEL_UINT16] = "<u2",
        [QD_PIXEL_INT16] = "<i2",  [QD_PIXEL_UINT32] = "<u4", [QD_PIXEL_INT32] = "<i4",
        [QD_PIXEL_FLOAT32] = "<f4"};
    qd_shape shape = file->shape;
    char axes[64] = "";
    size_t used = count == QD_ONE_IMAGE ? 0 : snprintf(axes, sizeof axes, "%d, ", count);
    if (shape.sequence || (count == QD_ONE_IMAGE && shape.channels == 1))
        snprintf(axes + used, sizeof axes - used, "%d, %d", shape.height, shape.width);
    else if (shape.height * shape.width == 1)
        snprintf(axes + used, sizeof axes - used, "%d",
                 qd_scaling_value_count(file->scaling, shape) + file->scaling->identifier_count);
    else
        snprintf(axes + used, sizeof axes - used, "%d, %d, %d", shape.channels, shape.height,
                 shape.width);
    const char *type = qd_data_kind_has_pixels(file->scaling->kind)
                           ? pixel_codes[file->scaling->dtype]
                       : file->whole_numbers ? "<i8"
                                             : "<f8";
    qd_npy_write_header(file->draft.stream, type, axes);
}

static void write_npy_pixels(const qd_sample_file *file)
{
    qd_pixel_type dtype = file->scaling->dtype;
    for (int i = 0; i < qd_shape_size(file->shape); i++)
        if (dtype == QD_PIXEL_FLOAT32)
            fwrite(&(float){(float)file->values[i]}, sizeof(float), 1, file->draft.stream);
        else
            for (int byte = 0; byte < qd_pixel_types[dtype].size; byte++)
                putc_unlocked((uint8_t)((uint64_t)(int64_t)file->values[i] >> 8 * byte),
                              file->draft.stream);
}

static void write_npy_number(const qd_sample_file *file, double value)
{
    if (file->whole_numbers)
        fwrite(&(int64_t){(int64_t)value}, sizeof(int64_t), 1, file->draft.stream);
    else
        fwrite(&value, sizeof value, 1, file->draft.stream);
}

/* A blank is NaN. */
static double number_of(const qd_column *column, double value)
{
    if (!column->categories)
        return value;
    const char *text = column->categories[(int)value];
    return *text ? strtod(text, NULL) : NAN;
}

static void write_npy_sample(const qd_sample_file *file, int index)
{
    const qd_scaling *scaling = file->scaling;
    int cells = qd_scaling_value_count(scaling, file->shape) + scaling->identifier_count;
    for (int place = 0, at = 0; place < cells; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        if (identifier)
            write_npy_number(file,
                             strtod(qd_identifier_text(identifier, file->key, index).text, NULL));
        else
            write_npy_number(
                file, number_of(&scaling->columns[at % scaling->column_count], file->values[at]));
        at += !identifier;
    }
}

/* An empty line would be passed over by most readers. */
static void write_field(const qd_sample_file *file, const char *text, int place, int width)
{
    FILE *out = file->draft.stream;
    if (width == 1 && !*text)
        fputs("\"\"", out);
    else if (file->exact_texts)
        qd_field_write_exact(out, text);
    else
        qd_field_write(out, text, false);
    fputc(place + 1 < width ? ',' : '\n', out);
}

static void write_csv_header(const qd_sample_file *file)
{
    if (file->shape.sequence)
        fputs("sequence,step,", file->draft.stream);
    const qd_scaling *scaling = file->scaling;
    const qd_column *column = scaling->columns + (scaling->steps > 0);
    int width = qd_scaling_line_width(scaling) + scaling->identifier_count;
    for (int place = 0; (scaling->header || file->shape.sequence) && place < width; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        char name[QD_COLUMN_NAME_SIZE];
        if (!identifier)
            snprintf(name, sizeof name, "%.*s", qd_column_name_length(scaling, column),
                     column->name);
        write_field(file, identifier ? identifier->name : name, place, width);
        column += !identifier;
    }
}

/* A line of a table or a step of a sequence, whose values start at `at`. */
static void write_csv_line(const qd_sample_file *file, int at, int index)
{
    const qd_scaling *scaling = file->scaling;
    int width = qd_scaling_line_width(scaling) + scaling->identifier_count;
    for (int place = 0; place < width; place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        qd_cell_buffer buffer;
        if (identifier)
            write_field(file, qd_identifier_text(identifier, file->key, index).text, place, width);
        else
            write_field(file,
                        qd_cell_text(&scaling->columns[at % scaling->column_count],
                                     file->values[at], &buffer),
                        place, width);
        at += !identifier;
    }
}

static void write_csv_pixels(const qd_sample_file *file, const char *class_name)
{
    int size = qd_shape_size(file->shape),
        digits = file->scaling->dtype == QD_PIXEL_FLOAT32 ? 9 : 10;
    if (class_name)
        write_field(file, class_name, 0, size + 1);
    for (int i = 0; i < size; i++)
        fprintf(file->draft.stream, "%.*g%c", digits, file->values[i], i + 1 < size ? ',' : '\n');
}

static void write_csv_sample(const qd_sample_file *file, int index)
{
    const qd_scaling *scaling = file->scaling;
    int lines = file->shape.sequence ? file->shape.height : 1;
    if (scaling->steps)
        lines = (int)fmin(fmax(file->values[0], 1), scaling->steps);
    for (int line = 0; line < lines; line++) {
        if (file->shape.sequence)
            fprintf(file->draft.stream, "%d,%d,", index + 1, line + 1);
        write_csv_line(file, (scaling->steps > 0) + line * qd_scaling_line_width(scaling), index);
    }
}

/* An array holds categories only if they are numbers. */
static bool check_categories(qd_sample_file *file, const qd_column *column, qd_error *err)
{
    for (int i = 0; column->categories && i <= (int)column->max; i++) {
        char *end = NULL;
        double code = strtod(column->categories[i], &end);
        file->whole_numbers &= *column->categories[i] != '\0';
        if (*end || !isfinite(code))
            return qd_reject(err,
                             "column \"%s\" holds categories, which an array of numbers "
                             "cannot; write them as csv",
                             column->name);
        file->whole_numbers &= code == rint(code) && fabs(code) < 0x1p63;
    }
    return true;
}

static bool check_array(qd_sample_file *file, qd_error *err)
{
    file->whole_numbers = true;
    if (file->scaling->steps)
        return qd_reject(err, "a long table fits no array; write it as csv");
    for (int i = 0; i < file->scaling->column_count; i++) {
        const qd_column *column = &file->scaling->columns[i];
        file->whole_numbers &= column->decimals == 0 && fmax(-column->min, column->max) < 0x1p63;
        for (int level = 0; level < column->level_count + column->key_count; level++)
            file->whole_numbers &=
                !isnan((column->key_count ? column->values : column->levels)[level]);
        if (column->format)
            return qd_reject(
                err,
                "column \"%s\" holds dates, which an array of numbers cannot; write them as csv",
                column->name);
        if (!check_categories(file, column, err))
            return false;
    }
    for (int i = 0; i < file->scaling->identifier_count; i++)
        if (!qd_identifier_is_number(&file->scaling->identifiers[i]))
            return qd_reject(
                err,
                "column \"%s\" holds texts, which an array of numbers cannot; write them as csv",
                file->scaling->identifiers[i].name);
    return true;
}

bool qd_sample_file_init(qd_sample_file *file, qd_error *err)
{
    file->values =
        qd_alloc(qd_scaling_value_count(file->scaling, file->shape), sizeof *file->values, err);
    return file->values && (file->format != QD_AS_NPY || check_array(file, err));
}

void qd_sample_file_release(qd_sample_file *file)
{
    free(file->values);
    file->values = NULL;
    qd_atomic_file_discard(&file->draft);
}

bool qd_sample_file_open(qd_sample_file *file, const char *path, int count, qd_error *err)
{
    if (!qd_atomic_file_open(&file->draft, path, err))
        return false;
    if (file->format == QD_AS_NPY)
        write_npy_header(file, count);
    else
        write_csv_header(file);
    return true;
}

void qd_sample_file_add(const qd_sample_file *file, const float *sample, int index,
                        const char *class_name)
{
    bool pixels = qd_data_kind_has_pixels(file->scaling->kind);
    qd_scaling_decode(file->scaling, file->shape, sample, file->values);
    if (file->format == QD_AS_NPY && pixels)
        write_npy_pixels(file);
    else if (file->format == QD_AS_NPY)
        write_npy_sample(file, index);
    else if (pixels)
        write_csv_pixels(file, class_name);
    else
        write_csv_sample(file, index);
}
