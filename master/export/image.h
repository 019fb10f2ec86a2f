/* Samples as PNG or JPEG files. */
#pragma once

#include "common/base/shape.h"
#include "common/config/config.h"

typedef struct {
    uint8_t *bytes; /* [height, width, channels] */
    size_t height, width, channels;
} qd_canvas;

bool qd_canvas_save(const qd_canvas *sheet, const char *path, qd_image_format format,
                    qd_error *err);

/* Writes samples[count, channels, height, width], with values from -1 to 1 and 1 or 3 channels,
 * as one picture: a single sample as it is, several as a near-square sheet with gaps. */
bool qd_picture_write(const char *path, qd_image_format format, const float *samples, int count,
                      qd_shape shape, qd_error *err);

/* Appends the same picture as a PNG. */
bool qd_picture_encode(qd_bytes *png, const float *samples, int count, qd_shape shape,
                       qd_error *err);

/* "png" or "jpg". */
const char *qd_picture_extension(qd_image_format format);

/* The byte that a value stands for, clamped; 0 for NaN. */
uint8_t qd_picture_byte(float value);
