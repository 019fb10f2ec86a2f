/* Samples as PNG or JPEG files. */
#pragma once

#include "common/base/shape.h"
#include "common/config/config.h"
#include "common/formats/scaling.h"

typedef struct {
    uint8_t *bytes; /* [height, width, channels] */
    size_t height, width, channels;
    bool sixteen_bits; /* two bytes for a value, the high one first; only for PNG */
    bool flat_colours; /* a chart, which PNG's filters would only slow down */
} qd_canvas;

bool qd_canvas_save(const qd_canvas *sheet, const char *path, qd_image_format format,
                    qd_error *err);

/* Shows samples[count, channels, height, width], with values from -1 to 1, in one picture of 8
 * bits: a single sample without a border, several as a near-square sheet with gaps. With `alpha`
 * they lie over a checkerboard. Otherwise the first of three or more channels are red, green and
 * blue, and other channels stand beside them in grey; of many, seven are picked at even steps. */
bool qd_picture_write(const char *path, qd_image_format format, const float *samples, int count,
                      qd_shape shape, bool alpha, qd_error *err);
/* The same, with that many samples in each row. */
bool qd_picture_write_rows(const char *path, qd_image_format format, const float *samples,
                           int count, int columns, qd_shape shape, bool alpha, qd_error *err);

/* Appends the same picture as a PNG. */
bool qd_picture_encode(qd_bytes *png, const float *samples, int count, qd_shape shape, bool alpha,
                       qd_error *err);

/* Whether a file of the format holds such a sample's channels and values. PNG takes uint8 and
 * uint16, grey or RGB, with or without alpha. JPEG takes uint8, grey or RGB. */
bool qd_picture_fits(qd_image_format format, qd_shape shape, const qd_scaling *scaling);
/* Writes one sample in the data's own units and precision. One that does not fit is bad input. */
bool qd_picture_save(const char *path, qd_image_format format, const float *sample, qd_shape shape,
                     const qd_scaling *scaling, qd_error *err);

/* "png" or "jpg". */
const char *qd_picture_extension(qd_image_format format);

/* The byte that a value stands for, clamped; 0 for NaN. */
uint8_t qd_picture_byte(float value);
