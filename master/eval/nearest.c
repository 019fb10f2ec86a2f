#include "master/eval/nearest.h"

#include "common/base/parallel.h"

#include <math.h>
#include <stdlib.h>

enum { SLICE_WORDS = 1 << 22, MOST_SLICE_ROWS = 4096 };

typedef struct {
    const qd_dataset *data;
    qd_row_reader *read;
    const void *context;
    qd_points samples;
    const uint32_t *own;
    int slice_rows;
    qd_match *matches; /* [workers, samples], with squared distances */
    uint32_t first;    /* of the slice at hand */
} search;

static const qd_match NO_MATCH = {0, INFINITY, INFINITY};

/* Ties go to the lower index, so that it does not matter which thread came first. */
static void offer(qd_match *match, uint32_t index, float distance)
{
    if (distance < match->distance || (distance == match->distance && index < match->index))
        *match = (qd_match){index, distance, match->distance};
    else
        match->next_distance = fminf(match->next_distance, distance);
}

static void note_nearest(void *context, int row, int first, const float *squares, int count)
{
    const search *s = context;
    qd_match match = s->matches[row];
    for (int j = 0; (j = qd_next_within(squares, j, count, match.next_distance)) < count; j++)
        if (!s->own || s->own[row] != s->first + first + j)
            offer(&match, s->first + first + j, squares[j]);
    s->matches[row] = match;
}

static bool search_slice(void *context, int index, int worker, qd_error *err)
{
    search s = *(const search *)context;
    s.first = (uint32_t)index * s.slice_rows;
    s.matches += (size_t)worker * s.samples.count;
    int rows = (int)QD_MIN((uint32_t)s.slice_rows, s.data->samples.count - s.first);
    size_t words = (size_t)rows * s.samples.size;
    float *values = qd_alloc(words + s.data->samples.size, sizeof *values, err);
    for (int row = 0; values && row < rows; row++)
        s.read(s.context, s.first + row, values + words, values + (size_t)row * s.samples.size);
    bool ok = values && qd_distances_visit(s.data->backend, s.samples,
                                           (qd_points){values, rows, s.samples.size}, 1,
                                           note_nearest, &s, err);
    free(values);
    return ok;
}

bool qd_nearest_rows(const qd_dataset *data, qd_row_reader *read, const void *context,
                     qd_points samples, const uint32_t *own, int threads, qd_match *matches,
                     qd_error *err)
{
    size_t count = samples.count;
    search s = {data,
                read,
                context,
                samples,
                own,
                QD_MIN(SLICE_WORDS / samples.size, MOST_SLICE_ROWS),
                qd_alloc(threads * count, sizeof *s.matches, err)};
    if (!s.matches)
        return false;
    for (size_t i = 0; i < threads * count; i++)
        s.matches[i] = NO_MATCH;
    bool ok = qd_parallel((int)((data->samples.count - 1) / s.slice_rows + 1), threads,
                          search_slice, &s, err);
    for (size_t row = 0; row < count; row++) {
        qd_match match = NO_MATCH;
        for (size_t i = row; i < threads * count; i += count) {
            offer(&match, s.matches[i].index, s.matches[i].distance);
            match.next_distance = fminf(match.next_distance, s.matches[i].next_distance);
        }
        matches[row] = (qd_match){match.index, sqrtf(match.distance), sqrtf(match.next_distance)};
    }
    free(s.matches);
    return ok;
}

static void read_sample(const void *data, uint32_t index, float *scratch, float *row)
{
    (void)scratch;
    qd_dataset_sample(data, index, row);
}

bool qd_nearest_samples(const qd_dataset *data, qd_points samples, const uint32_t *own, int threads,
                        qd_match *matches, qd_error *err)
{
    return qd_nearest_rows(data, read_sample, data, samples, own, threads, matches, err);
}
