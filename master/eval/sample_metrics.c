#include "master/eval/sample_metrics.h"

#include "master/eval/nearest.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SUSPECTS = 500, FEWEST_SUSPECTS = 100, CLOSEST_SHOWN = 8, SHOWN = 24 };
/* Multiply-adds that a search for copies may take, a few seconds of one core. */
static const double SEARCH_BUDGET = 2e11;

static void decode(const qd_scaling *scaling, float *rows, int count)
{
    for (size_t i = 0; i < (size_t)count * scaling->column_count; i++) {
        /* From the column's least, so that floats can tell large values apart. */
        const qd_column *column = &scaling->columns[i % scaling->column_count];
        rows[i] = (float)(qd_column_decode(column, rows[i]) - column->min);
    }
}

static bool find_modes(qd_inspection *inspection, qd_error *err)
{
    const qd_column *columns = inspection->scaling.columns;
    if (inspection->scaling.column_count != 2 || columns[0].categories || columns[1].categories)
        return true;
    inspection->modes = qd_alloc(1, sizeof *inspection->modes, err);
    if (!inspection->modes)
        return false;
    qd_modes_find(inspection->modes, (qd_points){inspection->rows, inspection->count, 2});
    if (!inspection->modes->count) {
        free(inspection->modes);
        inspection->modes = NULL;
    }
    return true;
}

bool qd_inspection_init(qd_inspection *inspection, qd_source real, int threads, qd_error *err)
{
    qd_samples samples = real.data->samples;
    double affordable = fmax(SEARCH_BUDGET / samples.count / samples.size, FEWEST_SUSPECTS);
    *inspection = (qd_inspection){real.data, threads, real.count,
                                  (int)fmin(affordable, QD_MIN(real.count, MOST_SUSPECTS))};
    if (!qd_scaling_parse(&inspection->scaling, real.data->scaling, real.data->shape, err))
        return false;
    if (inspection->scaling.kind != QD_DATA_TABLE || samples.size < 2 ||
        samples.size > QD_MAX_FEATURES)
        return true;
    inspection->rows = qd_source_draw(real, real.count, err);
    if (!inspection->rows)
        return false;
    decode(&inspection->scaling, inspection->rows, real.count);
    return find_modes(inspection, err);
}

void qd_inspection_release(qd_inspection *inspection)
{
    qd_scaling_release(&inspection->scaling);
    free(inspection->rows);
    free(inspection->modes);
    *inspection = (qd_inspection){0};
}

/* The closest samples first, and then others as they came. */
static bool save_nearest(const char *path, qd_points samples, const qd_match *matches,
                         qd_error *err)
{
    int count = QD_MIN(samples.count, SHOWN);
    size_t size = samples.size;
    bool taken[MOST_SUSPECTS] = {0};
    int32_t indices[SHOWN];
    float distances[SHOWN], *shown = qd_alloc(count, size * sizeof *shown, err);
    if (!shown)
        return false;
    for (int i = 0; i < count; i++) {
        int next = 0;
        while (taken[next])
            next++;
        for (int other = next; i < CLOSEST_SHOWN && other < samples.count; other++)
            if (!taken[other] && matches[other].distance < matches[next].distance)
                next = other;
        taken[next] = true;
        indices[i] = (int32_t)matches[next].index;
        distances[i] = matches[next].distance;
        memcpy(shown + i * size, samples.values + next * size, size * sizeof *shown);
    }
    qd_tensor_writer writer;
    qd_bytes file = {0};
    qd_writer_init(&writer, "nearest");
    qd_writer_host(&writer, &(qd_tensor){"generated", QD_F32, 2, {count, samples.size}}, shown);
    qd_writer_host(&writer, &(qd_tensor){"index", QD_I32, 1, {count}}, indices);
    qd_writer_host(&writer, &(qd_tensor){"distance", QD_F32, 1, {count}}, distances);
    bool ok =
        qd_writer_finish(&writer, &file, err) && qd_file_write(path, file.data, file.size, err);
    qd_bytes_release(&file);
    free(shown);
    return ok;
}

static bool count_copies(const qd_inspection *inspection, qd_source source, qd_points samples,
                         const char *nearest_path, double *share, qd_error *err)
{
    qd_match matches[MOST_SUSPECTS];
    uint32_t own[MOST_SUSPECTS];
    bool training = !source.blend && source.data == inspection->data;
    for (int i = 0; training && i < samples.count; i++)
        own[i] = qd_source_index(source, i);
    if (!qd_nearest_samples(inspection->data, samples, training ? own : NULL, inspection->threads,
                            matches, err))
        return false;
    int copies = 0;
    for (int i = 0; i < samples.count; i++)
        copies += qd_match_is_copy(matches[i]);
    *share = (double)copies / samples.count;
    return !nearest_path || save_nearest(nearest_path, samples, matches, err);
}

bool qd_inspect(const qd_inspection *inspection, qd_source source, const char *nearest_path,
                double *details, qd_error *err)
{
    int count = inspection->rows ? inspection->count : inspection->suspects;
    float *values = qd_source_draw(source, count, err);
    qd_points samples = {values, count, inspection->data->samples.size};
    bool ok =
        values && count_copies(inspection, source, qd_points_part(samples, 0, inspection->suspects),
                               nearest_path, &details[QD_COPIES], err);
    if (ok && inspection->rows) {
        decode(&inspection->scaling, values, count);
        ok = qd_correlation_error(inspection->data->backend,
                                  (qd_points){inspection->rows, count, samples.size}, samples,
                                  &details[QD_CORRELATION_ERROR], err);
    }
    if (ok && inspection->modes) {
        qd_mode_score score = qd_modes_score(inspection->modes, samples);
        details[QD_MODES_COVERED] = score.covered;
        details[QD_NEAR_MODE] = score.near_share;
    }
    free(values);
    return ok;
}
