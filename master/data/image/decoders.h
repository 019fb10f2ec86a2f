/* What image_file.c shares with the decoder of each format. */
#pragma once

#include "master/data/image/image_file.h"

#include <setjmp.h>

#define QD_EXIF_START "Exif\0"

enum { QD_MAX_IMAGE_PIXELS = 1 << 27, QD_MAX_IMAGE_BYTES = 1 << 30, QD_MAX_IMAGE_CHANNELS = 1024 };

/* It is the caller's, because longjmp leaves changed locals of a decoding function undefined. */
typedef struct {
    qd_image *image;
    qd_mapping file;
    uint64_t page;
    qd_image_options options;
    size_t position;
    int orientation;
    jmp_buf escape;
    qd_error *err;
} qd_decoding;

/* Against the limits, with `size` bytes for a value. */
bool qd_decoding_check_size(qd_decoding *d, double width, double height, double channels, int size);
/* Checks that, and gives the image its pixels and an interleaved raster of them. */
bool qd_decoding_allocate(qd_decoding *d, uint32_t width, uint32_t height, int channels,
                          qd_number_type type);
/* Sets the size, colour and storage from the raster, for formats that store just that. */
void qd_decoding_describe_raster(qd_decoding *d);
/* From EXIF data, with or without its leading mark. */
void qd_decoding_read_orientation(qd_decoding *d, const uint8_t *exif, size_t size);

bool qd_decode_png(qd_decoding *d);
bool qd_decode_jpeg(qd_decoding *d);
bool qd_decode_tiff(qd_decoding *d);
bool qd_decode_webp(qd_decoding *d);
/* BMP, GIF and PNM. */
bool qd_decode_with_stb(qd_decoding *d);
bool qd_decode_npy(qd_decoding *d);

/* These append the pages after the first. */
void qd_list_tiff_pages(qd_mapping file, qd_bytes *pages);
void qd_list_npy_pages(qd_mapping file, bool batch, qd_bytes *pages);
