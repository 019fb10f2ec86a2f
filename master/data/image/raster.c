#include "master/data/image/raster.h"

#include <math.h>
#include <stb/stb_image_resize.h>
#include <stdlib.h>

static qd_raster of_bytes(const uint8_t *pixels, int width, int height, int channels)
{
    return (qd_raster){
        pixels, width, height, channels, .type = {'u', 1}, .alpha = channels == 2 || channels == 4};
}

qd_raster qd_raster_interleaved(const uint8_t *pixels, int width, int height, int channels)
{
    qd_raster raster = of_bytes(pixels, width, height, channels);
    raster.x_step = channels;
    raster.y_step = (ptrdiff_t)width * channels;
    raster.channel_step = 1;
    return raster;
}

qd_raster qd_raster_planar(const uint8_t *pixels, int width, int height, int channels)
{
    qd_raster raster = of_bytes(pixels, width, height, channels);
    raster.x_step = 1;
    raster.y_step = width;
    raster.channel_step = (ptrdiff_t)width * height;
    return raster;
}

qd_raster qd_raster_of_type(qd_raster bytes, qd_number_type type)
{
    bytes.type = type;
    bytes.x_step *= type.size;
    bytes.y_step *= type.size;
    bytes.channel_step *= type.size;
    return bytes;
}

double qd_opaque_value(qd_number_type type)
{
    if (type.kind == 'f')
        return 1;
    return type.kind == 'u' && type.size == 2 ? UINT16_MAX : UINT8_MAX;
}

uint8_t *qd_raster_to_bytes(qd_raster *raster, double black, double white, qd_error *err)
{
    double scale = white > black ? UINT8_MAX / (white - black) : 0;
    uint8_t *bytes = qd_alloc((size_t)raster->width * raster->height, raster->channels, err);
    if (!bytes)
        return NULL;
    uint8_t *next = bytes;
    for (int y = 0; y < raster->height; y++)
        for (int x = 0; x < raster->width; x++)
            for (int channel = 0; channel < raster->channels; channel++) {
                double value = (qd_raster_value(raster, x, y, channel) - black) * scale;
                *next++ = (uint8_t)lrint(fmin(fmax(value, 0), UINT8_MAX));
            }
    bool alpha = raster->alpha;
    *raster = qd_raster_interleaved(bytes, raster->width, raster->height, raster->channels);
    raster->alpha = alpha;
    return bytes;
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
    bool colour = raster.channels >= 3;
    ptrdiff_t step = raster.channel_step;
    for (int y = 0; y < raster.height; y++)
        for (int x = 0; x < raster.width; x++) {
            const uint8_t *pixel = raster.origin + y * raster.y_step + x * raster.x_step;
            int value = pixel[colour && channel > 0 ? channel * step : 0];
            if (colour && channel < 0)
                value =
                    (19595 * value + 38470 * pixel[step] + 7471 * pixel[2 * step] + 32768) >> 16;
            if (raster.alpha)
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

static double opacity_at(const qd_raster *raster, int x, int y)
{
    if (!raster->alpha)
        return 1;
    double alpha = qd_raster_value(raster, x, y, raster->channels - 1);
    return QD_MIN(QD_MAX(alpha / qd_opaque_value(raster->type), 0), 1);
}

/* For one of a sample's `colours` channels. */
static double colour_at(const qd_raster *raster, int x, int y, int channel, int colours)
{
    if (colours == 1 && raster->channels >= 3)
        return 0.299 * qd_raster_value(raster, x, y, 0) + 0.587 * qd_raster_value(raster, x, y, 1) +
               0.114 * qd_raster_value(raster, x, y, 2);
    return qd_raster_value(raster, x, y, colours == 3 && raster->channels < 3 ? 0 : channel);
}

/* A transparent pixel's colour must not bleed into its neighbours, yet stays where all are so. */
static const double LEAST_WEIGHT = 1e-3;

/* From 0 to 1. Channel `colours` is the weight that each of the others has been multiplied by. */
static void extract_floats(const qd_raster *raster, int channel, int colours, bool alpha,
                           double low, double high, float *plane)
{
    double scale = high > low ? 1 / (high - low) : 0;
    for (int y = 0; y < raster->height; y++)
        for (int x = 0; x < raster->width; x++) {
            double opacity = opacity_at(raster, x, y);
            double value =
                channel < colours ? (colour_at(raster, x, y, channel, colours) - low) * scale : 1;
            value = QD_MIN(QD_MAX(value, 0), 1);
            *plane++ =
                (float)(alpha ? value * (opacity + LEAST_WEIGHT) : 1 - (1 - value) * opacity);
        }
}

bool qd_raster_fit_floats(qd_raster raster, qd_shape shape, bool alpha, const double *low,
                          const double *high, float *sample, qd_error *err)
{
    raster = centre_of(raster, shape);
    bool resized = raster.width != shape.width || raster.height != shape.height;
    float *whole = resized ? qd_alloc(raster.width, raster.height * sizeof *whole, err) : NULL;
    int colours = shape.channels - alpha, size = shape.height * shape.width;
    bool ok = !resized || whole;
    for (int channel = 0; ok && channel < shape.channels; channel++) {
        float *plane = sample + (size_t)channel * size;
        extract_floats(&raster, channel, colours, alpha, low[channel], high[channel],
                       resized ? whole : plane);
        ok = !resized ||
             stbir_resize_float_generic(whole, raster.width, raster.height, 0, plane, shape.width,
                                        shape.height, 0, 1, STBIR_ALPHA_CHANNEL_NONE, 0,
                                        STBIR_EDGE_CLAMP, STBIR_FILTER_CATMULLROM,
                                        STBIR_COLORSPACE_LINEAR, NULL) ||
             qd_fail(err, "out of memory");
    }
    free(whole);
    for (int i = 0; ok && i < shape.channels * size; i++) {
        double value = sample[i];
        if (alpha)
            value = i < colours * size ? value / sample[colours * size + i % size]
                                       : value - LEAST_WEIGHT;
        sample[i] = (float)(2 * fmin(fmax(value, 0), 1) - 1);
    }
    return ok;
}
