/* NumPy's arrays, of rows, sequences or images. */
#include "common/base/interrupt.h"
#include "common/base/text.h"
#include "master/data/image/image_array.h"
#include "master/data/source/readers.h"
#include "master/data/table/categories.h"
#include "master/data/table/trained_columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RANK = 4, MAX_HEADER_BYTES = 4096, SMALLEST_SQUARE_IMAGE = 8 };

typedef struct {
    const uint8_t *values;
    char type; /* b, i, u or f */
    bool big_endian;
    int width, rank;                         /* bytes of a value; axes */
    size_t sizes[MAX_RANK], steps[MAX_RANK]; /* axes beyond the rank have size 1 */

    double offset, scale; /* that turn a value into an image's byte */
    qd_rows rows;
    qd_categories *categories; /* by field */
    bool keeps_blanks;
    size_t incomplete;
} array;

/* What follows "'key':" in the header; "" if the key is absent. */
static const char *entry(const char *header, const char *key)
{
    const char *found = strstr(header, key), *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static bool parse_type(array *a, const char *text, qd_error *err)
{
    if (strlen(text) >= 5 && text[4] == text[0] && strchr("biuf", text[2]) &&
        strchr(text[2] == 'f' ? "248" : "1248", text[3])) {
        a->big_endian = text[1] == '>';
        a->type = text[2];
        a->width = text[3] - '0';
        return true;
    }
    return qd_reject(err,
                     "it holds %s, not plain numbers; save array.astype(\"float32\"), or a table "
                     "as CSV",
                     *text == '[' ? "records" : "objects, texts or complex values");
}

static bool parse_sizes(array *a, const char *text, qd_error *err)
{
    if (*text != '(')
        return qd_reject(err, "its header is damaged");
    double sample = 1;
    for (char *end = NULL; *(text += strspn(text, "(, L")) != ')'; text = end) {
        if (a->rank == MAX_RANK)
            return qd_reject(err, "it has over %d axes", MAX_RANK);
        size_t size = a->sizes[a->rank] = strtoul(text, &end, 10);
        if (end == text)
            return qd_reject(err, "its header is damaged");
        sample *= a->rank++ ? (double)size : 1;
    }
    for (int axis = a->rank; axis < MAX_RANK; axis++)
        a->sizes[axis] = 1;
    if (!a->rank || !a->sizes[0] || !sample)
        return qd_reject(err, "it holds no samples");
    return sample <= QD_MAX_SAMPLE_SIZE ||
           qd_reject(err, "a sample has %.0f values, and the limit is %d", sample,
                     QD_MAX_SAMPLE_SIZE);
}

static size_t sample_size(const array *a)
{
    return a->sizes[1] * a->sizes[2] * a->sizes[3];
}

static bool parse(array *a, qd_mapping file, qd_error *err)
{
    if (file.size >= 6 && memcmp(file.data, "\x93NUMPY", 6) != 0)
        return qd_reject(err, "it is compressed; unpack it first");
    uint32_t length = 0;
    size_t start = file.size > 6 && file.data[6] == 1 ? 10 : 12;
    if (file.size >= start)
        memcpy(&length, file.data + 8, start - 8);
    if (file.size < start + length)
        return qd_reject(err, "truncated within the header");
    char header[MAX_HEADER_BYTES] = "";
    memcpy(header, file.data + start, QD_MIN(length, sizeof header - 1));
    if (!parse_type(a, entry(header, "descr"), err) || !parse_sizes(a, entry(header, "shape"), err))
        return false;
    size_t held = (file.size - start - length) / a->width / sample_size(a), step = a->width;
    if (held < a->sizes[0])
        return qd_reject(err, "truncated: its header claims %zu samples, but it holds %zu",
                         a->sizes[0], held);
    bool fortran_order = *entry(header, "fortran_order") == 'T';
    for (int i = 0; i < MAX_RANK; i++) {
        int axis = fortran_order ? i : MAX_RANK - 1 - i;
        a->steps[axis] = step;
        step *= a->sizes[axis];
    }
    a->values = (const uint8_t *)file.data + start + length;
    return true;
}

static double half_to_double(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return exponent == 31 ? NAN : (bits >> 15 ? -size : size);
}

/* Value `at` of a sample, counted in row-major order whatever the file's. */
static double value_at(const array *a, size_t sample, size_t at)
{
    const uint8_t *bytes = a->values + sample * a->steps[0];
    for (int axis = a->rank - 1; axis > 0; at /= a->sizes[axis--])
        bytes += at % a->sizes[axis] * a->steps[axis];
    union {
        uint64_t bits;
        float single;
        double real;
    } value = {0};
    for (int i = 0; i < a->width; i++)
        value.bits = value.bits << 8 | bytes[a->big_endian ? i : a->width - 1 - i];
    if (a->type == 'f')
        return a->width == 2 ? half_to_double(value.bits)
                             : (a->width == 4 ? value.single : value.real);
    uint64_t sign = a->type == 'i' ? (uint64_t)1 << (8 * a->width - 1) : 0;
    return sign ? (double)(int64_t)((value.bits ^ sign) - sign) : (double)value.bits;
}

/* Takes the first of the usual ranges that holds every value, and otherwise the values' own. */
static bool find_image_range(array *a, qd_reader *reader, qd_error *err)
{
    static const double usual[][2] = {{0, 1}, {-1, 1}, {0, UINT8_MAX}, {0, UINT16_MAX}};
    double low = INFINITY, high = -INFINITY;
    for (size_t sample = 0; sample < a->sizes[0]; sample++) {
        for (size_t at = 0; at < sample_size(a); at++) {
            double value = value_at(a, sample, at);
            if (!isfinite(value))
                return qd_reject(err, "image %zu holds a NaN or an infinity", sample + 1);
            low = QD_MIN(low, value);
            high = QD_MAX(high, value);
        }
        if (!qd_interrupt_check(err))
            return false;
    }
    for (size_t i = 0; i < QD_COUNT(usual); i++) {
        /* A range that the values hardly use, as 12 bits do of 16, would make the images dark. */
        double slack = (usual[i][1] - usual[i][0]) / 1000;
        if (low >= usual[i][0] - slack && high <= usual[i][1] + slack &&
            (i == 0 || high - low > 300 * slack)) {
            low = usual[i][0];
            high = usual[i][1];
            break;
        }
    }
    a->offset = low;
    a->scale = high > low ? UINT8_MAX / (high - low) : 0;
    qd_note(reader, QD_LOG_INFO, "read as images, with %g as black and %g as white", low, high);
    return true;
}

static bool read_frame(void *context, size_t index, uint8_t *pixels, int *label, qd_error *err)
{
    (void)label, (void)err;
    const array *a = context;
    for (size_t at = 0; at < sample_size(a); at++)
        pixels[at] =
            (uint8_t)lrint(fmin(fmax((value_at(a, index, at) - a->offset) * a->scale, 0), 255));
    return true;
}

static bool holds_bytes(const array *a)
{
    return a->type == 'u' && a->width == 1;
}

/* Bytes are taken as they are, unless they are a mask of 0 and 1. */
static bool needs_range(const array *a)
{
    size_t count = a->sizes[0] * sample_size(a);
    for (size_t i = 0; holds_bytes(a) && i < count; i++)
        if (a->values[i] > 1)
            return false;
    return true;
}

static bool read_images(array *a, qd_reader *reader, qd_error *err)
{
    if (a->rank < 3)
        return qd_reject(err, "images need 3 or 4 axes, and it has %d; reshape it", a->rank);
    int first = (int)a->sizes[1], second = (int)a->sizes[2];
    qd_image_array frames = {a->sizes[0], {1, first, second}, .read = read_frame, .context = a};
    a->scale = 1;
    return (a->rank == 3 ||
            qd_image_array_arrange(&frames, reader, first, second, (int)a->sizes[3], err)) &&
           (!needs_range(a) || find_image_range(a, reader, err)) &&
           qd_image_array_write(&frames, reader, err);
}

static qd_decimal category_name(double value)
{
    /* The sum turns -0 into 0. */
    return isnan(value) ? (qd_decimal){""} : qd_decimal_of(value + 0.0);
}

static bool pass_over_array(void *source, qd_row_sink *sink, void *context, qd_error *err)
{
    array *a = source;
    size_t steps = QD_MAX(a->rows.steps, 1), width = sample_size(a) / steps, count = a->rows.count;
    double *values = qd_alloc(steps * count, sizeof *values, err);
    bool ok = values;
    a->incomplete = 0;
    for (size_t sample = 0; ok && sample < a->sizes[0]; sample++) {
        bool complete = true;
        for (size_t i = 0; i < steps * count; i++) {
            values[i] = value_at(a, sample, i / count * width + a->rows.fields[i % count].index);
            complete &= isfinite(values[i]) || a->keeps_blanks;
            values[i] = isfinite(values[i]) ? values[i] : NAN;
            const qd_categories *categories = &a->categories[i % count];
            if (!categories->ranked)
                continue;
            int found = qd_categories_find(categories, category_name(values[i]).text);
            values[i] = found < 0 ? categories->count : found;
        }
        a->incomplete += !complete;
        ok = !complete || sink(context, values, err);
    }
    free(values);
    return ok;
}

static bool count_categories(void *context, const double *values, qd_error *err)
{
    array *a = context;
    for (int at = 0; at < QD_MAX(a->rows.steps, 1) * a->rows.count; at++) {
        int i = at % a->rows.count;
        if (a->rows.fields[i].type != QD_COLUMN_CATEGORY)
            continue;
        if (!qd_categories_add(&a->categories[i], category_name(values[at]).text, 0, err))
            return false;
        if (a->categories[i].count > QD_MOST_CATEGORIES)
            return qd_reject(err,
                             "dataloader.columns: column %s has over %d different values, too many "
                             "for a category",
                             a->rows.fields[i].name, QD_MOST_CATEGORIES);
    }
    return qd_interrupt_check(err);
}

/* Only dataloader.columns makes a column of an array a category. */
static bool find_categories(array *a, const qd_reader *reader, qd_error *err)
{
    const qd_column_choices *columns = &reader->settings.columns;
    a->categories = qd_alloc(a->rows.count, sizeof *a->categories, err);
    bool ok = a->categories && (!columns->count || pass_over_array(a, count_categories, a, err));
    for (int i = 0; ok && i < a->rows.count; i++) {
        ok = !a->categories[i].count ||
             (qd_categories_rank(&a->categories[i], err) &&
              qd_trained_categories(&a->categories[i], reader, a->rows.fields[i].name, err));
        a->rows.fields[i].categories = a->categories[i].ranked;
    }
    return ok;
}

static bool read_rows(array *a, bool sequences, qd_reader *reader, qd_error *err)
{
    if (sequences && (a->rank < 2 || a->rank > 3))
        return qd_reject(err, "sequences need 2 or 3 axes, and it has %d; reshape it", a->rank);
    if (!qd_rows_init(&a->rows, a->sizes[sequences ? 2 : 1], err) ||
        !qd_rows_choose(&a->rows, &reader->settings.columns, err))
        return false;
    for (int i = 0; i < a->rows.count; i++)
        if (a->rows.fields[i].type == QD_COLUMN_IDENTIFIER ||
            a->rows.fields[i].type == QD_COLUMN_DATE)
            return qd_reject(
                err,
                "dataloader.columns: an array has no identifiers or dates; `ignore` leaves "
                "column %s out",
                a->rows.fields[i].name);
    a->rows.steps = sequences ? (int)a->sizes[1] : 0;
    a->keeps_blanks = qd_rows_are_one_hot(&a->rows, reader);
    if (!find_categories(a, reader, err) ||
        !qd_rows_write(&a->rows, pass_over_array, a, reader, err))
        return false;
    if (a->incomplete)
        qd_note(reader, QD_LOG_WARNING, "left out %zu %s%s with missing values (NaN or infinite)",
                a->incomplete, sequences ? "sequence" : "row", qd_plural(a->incomplete));
    return true;
}

static bool read_array(array *a, qd_reader *reader, qd_error *err)
{
    qd_array_kind kind = reader->settings.kind;
    if (kind == QD_ARRAY_AUTO && a->rank == 3) {
        bool square = a->sizes[1] == a->sizes[2] && a->sizes[1] >= SMALLEST_SQUARE_IMAGE;
        kind = holds_bytes(a) || square ? QD_ARRAY_IMAGES : QD_ARRAY_SEQUENCES;
        qd_note(reader, QD_LOG_INFO, "taking it for %s; dataloader.kind can say otherwise",
                kind == QD_ARRAY_IMAGES ? "images" : "sequences");
    }
    return kind == QD_ARRAY_IMAGES || (kind == QD_ARRAY_AUTO && a->rank == 4)
               ? read_images(a, reader, err)
               : read_rows(a, kind == QD_ARRAY_SEQUENCES, reader, err);
}

bool qd_read_npy(qd_reader *reader, qd_error *err)
{
    qd_mapping file = {0};
    array a = {0};
    bool ok = qd_file_map(&file, qd_data_files_file(&reader->source, 0), err) &&
              parse(&a, file, err) && read_array(&a, reader, err);
    for (int i = 0; a.categories && i < a.rows.count; i++)
        qd_categories_release(&a.categories[i]);
    free(a.categories);
    free(a.rows.fields);
    qd_mapping_release(&file);
    return ok;
}
