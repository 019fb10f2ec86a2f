#include "master/data/load.h"

#include "master/data/idx.h"
#include "master/data/locate.h"

#include <stdlib.h>
#include <string.h>

static bool is_channel_count(int size)
{
    return size == 1 || size == 3;
}

static bool move_channels_first(qd_images *images, qd_error *err)
{
    size_t size = qd_shape_size(images->shape), channels = images->shape.channels;
    size_t area = size / channels;
    uint8_t *interleaved = qd_alloc(size, 1, err);
    if (!interleaved)
        return false;
    for (size_t sample = 0; sample < images->count; sample++) {
        uint8_t *planes = images->pixels + sample * size;
        memcpy(interleaved, planes, size);
        for (size_t channel = 0; channel < channels; channel++)
            for (size_t pixel = 0; pixel < area; pixel++)
                planes[channel * area + pixel] = interleaved[pixel * channels + channel];
    }
    free(interleaved);
    return true;
}

static bool arrange_channels(qd_images *images, int first, int middle, int last, qd_error *err)
{
    if (is_channel_count(first)) {
        images->shape = (qd_shape){first, middle, last};
        if (is_channel_count(last))
            qd_warn("%s: samples of %d x %d x %d could have their channels first or last; "
                    "taking them as first",
                    images->source.text, first, middle, last);
        return true;
    }
    if (!is_channel_count(last))
        return qd_reject(err, "%s: samples of %d x %d x %d have neither 1 nor 3 channels",
                         images->source.text, first, middle, last);
    images->shape = (qd_shape){last, first, middle};
    return last == 1 || move_channels_first(images, err);
}

static bool load_pixels(qd_images *images, qd_error *err)
{
    qd_idx idx;
    if (!qd_idx_read(&idx, images->source.text, err))
        return false;
    images->pixels = idx.values;
    images->count = idx.sizes[0];
    int first = (int)idx.sizes[1], second = (int)idx.sizes[2];
    if (idx.rank == 1)
        return qd_reject(err, "%s: it holds labels (rank 1), not images; name the image file",
                         images->source.text);
    if (idx.rank == 4)
        return arrange_channels(images, first, second, (int)idx.sizes[3], err);
    images->shape = idx.rank == 2 ? (qd_shape){first, 1, 1} : (qd_shape){1, first, second};
    return true;
}

static bool renumber_labels(qd_images *images, const uint8_t *labels, qd_error *err)
{
    bool occurs[UINT8_MAX + 1] = {false};
    int32_t number[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < images->count; i++)
        occurs[labels[i]] = true;
    for (int label = 0; label <= UINT8_MAX; label++)
        if (occurs[label])
            number[label] = images->classes++;
    images->labels = qd_alloc(images->count, sizeof *images->labels, err);
    for (size_t i = 0; images->labels && i < images->count; i++)
        images->labels[i] = number[labels[i]];
    return images->labels != NULL;
}

static bool load_labels(qd_images *images, const char *path, qd_error *err)
{
    qd_idx idx;
    if (!qd_idx_read(&idx, path, err))
        return false;
    bool ok = false;
    if (idx.rank != 1)
        qd_error_set(err, QD_BAD_INPUT, "%s: its rank is %d, but labels have rank 1", path,
                     idx.rank);
    else if (idx.sizes[0] != images->count)
        qd_error_set(err, QD_BAD_INPUT, "%s: it holds %u labels for the %u images in %s", path,
                     idx.sizes[0], images->count, images->source.text);
    else
        ok = renumber_labels(images, idx.values, err);
    free(idx.values);
    return ok;
}

bool qd_images_load(qd_images *images, const qd_config *config, qd_error *err)
{
    *images = (qd_images){0};
    qd_path labels;
    bool ok = qd_locate_images(&images->source, config, err) && load_pixels(images, err) &&
              qd_locate_labels(&labels, images->source.text, err) &&
              (!*labels.text || load_labels(images, labels.text, err));
    if (!ok)
        qd_images_release(images);
    return ok;
}

void qd_images_release(qd_images *images)
{
    free(images->pixels);
    free(images->labels);
    *images = (qd_images){0};
}
