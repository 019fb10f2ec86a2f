/* A decoded image of any size, and how it becomes a sample. */
#pragma once

#include "common/base/shape.h"
#include "kernels/error.h"

#include <stdint.h>

/* A view of bytes. Steps may be negative. */
typedef struct {
    const uint8_t *origin;
    int width, height;
    int channels; /* grey, grey and alpha, RGB, or RGBA */
    ptrdiff_t x_step, y_step, channel_step;
} qd_raster;

qd_raster qd_raster_interleaved(const uint8_t *pixels, int width, int height, int channels);
qd_raster qd_raster_planar(const uint8_t *pixels, int width, int height, int channels);

/* As a viewer shows it, given an EXIF or TIFF orientation. Values outside 2 to 8 change nothing. */
qd_raster qd_raster_upright(qd_raster stored, int orientation);

/* Lays it over white, converts it to 1 or 3 channels, crops its centre to the shape's proportions,
 * and resizes that with antialiasing into sample[channels, height, width]. */
bool qd_raster_fit(qd_raster raster, qd_shape shape, uint8_t *sample, qd_error *err);
