/* Images of one size that come in order from an array. */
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
} qd_frames;

/* Sets the shape from the three sizes of an image whose 1, 3 or 4 channels come first or last. */
bool qd_frames_arrange(qd_frames *frames, qd_intake *intake, int first, int middle, int last,
                       qd_error *err);
/* Converts them as the settings say, in parallel, and adds them to the intake. */
bool qd_frames_write(const qd_frames *frames, qd_intake *intake, qd_error *err);

/* What images become, if left alone they would have the shape `natural`. */
qd_shape qd_image_shape(const qd_intake *intake, qd_shape natural);
/* How many images are converted between two writes. */
int qd_images_at_once(qd_shape shape);
