#pragma once

#include <stdbool.h>

/* The shape of one sample: an image, or with height and width 1 a flat row of `channels` values.
 * A sequence has one channel, `height` steps, and `width` values at each step. */
typedef struct {
    int channels, height, width;
    bool sequence;
} qd_shape;

/* The most values in one sample, at any layer. */
enum { QD_MAX_SAMPLE_SIZE = 1 << 22 };

static inline int qd_shape_size(qd_shape shape)
{
    return shape.channels * shape.height * shape.width;
}

static inline bool qd_shape_valid(qd_shape shape)
{
    return shape.channels > 0 && shape.height > 0 && shape.width > 0 &&
           (double)shape.channels * shape.height * shape.width <= QD_MAX_SAMPLE_SIZE;
}

static inline bool qd_shape_equal(qd_shape a, qd_shape b)
{
    return a.channels == b.channels && a.height == b.height && a.width == b.width &&
           a.sequence == b.sequence;
}
