/* Images of bytes that come in order from an IDX or CIFAR file, and the axes of any array's. */
#pragma once

#include "master/data/source/reader.h"

/* Fills the next image's bytes, and its label if it has one. */
typedef bool qd_frame_reader(void *context, size_t index, uint8_t *pixels, int *label,
                             qd_error *err);

typedef struct {
    size_t count;
    qd_shape shape;
    bool interleaved; /* the channels come last */
    qd_frame_reader *read;
    void *context;
} qd_image_array;

/* Sets the shape from the three sizes of an image whose 1, 3 or 4 channels come first or last. */
bool qd_image_array_arrange(qd_image_array *frames, qd_reader *reader, int first, int middle,
                            int last, qd_error *err);
/* Converts them as the settings say, in parallel, and adds them to the reader. */
bool qd_image_array_write(const qd_image_array *frames, qd_reader *reader, qd_error *err);

/* For an image with these three sizes. Its channels are 1, 3 or 4 at either end, or else lie beside
 * a square, or else are the shorter end. */
bool qd_channels_come_last(size_t first, size_t middle, size_t last);
/* Warns if that is a guess. */
void qd_note_channel_order(qd_reader *reader, int first, int middle, int last);
/* How many images are converted between two writes. */
int qd_images_at_once(qd_shape shape);
