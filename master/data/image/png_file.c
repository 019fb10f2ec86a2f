#include "master/data/image/decoders.h"

#include <png.h>
#include <string.h>

static void escape_from_libpng(png_structp png, const char *message)
{
    qd_decoding *d = png_get_error_ptr(png);
    qd_error_set(d->err, QD_BAD_INPUT, "%s", message);
    longjmp(d->escape, 1);
}

static void ignore_png_warning(png_structp png, const char *message)
{
    (void)png, (void)message;
}

static void feed_libpng(png_structp png, png_bytep buffer, size_t size)
{
    qd_decoding *d = png_get_io_ptr(png);
    if (size > d->file.size - d->position)
        png_error(png, "it is truncated");
    memcpy(buffer, d->file.data + d->position, size);
    d->position += size;
}

static void describe_png(qd_decoding *d, png_structp png, png_infop info)
{
    int type = png_get_color_type(png, info), entries = 0;
    bool colour = type & PNG_COLOR_MASK_COLOR;
    qd_storage storage = colour ? QD_STORED_RGB : QD_STORED_GREY;
    png_colorp palette = NULL;
    if (type == PNG_COLOR_TYPE_PALETTE && png_get_PLTE(png, info, &palette, &entries)) {
        storage = QD_STORED_PALETTE;
        colour = false;
        for (int i = 0; i < entries; i++)
            colour |= palette[i].red != palette[i].green || palette[i].red != palette[i].blue;
    }
    if (type & PNG_COLOR_MASK_ALPHA)
        storage = QD_STORED_WITH_ALPHA;
    d->image->traits =
        (qd_image_traits){(int)png_get_image_width(png, info), (int)png_get_image_height(png, info),
                          colour, png_get_bit_depth(png, info) == 16 ? QD_STORED_16_BIT : storage};
}

/* Not libpng's simplified calls, which apply gamma and take 16 bits for linear light. */
static bool run_libpng(qd_decoding *d, png_structp png, png_infop info)
{
    if (setjmp(d->escape))
        return false;
    png_set_read_fn(png, d, feed_libpng);
    png_read_info(png, info);
    describe_png(d, png, info);
    png_set_expand(png);
    if (d->options.bytes)
        png_set_scale_16(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!qd_decoding_allocate(d, d->image->traits.width, d->image->traits.height,
                              png_get_channels(png, info),
                              (qd_number_type){'u', png_get_bit_depth(png, info) / 8, true}))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < d->image->raster.height; y++)
            png_read_row(png, d->image->pixels + y * d->image->raster.y_step, NULL);
    png_read_end(png, info);
    return true;
}

bool qd_decode_png(qd_decoding *d)
{
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, d, escape_from_libpng, ignore_png_warning);
    png_infop info = png_create_info_struct(png);
    bool ok = info ? run_libpng(d, png, info) : qd_fail(d->err, "out of memory");
    png_uint_32 size = 0;
    png_bytep exif = NULL;
    if (ok && png_get_eXIf_1(png, info, &size, &exif))
        qd_decoding_read_orientation(d, exif, size);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}
