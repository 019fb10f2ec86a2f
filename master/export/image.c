#include "master/export/image.h"

#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>
#include <png.h>

/* Grey gaps set off samples with black backgrounds and with white ones. */
enum { GAP_PIXELS = 2, GAP_SHADE = 96, JPEG_QUALITY = 95, MAX_SIDE = 1000000 };

/* NaN is black. */
uint8_t qd_picture_byte(float value)
{
    return (uint8_t)lrintf((fminf(fmaxf(value, -1), 1) + 1) * 127.5F);
}

static void draw_sample(qd_canvas *sheet, size_t top, size_t left, const float *sample,
                        qd_shape shape)
{
    for (int channel = 0; channel < shape.channels; channel++)
        for (int y = 0; y < shape.height; y++) {
            uint8_t *row = sheet->bytes + ((top + y) * sheet->width + left) * sheet->channels;
            for (int x = 0; x < shape.width; x++)
                row[x * shape.channels + channel] = qd_picture_byte(*sample++);
        }
}

static bool draw_sheet(qd_canvas *sheet, const float *samples, int count, qd_shape shape,
                       qd_error *err)
{
    if (count < 1 || !qd_shape_valid(shape) || (shape.channels != 1 && shape.channels != 3))
        return qd_reject(err,
                         "%d samples of %d x %d x %d make no picture; it needs 1 or 3 channels",
                         count, shape.channels, shape.height, shape.width);
    size_t columns = (size_t)ceil(sqrt(count)), rows = (count + columns - 1) / columns;
    size_t gap = count > 1 ? GAP_PIXELS : 0, down = shape.height + gap, across = shape.width + gap;
    *sheet = (qd_canvas){NULL, rows * down + gap, columns * across + gap, shape.channels};
    if (sheet->height > MAX_SIDE || sheet->width > MAX_SIDE)
        return qd_reject(err, "%zu x %zu pixels are too many", sheet->width, sheet->height);
    sheet->bytes = qd_alloc(sheet->height * sheet->width, sheet->channels, err);
    if (!sheet->bytes)
        return false;
    memset(sheet->bytes, GAP_SHADE, sheet->height * sheet->width * sheet->channels);
    for (size_t i = 0; i < (size_t)count; i++)
        draw_sample(sheet, gap + i / columns * down, gap + i % columns * across,
                    samples + i * qd_shape_size(shape), shape);
    return true;
}

static bool encode_png(const qd_canvas *sheet, FILE *stream, qd_error *err)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = sheet->width,
                       .height = sheet->height,
                       .format = sheet->channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
    return png_image_write_to_stdio(&image, stream, 0, sheet->bytes, 0, NULL) ||
           qd_fail(err, "%s", image.message);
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
                      qd_shape shape, qd_error *err)
{
    qd_canvas sheet = {0};
    if (!draw_sheet(&sheet, samples, count, shape, err))
        return qd_wrap(err, "cannot write %s", path);
    bool ok = qd_canvas_save(&sheet, path, format, err);
    free(sheet.bytes);
    return ok;
}

bool qd_picture_encode(qd_bytes *png, const float *samples, int count, qd_shape shape,
                       qd_error *err)
{
    qd_canvas sheet = {0};
    if (!draw_sheet(&sheet, samples, count, shape, err))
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

const char *qd_picture_extension(qd_image_format format)
{
    return format == QD_IMAGE_JPG ? "jpg" : "png";
}
