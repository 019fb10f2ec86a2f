/* NumPy's arrays, alone or in an NPZ file, of rows, sequences or images. */
#include "common/base/interrupt.h"
#include "common/base/text.h"
#include "master/data/image/image_array.h"
#include "master/data/npz.h"
#include "master/data/source/npy_file.h"
#include "master/data/source/readers.h"
#include "master/data/table/categories.h"
#include "master/data/table/trained_columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_SQUARE_IMAGE = 8 };

typedef struct {
    qd_npy npy;
    qd_rows rows;
    qd_categories *categories; /* by field */
    bool keeps_blanks;
    size_t incomplete;
} array;

static bool add_images(qd_picture_set *set, int file, qd_error *err)
{
    const qd_data_files *source = &set->reader->source;
    qd_mapping contents = {0};
    qd_npy npy;
    int first = set->count;
    bool ok = qd_data_files_map(source, file, &contents, err) &&
              qd_npy_parse(&npy, contents, err) &&
              (npy.rank >= 3 ||
               qd_reject(err, "images need 3 or 4 axes, and it has %d; reshape it", npy.rank));
    qd_data_files_unmap(source, &contents);
    if (!ok)
        return source->archived ? qd_wrap(err, "%s", qd_data_files_name(source, file)) : false;
    if (npy.rank == 4 && !first)
        qd_note_channel_order(set->reader, (int)npy.sizes[1], (int)npy.sizes[2], (int)npy.sizes[3]);
    return qd_picture_set_add(set, file, QD_NO_LABEL, err) &&
           (set->reader->settings.labels == QD_LABELS_NONE || qd_npz_label(set, first, err));
}

static bool read_images(qd_reader *reader, qd_error *err)
{
    qd_picture_set set = {reader, .arrays = true};
    bool ok = true;
    for (int file = 0; ok && file < reader->source.count; file++)
        ok = qd_npz_is_labels(&reader->source, file) || add_images(&set, file, err);
    ok = ok && qd_picture_set_write(&set, err);
    qd_picture_set_release(&set);
    return ok;
}

static qd_decimal category_name(double value)
{
    /* The sum turns -0 into 0. */
    return isnan(value) ? (qd_decimal){""} : qd_decimal_of(value + 0.0);
}

static bool pass_over_array(void *source, qd_row_sink *sink, void *context, qd_error *err)
{
    array *a = source;
    size_t steps = QD_MAX(a->rows.steps, 1), width = qd_npy_sample_size(&a->npy) / steps,
           count = a->rows.count;
    double *values = qd_alloc(steps * count, sizeof *values, err);
    bool ok = values;
    a->incomplete = 0;
    for (size_t sample = 0; ok && sample < a->npy.sizes[0]; sample++) {
        bool complete = true;
        for (size_t i = 0; i < steps * count; i++) {
            values[i] =
                qd_npy_value(&a->npy, sample, i / count * width + a->rows.fields[i % count].index);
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
    if (sequences && (a->npy.rank < 2 || a->npy.rank > 3))
        return qd_reject(err, "sequences need 2 or 3 axes, and it has %d; reshape it", a->npy.rank);
    if (!qd_rows_init(&a->rows, a->npy.sizes[sequences ? 2 : 1], err) ||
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
    a->rows.steps = sequences ? (int)a->npy.sizes[1] : 0;
    a->keeps_blanks = qd_rows_are_one_hot(&a->rows, reader);
    if (!find_categories(a, reader, err) ||
        !qd_rows_write(&a->rows, pass_over_array, a, reader, err))
        return false;
    if (a->incomplete)
        qd_note(reader, QD_LOG_WARNING, "left out %zu %s%s with missing values (NaN or infinite)",
                a->incomplete, sequences ? "sequence" : "row", qd_plural(a->incomplete));
    return true;
}

static bool read_array(array *a, int file, qd_reader *reader, qd_error *err)
{
    qd_array_kind kind = reader->shape.channels ? QD_ARRAY_IMAGES : reader->settings.kind;
    if (kind == QD_ARRAY_AUTO && a->npy.rank == 3) {
        bool square =
            a->npy.sizes[1] == a->npy.sizes[2] && a->npy.sizes[1] >= SMALLEST_SQUARE_IMAGE;
        bool bytes = qd_number_is_byte(a->npy.type) && !a->npy.boolean;
        kind = bytes || square ? QD_ARRAY_IMAGES : QD_ARRAY_SEQUENCES;
        qd_note(reader, QD_LOG_INFO, "taking it for %s; dataloader.kind can say otherwise",
                kind == QD_ARRAY_IMAGES ? "images" : "sequences");
    }
    if (kind == QD_ARRAY_IMAGES || (kind == QD_ARRAY_AUTO && a->npy.rank == 4))
        return read_images(reader, err);
    if (reader->source.count > 1)
        qd_note(reader, QD_LOG_WARNING, "only %s is read, since it holds no images",
                qd_data_files_name(&reader->source, file));
    return read_rows(a, kind == QD_ARRAY_SEQUENCES, reader, err);
}

bool qd_read_npy(qd_reader *reader, qd_error *err)
{
    const qd_data_files *source = &reader->source;
    int file = 0;
    for (int i = source->count - 1; i >= 0; i--)
        if (!qd_npz_is_labels(source, i) &&
            (qd_npz_is_labels(source, file) || !qd_npz_is_held_out(source, i)))
            file = i;
    qd_mapping contents = {0};
    array a = {0};
    bool ok =
        qd_data_files_map(source, file, &contents, err) && qd_npy_parse(&a.npy, contents, err);
    if (!ok && source->archived)
        qd_error_prefix(err, "%s", qd_data_files_name(source, file));
    ok = ok && read_array(&a, file, reader, err);
    for (int i = 0; a.categories && i < a.rows.count; i++)
        qd_categories_release(&a.categories[i]);
    free(a.categories);
    free(a.rows.fields);
    qd_data_files_unmap(source, &contents);
    return ok;
}
