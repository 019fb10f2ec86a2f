#include "master/export/image.h"

#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>
#include <png.h>

/* Grey gaps set off samples with black backgrounds and with white ones, and so do the checks. */
enum { GAP_PIXELS = 2, GAP_SHADE = 96, CHECK_PIXELS = 4, DARK_CHECK = 120, LIGHT_CHECK = 152 };
enum { MOST_GREY_PANELS = 7, JPEG_QUALITY = 95, MAX_SIDE = 1000000 };

/* NaN is black. */
uint8_t qd_picture_byte(float value)
{
    return (uint8_t)lrintf((fminf(fmaxf(value, -1), 1) + 1) * 127.5F);
}

/* `colours` is 1 or 3 planes, and with `alpha` one of opacity follows them. */
static void draw_panel(qd_canvas *sheet, size_t top, size_t left, const float *planes, int colours,
                       bool alpha, qd_shape shape)
{
    const float *opacity = planes + colours * shape.height * shape.width;
    for (size_t channel = 0; channel < sheet->channels; channel++) {
        const float *plane = planes + channel % colours * shape.height * shape.width;
        for (int y = 0, at = 0; y < shape.height; y++) {
            uint8_t *row = sheet->bytes + ((top + y) * sheet->width + left) * sheet->channels;
            for (int x = 0; x < shape.width; x++, at++) {
                int cover = alpha ? qd_picture_byte(opacity[at]) : 255;
                int check = (x / CHECK_PIXELS + y / CHECK_PIXELS) % 2 ? LIGHT_CHECK : DARK_CHECK;
                row[x * sheet->channels + channel] =
                    (uint8_t)((qd_picture_byte(plane[at]) * cover + check * (255 - cover) + 127) /
                              255);
            }
        }
    }
}

/* With no `columns`, it is near square. */
static bool draw_sheet(qd_canvas *sheet, const float *samples, int count, size_t columns,
                       qd_shape shape, bool alpha, qd_error *err)
{
    if (count < 1 || !qd_shape_valid(shape))
        return qd_reject(err, "%d samples of %d x %d x %d make no picture", count, shape.channels,
                         shape.height, shape.width);
    size_t colours = shape.channels < 3 ? 1 : 3, others = shape.channels - colours;
    size_t greys = alpha ? 0 : QD_MIN(others, MOST_GREY_PANELS);
    size_t plane = (size_t)shape.height * shape.width, wide = (1 + greys) * shape.width;
    columns = columns ? columns : (size_t)ceil(sqrt(count / (1.0 + (double)greys)));
    size_t rows = (count + columns - 1) / columns;
    size_t gap = count > 1 ? GAP_PIXELS : 0, down = shape.height + gap, across = wide + gap;
    *sheet = (qd_canvas){NULL, rows * down + gap, columns * across + gap, colours};
    if (sheet->height > MAX_SIDE || sheet->width > MAX_SIDE)
        return qd_reject(err, "%zu x %zu pixels are too many", sheet->width, sheet->height);
    sheet->bytes = qd_alloc(sheet->height * sheet->width, sheet->channels, err);
    if (!sheet->bytes)
        return false;
    memset(sheet->bytes, GAP_SHADE, sheet->height * sheet->width * sheet->channels);
    for (size_t i = 0; i < (size_t)count; i++, samples += qd_shape_size(shape)) {
        size_t top = gap + i / columns * down, left = gap + i % columns * across;
        draw_panel(sheet, top, left, samples, (int)colours, alpha && others, shape);
        for (size_t panel = 1; panel <= greys; panel++)
            draw_panel(sheet, top, left + panel * shape.width,
                       samples + (colours - 1 + panel * others / greys) * plane, 1, false, shape);
    }
    return true;
}

static void escape_from_libpng(png_structp png, const char *message)
{
    qd_error_set(png_get_error_ptr(png), QD_FAILED, "%s", message);
    png_longjmp(png, 1);
}

/* Not libpng's simplified calls, which take 16 bits for linear light that alpha has multiplied. */
static bool run_libpng(png_structp png, png_infop info, const qd_canvas *sheet, FILE *stream)
{
    static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGBA};
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_init_io(png, stream);
    png_set_IHDR(png, info, sheet->width, sheet->height, sheet->sixteen_bits ? 16 : 8,
                 types[sheet->channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    if (!sheet->sixteen_bits)
        png_set_sRGB(png, info, PNG_sRGB_INTENT_PERCEPTUAL);
    if (sheet->flat_colours) {
        png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
        png_set_compression_level(png, 2);
    }
    png_write_info(png, info);
    for (size_t y = 0; y < sheet->height; y++)
        png_write_row(png, sheet->bytes + y * png_get_rowbytes(png, info));
    png_write_end(png, NULL);
    return true;
}

static bool encode_png(const qd_canvas *sheet, FILE *stream, qd_error *err)
{
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, err, escape_from_libpng, NULL);
    png_infop info = png_create_info_struct(png);
    bool ok = info ? run_libpng(png, info, sheet, stream) : qd_fail(err, "out of memory");
    png_destroy_write_struct(&png, &info);
    return ok;
}

typedef struct {
    struct jpeg_compress_struct codec;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
} jpeg_writer;

/* libjpeg's own handler would exit. */
static void escape_from_libjpeg(j_common_ptr codec)
{
    longjmp(((jpeg_writer *)codec->client_data)->escape, 1);
}

/* The writer is the caller's, because longjmp leaves changed locals of this function undefined. */
static bool run_libjpeg(jpeg_writer *writer, const qd_canvas *sheet, FILE *stream)
{
    struct jpeg_compress_struct *codec = &writer->codec;
    if (setjmp(writer->escape))
        return false;
    jpeg_create_compress(codec);
    jpeg_stdio_dest(codec, stream);
    codec->image_width = sheet->width;
    codec->image_height = sheet->height;
    codec->input_components = (int)sheet->channels;
    codec->in_color_space = sheet->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, JPEG_QUALITY, TRUE);
    /* Samples are small, and halving their colour resolution would show. */
    codec->comp_info[0].h_samp_factor = codec->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(codec, TRUE);
    while (codec->next_scanline < codec->image_height) {
        JSAMPROW row = sheet->bytes + codec->next_scanline * sheet->width * sheet->channels;
        jpeg_write_scanlines(codec, &row, 1);
    }
    jpeg_finish_compress(codec);
    return true;
}

static bool encode_jpeg(const qd_canvas *sheet, FILE *stream, qd_error *err)
{
    jpeg_writer writer = {0};
    writer.codec.err = jpeg_std_error(&writer.errors);
    writer.codec.client_data = &writer;
    writer.errors.error_exit = escape_from_libjpeg;
    bool ok = run_libjpeg(&writer, sheet, stream);
    if (!ok) {
        char message[JMSG_LENGTH_MAX];
        writer.errors.format_message((j_common_ptr)&writer.codec, message);
        qd_error_set(err, QD_FAILED, "%s", message);
    }
    jpeg_destroy_compress(&writer.codec);
    return ok;
}

bool qd_canvas_save(const qd_canvas *sheet, const char *path, qd_image_format format, qd_error *err)
{
    qd_atomic_file draft;
    if (!qd_atomic_file_open(&draft, path, err))
        return false;
    bool encoded = (format == QD_IMAGE_JPG ? encode_jpeg : encode_png)(sheet, draft.stream, err);
    /* After a failed write the commit fails too, and gives the system's reason. */
    if (encoded || ferror(draft.stream))
        return qd_atomic_file_commit(&draft, err);
    qd_atomic_file_discard(&draft);
    return qd_wrap(err, "cannot write %s", path);
}

bool qd_picture_write(const char *path, qd_image_format format, const float *samples, int count,
                      qd_shape shape, bool alpha, qd_error *err)
{
    return qd_picture_write_rows(path, format, samples, count, 0, shape, alpha, err);
}

bool qd_picture_write_rows(const char *path, qd_image_format format, const float *samples,
                           int count, int columns, qd_shape shape, bool alpha, qd_error *err)
{
    qd_canvas sheet = {0};
    if (!draw_sheet(&sheet, samples, count, columns, shape, alpha, err))
        return qd_wrap(err, "cannot write %s", path);
    bool ok = qd_canvas_save(&sheet, path, format, err);
    free(sheet.bytes);
    return ok;
}

bool qd_picture_encode(qd_bytes *png, const float *samples, int count, qd_shape shape, bool alpha,
                       qd_error *err)
{
    qd_canvas sheet = {0};
    if (!draw_sheet(&sheet, samples, count, 0, shape, alpha, err))
        return false;
    char *encoded = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&encoded, &size);
    bool ok = stream ? encode_png(&sheet, stream, err) : qd_fail(err, "out of memory");
    if (stream && fclose(stream) != 0)
        ok = qd_fail(err, "out of memory");
    if (ok)
        qd_bytes_append(png, encoded, size);
    free(encoded);
    free(sheet.bytes);
    return ok && qd_bytes_check(png, err);
}

bool qd_picture_fits(qd_image_format format, qd_shape shape, const qd_scaling *scaling)
{
    int colours = shape.channels - scaling->alpha;
    if (!qd_data_kind_has_pixels(scaling->kind) || (colours != 1 && colours != 3))
        return false;
    return format == QD_IMAGE_JPG
               ? scaling->dtype == QD_PIXEL_UINT8 && !scaling->alpha
               : scaling->dtype == QD_PIXEL_UINT8 || scaling->dtype == QD_PIXEL_UINT16;
}

bool qd_picture_save(const char *path, qd_image_format format, const float *sample, qd_shape shape,
                     const qd_scaling *scaling, qd_error *err)
{
    if (!qd_picture_fits(format, shape, scaling))
        return qd_reject(err, "cannot write %s: %s does not hold %d channel%s of %s%s", path,
                         format == QD_IMAGE_JPG ? "JPEG" : "PNG", shape.channels,
                         shape.channels == 1 ? "" : "s", qd_pixel_type_names[scaling->dtype],
                         scaling->alpha ? " with alpha" : "");
    int size = qd_pixel_types[scaling->dtype].size, plane = shape.height * shape.width;
    qd_canvas canvas = {qd_alloc(qd_shape_size(shape), size, err), shape.height, shape.width,
                        shape.channels, size == 2};
    uint8_t *next = canvas.bytes;
    for (int at = 0; next && at < plane; at++)
        for (int channel = 0; channel < shape.channels; channel++) {
            int value = (int)qd_pixel_decode(scaling, channel, sample[channel * plane + at]);
            if (canvas.sixteen_bits)
                *next++ = (uint8_t)(value >> 8);
            *next++ = (uint8_t)value;
        }
    bool ok = canvas.bytes && qd_canvas_save(&canvas, path, format, err);
    free(canvas.bytes);
    return ok;
}

const char *qd_picture_extension(qd_image_format format)
{
    return format == QD_IMAGE_JPG ? "jpg" : "png";
}
