#include "master/data/image/image_array.h"

#include "common/base/parallel.h"
#include "master/data/image/raster.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 32 << 20, MOST_AT_ONCE = 512 };

/* What images become, if left alone they would have the shape `natural`. */
static qd_shape converted_shape(const qd_reader *reader, qd_shape natural)
{
    const qd_dataloader_settings *settings = &reader->settings;
    if (reader->shape.channels)
        return reader->shape;
    if (settings->image_size.width) {
        natural.width = settings->image_size.width;
        natural.height = settings->image_size.height;
    }
    natural.channels = settings->channels > 0 ? settings->channels : QD_MIN(natural.channels, 3);
    return natural;
}

int qd_images_at_once(qd_shape shape)
{
    return QD_MIN(BLOCK_BYTES / qd_shape_size(shape), MOST_AT_ONCE);
}

static bool is_channel_count(size_t size)
{
    return size == 1 || size == 3;
}

bool qd_channels_come_last(size_t first, size_t middle, size_t last)
{
    if (is_channel_count(first) || is_channel_count(last) || last == 4 || first == 4)
        return !is_channel_count(first) && (is_channel_count(last) || last == 4);
    return (first == middle) != (middle == last) ? first == middle : last < first;
}

void qd_note_channel_order(qd_reader *reader, int first, int middle, int last)
{
    if (is_channel_count(first) && is_channel_count(last))
        qd_note(reader, QD_LOG_WARNING,
                "samples of %d x %d x %d could have their channels first or last; taking them as "
                "first",
                first, middle, last);
}

bool qd_image_array_arrange(qd_image_array *frames, qd_reader *reader, int first, int middle,
                            int last, qd_error *err)
{
    qd_note_channel_order(reader, first, middle, last);
    frames->interleaved = qd_channels_come_last(first, middle, last);
    frames->shape =
        frames->interleaved ? (qd_shape){last, first, middle} : (qd_shape){first, middle, last};
    return is_channel_count(frames->shape.channels) || frames->shape.channels == 4 ||
           qd_reject(err, "samples of %d x %d x %d have neither 1, 3 nor 4 channels", first, middle,
                     last);
}

typedef struct {
    const qd_image_array *frames;
    qd_shape shape;
    uint8_t *stored, *samples;
} block;

static bool fit_frame(void *context, int index, int worker, qd_error *err)
{
    (void)worker;
    const block *b = context;
    qd_shape from = b->frames->shape;
    qd_raster raster = (b->frames->interleaved ? qd_raster_interleaved : qd_raster_planar)(
        b->stored + (size_t)index * qd_shape_size(from), from.width, from.height, from.channels);
    return qd_raster_fit(raster, b->shape, b->samples + (size_t)index * qd_shape_size(b->shape),
                         err);
}

bool qd_image_array_write(const qd_image_array *frames, qd_reader *reader, qd_error *err)
{
    bool rows = frames->shape.height * frames->shape.width == 1;
    block b = {frames, rows ? frames->shape : converted_shape(reader, frames->shape)};
    bool as_stored = qd_shape_equal(b.shape, frames->shape) && (rows || !frames->interleaved);
    size_t most = QD_MIN(qd_images_at_once(frames->shape), qd_images_at_once(b.shape));
    size_t stored_size = qd_shape_size(frames->shape), size = qd_shape_size(b.shape);
    int labels[MOST_AT_ONCE], threads = qd_core_count();
    b.stored = qd_alloc(most, stored_size, err);
    b.samples = qd_alloc(most, size, err);
    bool ok = b.stored && b.samples && qd_dataset_begin(&reader->writer, b.shape, NULL, err);
    for (size_t first = 0; ok && first < frames->count; first += most) {
        size_t count = QD_MIN(most, frames->count - first);
        qd_show_progress("decoding", first, frames->count);
        for (size_t i = 0; ok && i < count; i++) {
            labels[i] = QD_NO_LABEL;
            ok = frames->read(frames->context, first + i, b.stored + i * stored_size, &labels[i],
                              err);
        }
        ok = ok && (as_stored || qd_parallel((int)count, threads, fit_frame, &b, err));
        for (size_t i = 0; ok && i < count; i++)
            ok = qd_dataset_add(&reader->writer, (as_stored ? b.stored : b.samples) + i * size,
                                reader->settings.labels == QD_LABELS_NONE ? QD_NO_LABEL : labels[i],
                                err);
    }
    free(b.stored);
    free(b.samples);
    return ok;
}
