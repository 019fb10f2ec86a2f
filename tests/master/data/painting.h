/* Writers of made-up pictures, and checks of the samples that they give. */
#pragma once

#include "tests/master/data/loading.h"

#include <png.h>
#include <tiffio.h>

#include <jpeglib.h>

typedef enum { GREY = 1, GREY_ALPHA, RGB, RGBA, CMYK, PALETTE } colours;

/* The 8-bit value of red, green, blue or alpha. */
typedef int painter(int x, int y, int channel);

typedef struct {
    int width, height;
    painter *paint;
    colours colours;
    bool sixteen_bits;
    int orientation;
} picture;

static inline int slope(int x, int y, int channel)
{
    return channel == 3 ? 255 : 20 + 5 * x + 2 * y + 40 * channel;
}

static inline int grey_slope(int x, int y, int channel)
{
    return slope(x, y, channel == 3 ? 3 : 0);
}

static inline int samples_of(picture p)
{
    return p.colours == PALETTE ? 1 : QD_MIN((int)p.colours, 4);
}

/* A 16-bit value has two equal bytes, so their order does not matter. */
static inline uint8_t *row_of(picture p, int y)
{
    static uint8_t row[1 << 14];
    uint8_t *next = row;
    for (int x = 0; x < p.width; x++)
        for (int c = 0; c < samples_of(p); c++) {
            int value = p.paint(x, y, p.colours == GREY_ALPHA && c ? 3 : c);
            for (int byte = 0; byte <= p.sixteen_bits; byte++)
                *next++ = (uint8_t)(p.colours == CMYK ? 255 - value : value);
        }
    return row;
}

#define EXIF(orientation)                                                                          \
    {                                                                                              \
        'E', 'x', 'i', 'f', 0, 0, 'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, \
            orientation, 0, 0, 0, 0, 0, 0                                                          \
    }

static inline void write_png(FILE *file, picture p)
{
    static const int types[] = {[GREY] = PNG_COLOR_TYPE_GRAY,
                                [GREY_ALPHA] = PNG_COLOR_TYPE_GA,
                                [RGB] = PNG_COLOR_TYPE_RGB,
                                [RGBA] = PNG_COLOR_TYPE_RGBA,
                                [PALETTE] = PNG_COLOR_TYPE_PALETTE};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, p.width, p.height, p.sixteen_bits ? 16 : 8, types[p.colours],
                 p.colours == RGBA, 0, 0);
    png_set_gAMA(png, info, 1.0); /* which must change nothing */
    png_color palette[256];
    for (int i = 0; i < 256; i++)
        palette[i] = (png_color){i, i + 40, i + 80};
    if (p.colours == PALETTE)
        png_set_PLTE(png, info, palette, 256);
    uint8_t exif[] = EXIF(p.orientation);
    if (p.orientation)
        png_set_eXIf_1(png, info, sizeof exif - 6, exif + 6);
    png_write_info(png, info);
    for (int pass = png_set_interlace_handling(png); pass; pass--)
        for (int y = 0; y < p.height; y++)
            png_write_row(png, row_of(p, y));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
}

static inline void write_jpeg(FILE *file, picture p)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct codec = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&codec);
    jpeg_stdio_dest(&codec, file);
    codec.image_width = p.width;
    codec.image_height = p.height;
    codec.input_components = samples_of(p);
    codec.in_color_space =
        p.colours == CMYK ? JCS_CMYK : (p.colours == RGB ? JCS_RGB : JCS_GRAYSCALE);
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, 100, TRUE);
    jpeg_start_compress(&codec, TRUE);
    const uint8_t exif[] = EXIF(p.orientation);
    if (p.orientation)
        jpeg_write_marker(&codec, JPEG_APP0 + 1, exif, sizeof exif);
    p.colours = p.colours == CMYK ? RGBA : p.colours; /* Adobe's inverted inks */
    for (int y = 0; y < p.height; y++)
        jpeg_write_scanlines(&codec, &(JSAMPROW){row_of(p, y)}, 1);
    jpeg_finish_compress(&codec);
    jpeg_destroy_compress(&codec);
}

/* As a further page. */
static inline void append_tiff(const char *path, picture p)
{
    TIFF *file = TIFFOpen(path, "a");
    TIFFSetField(file, TIFFTAG_IMAGEWIDTH, p.width);
    TIFFSetField(file, TIFFTAG_IMAGELENGTH, p.height);
    TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, samples_of(p));
    TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, p.sixteen_bits ? 16 : 8);
    TIFFSetField(file, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(file, TIFFTAG_ORIENTATION, QD_MAX(p.orientation, 1));
    TIFFSetField(file, TIFFTAG_PHOTOMETRIC,
                 p.colours == CMYK ? PHOTOMETRIC_SEPARATED
                                   : (p.colours < RGB ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB));
    if (p.colours == RGBA || p.colours == GREY_ALPHA)
        TIFFSetField(file, TIFFTAG_EXTRASAMPLES, 1, &(uint16_t){EXTRASAMPLE_UNASSALPHA});
    for (int y = 0; y < p.height; y++)
        TIFFWriteScanline(file, row_of(p, y), y, 0);
    TIFFClose(file);
}

/* In the format that the name says. */
static inline const char *write_image(const char *name, picture p)
{
    const char *path = scratch_file(name, "");
    if (strcasestr(name, ".tif")) {
        unlink(path);
        append_tiff(path, p);
        return path;
    }
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    (strcasestr(name, ".png") ? write_png : write_jpeg)(file, p);
    fclose(file);
    return path;
}

static inline void assert_sample(size_t sample, painter *paint, int tolerance)
{
    size_t at = sample * data.samples.size;
    for (int c = 0; c < data.shape.channels; c++)
        for (int y = 0; y < data.shape.height; y++)
            for (int x = 0; x < data.shape.width; x++, at++)
                check(abs(byte_at(at) - paint(x, y, c)) <= tolerance,
                      "sample %zu has %d, not %d, at (%d, %d) of channel %d", sample, byte_at(at),
                      paint(x, y, c), x, y, c);
}

/* Of pictures, in their own units. */
static inline double pixel(size_t sample, int channel, int x, int y)
{
    static float values[1 << 16];
    assert_in_range(data.samples.size, 1, QD_COUNT(values));
    qd_dataset_sample(&data, sample, values);
    return qd_pixel_decode(&scaling, channel,
                           values[(channel * data.shape.height + y) * data.shape.width + x]);
}
