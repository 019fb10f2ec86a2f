/* A decoded image of any size, and how it becomes a sample. */
#pragma once

#include "common/base/shape.h"
#include "kernels/error.h"
#include "master/data/source/number.h"

/* A view of values. Steps are in bytes, and may be negative. */
typedef struct {
    const uint8_t *origin;
    int width, height, channels;
    ptrdiff_t x_step, y_step, channel_step;
    qd_number_type type;
    bool alpha; /* the last of 2 or 4 channels is opacity */
} qd_raster;

/* Of bytes, where a second or a fourth channel that is the last is alpha. */
qd_raster qd_raster_interleaved(const uint8_t *pixels, int width, int height, int channels);
qd_raster qd_raster_planar(const uint8_t *pixels, int width, int height, int channels);
/* The same layout with other values in place of the bytes. */
qd_raster qd_raster_of_type(qd_raster bytes, qd_number_type type);

static inline double qd_raster_value(const qd_raster *raster, int x, int y, int channel)
{
    const uint8_t *at =
        raster->origin + y * raster->y_step + x * raster->x_step + channel * raster->channel_step;
    return qd_number_is_byte(raster->type) ? *at : qd_number_read(raster->type, at);
}

/* The alpha of an opaque pixel. */
double qd_opaque_value(qd_number_type type);

/* As a viewer shows it, given an EXIF or TIFF orientation. Values outside 2 to 8 change nothing. */
qd_raster qd_raster_upright(qd_raster stored, int orientation);

/* Turns it into a view of bytes, from 0 for `black` to 255 for `white`, and returns them for
 * free(). */
uint8_t *qd_raster_to_bytes(qd_raster *raster, double black, double white, qd_error *err);

/* Lays bytes over white, converts them to 1 or 3 channels, crops their centre to the shape's
 * proportions, and resizes that with antialiasing into sample[channels, height, width]. */
bool qd_raster_fit(qd_raster raster, qd_shape shape, uint8_t *sample, qd_error *err);
/* The same for any values, which become -1 to 1 from each of the sample's channels' low to its
 * high. With `alpha`, its last channel is opacity. Unless it is grey or RGB, the raster has its
 * channels. */
bool qd_raster_fit_floats(qd_raster raster, qd_shape shape, bool alpha, const double *low,
                          const double *high, float *sample, qd_error *err);
