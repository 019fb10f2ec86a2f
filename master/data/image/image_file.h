/* Decoding PNG, JPEG, TIFF, WebP, BMP, GIF, PNM and NPY files, which are told apart by their
 * contents. A damaged or unsupported file is bad input, and the error does not name it. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/file.h"
#include "master/data/image/raster.h"

#define QD_IMAGE_FORMATS "PNG, JPEG, TIFF, WebP, BMP, GIF, PNM or NPY"

typedef enum {
    QD_STORED_GREY,
    QD_STORED_RGB,
    QD_STORED_PALETTE,
    QD_STORED_CMYK,
    QD_STORED_WITH_ALPHA,
    QD_STORED_MULTICHANNEL,
    QD_STORED_16_BIT,
    QD_STORED_WIDE_INTEGERS,
    QD_STORED_FLOATS,
    QD_STORAGE_COUNT
} qd_storage;

typedef struct {
    int width, height;  /* upright, at full size */
    bool colour;        /* as it is stored */
    qd_storage storage; /* the last that applies */
    bool lossy, animated, array;
} qd_image_traits;

typedef struct {
    qd_image_traits traits;
    qd_raster raster; /* upright; it may be a view of the file's contents */
    uint8_t *pixels;  /* for free(), whether or not decoding succeeds */
} qd_image;

typedef struct {
    int side;   /* the largest that it will be resized to: a much larger JPEG comes out reduced */
    bool basic; /* only what dataloader.formats: basic reads */
    bool bytes; /* PNG and TIFF turn 65535 into 255 */
    bool white; /* transparency will not be kept */
    bool array_alpha; /* an array's second or fourth channel is alpha, if it is the last */
    bool batch;       /* an array's first axis counts pictures, whatever its shape suggests */
} qd_image_options;

/* Not for PNM and NPY, which a table or a whole data set may start as. */
bool qd_is_image_start(const void *bytes, size_t size);

/* Appends a uint64_t for each picture in the file: a TIFF's pages without its thumbnails, an
 * array's slices, or else one. The first is 0, even in a damaged file, so that decoding it names
 * the fault. */
void qd_image_list_pages(qd_mapping file, qd_image_options options, qd_bytes *pages);
/* Of an animation, the first frame. */
bool qd_image_decode(qd_image *image, qd_mapping file, uint64_t page, qd_image_options options,
                     qd_error *err);
