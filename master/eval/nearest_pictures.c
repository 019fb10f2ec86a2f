#include "master/eval/nearest_pictures.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SHIFTS = 2, MOST_VALUES = 4096, COARSEST_SIDE = 8, GROUP_WORDS = 1 << 23 };
/* Multiply-adds, unless COARSEST_SIDE needs more. A run makes up to five searches. */
static const double BUDGET = 1e11;

/* What is compared of a picture: its middle, as the means of square blocks. */
typedef struct {
    qd_shape picture, blocks;
    int shifts, step; /* each way; and the pixels of one */
    int block_side;
} window;

static int view_count(window w)
{
    return 2 * (2 * w.shifts + 1) * (2 * w.shifts + 1);
}

static window window_for(const qd_dataset *data, int samples)
{
    qd_shape picture = data->shape;
    int side = QD_MIN(picture.height, picture.width);
    window w = {picture, picture, QD_MIN(side / 16, MOST_SHIFTS), QD_MAX(side / 64, 1)};
    int margins = 2 * w.shifts * w.step;
    double pairs = (double)samples * view_count(w) * data->samples.count;
    do {
        w.block_side++;
        w.blocks.height = (picture.height - margins) / w.block_side;
        w.blocks.width = (picture.width - margins) / w.block_side;
    } while ((qd_shape_size(w.blocks) > MOST_VALUES || pairs * qd_shape_size(w.blocks) > BUDGET) &&
             (side - margins) / (w.block_side + 1) >= COARSEST_SIDE);
    return w;
}

/* To a mean of 0 and a norm of 1. A picture that varies by less than half a byte's step stays
 * nearly flat. */
static void standardise(float *values, int count)
{
    double mean = 0, squares = 0;
    for (int i = 0; i < count; i++)
        mean += values[i];
    mean /= count;
    for (int i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    double factor = 1 / fmax(sqrt(squares), sqrt(count) / 255);
    for (int i = 0; i < count; i++)
        values[i] = (float)((values[i] - mean) * factor);
}

/* The window lies `down` and `right` steps from the corner, of the picture or its mirror image. */
static void take_view(window w, const float *picture, int down, int right, bool mirrored,
                      float *view)
{
    int size = qd_shape_size(w.blocks), width = w.picture.width;
    float *to = view, share = 1.0F / (float)(w.block_side * w.block_side);
    for (size_t channel = 0; channel < (size_t)w.blocks.channels; channel++) {
        for (int y = 0; y < w.blocks.height; y++) {
            int top = down * w.step + y * w.block_side;
            const float *lines = picture + (channel * w.picture.height + top) * width;
            for (int x = 0; x < w.blocks.width; x++) {
                int left = right * w.step + x * w.block_side;
                const float *block = lines + (mirrored ? width - left - w.block_side : left);
                float sum = 0;
                for (int line = 0; line < w.block_side; line++, block += width)
                    for (int i = 0; i < w.block_side; i++)
                        sum += block[i];
                *to++ = sum * share;
            }
        }
    }
    standardise(view, size);
}

typedef struct {
    const qd_dataset *data;
    window window;
} training_views;

static void read_training_view(const void *context, uint32_t index, float *scratch, float *view)
{
    const training_views *t = context;
    qd_dataset_sample(t->data, index, scratch);
    take_view(t->window, scratch, t->window.shifts, t->window.shifts, false, view);
}

/* The next distance is that of any view to another training picture. */
static qd_match best_of(const qd_match *views, int count)
{
    qd_match best = views[0];
    for (int i = 1; i < count; i++)
        best = views[i].distance < best.distance ? views[i] : best;
    for (int i = 0; i < count; i++)
        best.next_distance =
            fminf(best.next_distance,
                  views[i].index == best.index ? views[i].next_distance : views[i].distance);
    return best;
}

bool qd_nearest_pictures(const qd_dataset *data, qd_points samples, const uint32_t *own,
                         int threads, qd_match *matches, qd_error *err)
{
    training_views training = {data, window_for(data, samples.count)};
    window w = training.window;
    int views = view_count(w), size = qd_shape_size(w.blocks), across = 2 * w.shifts + 1;
    int group = QD_MIN(samples.count, QD_MAX(GROUP_WORDS / views / size, 1));
    float *values = qd_alloc((size_t)group * views, size * sizeof *values, err);
    qd_match *found = qd_alloc(group, views * sizeof *found, err);
    uint32_t *skipped = qd_alloc(group, views * sizeof *skipped, err);
    bool ok = values && found && skipped;
    for (int first = 0; ok && first < samples.count; first += group) {
        qd_points part = qd_points_part(samples, first, group);
        for (int i = 0; i < part.count * views; i++) {
            int place = i % views / 2;
            take_view(w, part.values + (size_t)(i / views) * part.size, place / across,
                      place % across, i % 2, values + (size_t)i * size);
            skipped[i] = own ? own[first + i / views] : 0;
        }
        ok = qd_nearest_rows(data, read_training_view, &training,
                             (qd_points){values, part.count * views, size}, own ? skipped : NULL,
                             threads, found, err);
        for (int i = 0; ok && i < part.count; i++)
            matches[first + i] = best_of(found + (size_t)i * views, views);
    }
    free(values);
    free(found);
    free(skipped);
    return ok;
}
