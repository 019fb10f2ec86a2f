#include "master/data/image/raster.h"

#include <math.h>
#include <stb/stb_image_resize.h>
#include <stdlib.h>

qd_raster qd_raster_interleaved(const uint8_t *pixels, int width, int height, int channels)
{
    return (qd_raster){pixels, width, height, channels, channels, (ptrdiff_t)width * channels, 1};
}

qd_raster qd_raster_planar(const uint8_t *pixels, int width, int height, int channels)
{
    return (qd_raster){pixels, width, height, channels, 1, width, (ptrdiff_t)width * height};
}

qd_raster qd_raster_upright(qd_raster stored, int orientation)
{
    if (orientation < 2 || orientation > 8)
        return stored;
    qd_raster shown = stored;
    if (orientation >= 5) {
        shown.width = stored.height;
        shown.height = stored.width;
        shown.x_step = stored.y_step;
        shown.y_step = stored.x_step;
    }
    int flips = (orientation - 1) % 4; /* none, left to right, both, top to bottom */
    if (flips == 1 || flips == 2) {
        shown.origin += (shown.width - 1) * shown.x_step;
        shown.x_step = -shown.x_step;
    }
    if (flips >= 2) {
        shown.origin += (shown.height - 1) * shown.y_step;
        shown.y_step = -shown.y_step;
    }
    return shown;
}

static qd_raster centre_of(qd_raster raster, qd_shape shape)
{
    double proportion = (double)shape.width / shape.height;
    int width = (int)fmax(1, fmin(raster.width, round(raster.height * proportion)));
    int height = (int)fmax(1, fmin(raster.height, round(raster.width / proportion)));
    raster.origin +=
        (raster.width - width) / 2 * raster.x_step + (raster.height - height) / 2 * raster.y_step;
    raster.width = width;
    raster.height = height;
    return raster;
}

/* One channel of the result: red, green or blue, or with -1 the grey of ITU-R BT.601. */
static void extract_plane(qd_raster raster, int channel, uint8_t *plane)
{
    bool colour = raster.channels >= 3, has_alpha = raster.channels % 2 == 0;
    ptrdiff_t step = raster.channel_step;
    for (int y = 0; y < raster.height; y++)
        for (int x = 0; x < raster.width; x++) {
            const uint8_t *pixel = raster.origin + y * raster.y_step + x * raster.x_step;
            int value = pixel[colour && channel > 0 ? channel * step : 0];
            if (colour && channel < 0)
                value =
                    (19595 * value + 38470 * pixel[step] + 7471 * pixel[2 * step] + 32768) >> 16;
            if (has_alpha)
                value = 255 - ((255 - value) * pixel[(raster.channels - 1) * step] + 127) / 255;
            *plane++ = (uint8_t)value;
        }
}

bool qd_raster_fit(qd_raster raster, qd_shape shape, uint8_t *sample, qd_error *err)
{
    raster = centre_of(raster, shape);
    bool resized = raster.width != shape.width || raster.height != shape.height;
    uint8_t *whole = resized ? qd_alloc(raster.width, raster.height, err) : NULL;
    bool ok = !resized || whole;
    for (int channel = 0; ok && channel < shape.channels; channel++) {
        uint8_t *plane = sample + (size_t)channel * shape.height * shape.width;
        extract_plane(raster, shape.channels == 1 ? -1 : channel, resized ? whole : plane);
        /* Catmull-Rom on the stored values is the "bicubic" of Pillow and torchvision. */
        ok = !resized ||
             stbir_resize_uint8_generic(whole, raster.width, raster.height, 0, plane, shape.width,
                                        shape.height, 0, 1, STBIR_ALPHA_CHANNEL_NONE, 0,
                                        STBIR_EDGE_CLAMP, STBIR_FILTER_CATMULLROM,
                                        STBIR_COLORSPACE_LINEAR, NULL) ||
             qd_fail(err, "out of memory");
    }
    free(whole);
    return ok;
}
