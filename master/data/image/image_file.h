/* Decoding PNG, JPEG and TIFF files, which are told apart by their contents. */
#pragma once

#include "master/data/image/raster.h"

typedef enum {
    QD_STORED_GREY,
    QD_STORED_RGB,
    QD_STORED_PALETTE,
    QD_STORED_CMYK,
    QD_STORED_WITH_ALPHA,
    QD_STORED_16_BIT,
    QD_STORAGE_COUNT
} qd_storage;

typedef struct {
    int width, height; /* upright, at full size */
    bool colour;
    qd_storage storage; /* the last that applies */
} qd_image_traits;

typedef struct {
    qd_image_traits traits;
    qd_raster raster; /* upright */
    uint8_t *pixels;  /* for free(), whether or not decoding succeeds */
} qd_image;

bool qd_is_image_start(const void *bytes, size_t size);

/* `side` is the largest that the image will be resized to: a much larger JPEG comes out reduced.
 * A damaged or unsupported file is bad input, and the error does not name it. */
bool qd_image_decode(qd_image *image, const char *path, int side, qd_error *err);
