#include "master/eval/sample_metrics.h"

#include "master/eval/nearest_pictures.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SUSPECTS = 500, FEWEST_SUSPECTS = 100, CLOSEST_SHOWN = 8, SHOWN = 24 };
enum { MOST_SUSPECT_VALUES = 1 << 26 };
/* Multiply-adds that a search for copies may take, a few seconds of one core. */
static const double SEARCH_BUDGET = 2e11;

/* For free(). A blank counts as the column's least value. */
static float *decode(const qd_sample_metrics *m, const float *samples, qd_error *err)
{
    size_t columns = m->scaling.column_count;
    double *values = qd_alloc(columns, sizeof *values, err);
    float *rows = values ? qd_alloc(m->count, columns * sizeof *rows, err) : NULL;
    for (size_t row = 0; rows && row < (size_t)m->count; row++) {
        qd_scaling_decode(&m->scaling, m->data->shape, samples + row * m->data->samples.size,
                          values);
        /* From the column's least, so that floats can tell large values apart. */
        for (size_t i = 0; i < columns; i++)
            rows[row * columns + i] =
                isnan(values[i]) ? 0 : (float)(values[i] - m->scaling.columns[i].min);
    }
    free(values);
    return rows;
}

static bool find_modes(qd_sample_metrics *sample_metrics, qd_error *err)
{
    const qd_column *columns = sample_metrics->scaling.columns;
    if (sample_metrics->scaling.column_count != 2 || columns[0].categories || columns[1].categories)
        return true;
    sample_metrics->modes = qd_alloc(1, sizeof *sample_metrics->modes, err);
    if (!sample_metrics->modes)
        return false;
    qd_modes_find(sample_metrics->modes,
                  (qd_points){sample_metrics->rows, sample_metrics->count, 2});
    if (!sample_metrics->modes->count) {
        free(sample_metrics->modes);
        sample_metrics->modes = NULL;
    }
    return true;
}

bool qd_sample_metrics_init(qd_sample_metrics *sample_metrics, qd_sample_source real, int threads,
                            qd_error *err)
{
    qd_samples samples = real.data->samples;
    double affordable = fmax(SEARCH_BUDGET / samples.count / samples.size, FEWEST_SUSPECTS);
    affordable = fmin(affordable, QD_MAX(MOST_SUSPECT_VALUES / samples.size, SHOWN));
    *sample_metrics = (qd_sample_metrics){real.data, threads, real.count,
                                          (int)fmin(affordable, QD_MIN(real.count, MOST_SUSPECTS))};
    if (!qd_scaling_parse(&sample_metrics->scaling, real.data->scaling, real.data->shape, err))
        return false;
    int columns = sample_metrics->scaling.column_count;
    if (sample_metrics->scaling.kind != QD_DATA_TABLE || columns < 2 || columns > QD_MAX_FEATURES)
        return true;
    float *drawn = qd_sample_source_draw(real, real.count, err);
    sample_metrics->rows = drawn ? decode(sample_metrics, drawn, err) : NULL;
    free(drawn);
    return sample_metrics->rows && find_modes(sample_metrics, err);
}

void qd_sample_metrics_release(qd_sample_metrics *sample_metrics)
{
    qd_scaling_release(&sample_metrics->scaling);
    free(sample_metrics->rows);
    free(sample_metrics->modes);
    *sample_metrics = (qd_sample_metrics){0};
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

static bool count_copies(const qd_sample_metrics *sample_metrics, qd_sample_source source,
                         qd_points samples, const char *nearest_path, double *share, qd_error *err)
{
    qd_match matches[MOST_SUSPECTS];
    uint32_t own[MOST_SUSPECTS];
    bool training = !source.mixture && source.data == sample_metrics->data;
    for (int i = 0; training && i < samples.count; i++)
        own[i] = qd_sample_source_index(source, i);
    if (!(qd_shape_is_image(sample_metrics->data->shape)
              ? qd_nearest_pictures
              : qd_nearest_samples)(sample_metrics->data, samples, training ? own : NULL,
                                    sample_metrics->threads, matches, err))
        return false;
    int copies = 0;
    for (int i = 0; i < samples.count; i++)
        copies += qd_match_is_copy(matches[i]);
    *share = (double)copies / samples.count;
    return !nearest_path || save_nearest(nearest_path, samples, matches, err);
}

bool qd_sample_metrics_measure(const qd_sample_metrics *sample_metrics, qd_sample_source source,
                               const char *nearest_path, double *details, qd_error *err)
{
    int count = sample_metrics->rows ? sample_metrics->count : sample_metrics->suspects;
    source.balanced = true; /* a rare class is the first to be copied */
    source.threads = sample_metrics->threads;
    float *values = qd_sample_source_draw(source, count, err);
    qd_points samples = {values, count, sample_metrics->data->samples.size};
    bool ok = values && count_copies(sample_metrics, source,
                                     qd_points_part(samples, 0, sample_metrics->suspects),
                                     nearest_path, &details[QD_COPIES], err);
    float *rows = ok && sample_metrics->rows ? decode(sample_metrics, values, err) : NULL;
    if (ok && sample_metrics->rows) {
        samples = (qd_points){rows, count, sample_metrics->scaling.column_count};
        ok = rows && qd_correlation_error(sample_metrics->data->backend,
                                          (qd_points){sample_metrics->rows, count, samples.size},
                                          samples, &details[QD_CORRELATION_ERROR], err);
    }
    if (ok && sample_metrics->modes) {
        qd_mode_score score = qd_modes_score(sample_metrics->modes, samples);
        details[QD_MODES_COVERED] = score.covered;
        details[QD_NEAR_MODE] = score.near_share;
    }
    free(rows);
    free(values);
    return ok;
}
