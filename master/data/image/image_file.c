#include "master/data/image/image_file.h"

#include "common/base/bytes.h"
#include "common/base/file.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>
#include <libexif/exif-data.h>
#include <png.h>
#include <tiffio.h>

#define EXIF_START "Exif\0"

enum { MAX_PIXELS = 1 << 27 };

/* It is the caller's, because longjmp leaves changed locals of a decoding function undefined. */
typedef struct {
    qd_image *image;
    qd_mapping file;
    size_t position;
    int side, orientation;
    jmp_buf escape;
    qd_error *err;
} decoding;

static bool allocate(decoding *d, uint32_t width, uint32_t height, int channels)
{
    if (!width || !height || (double)width * height > MAX_PIXELS)
        return qd_reject(d->err, "it has %u x %u pixels, and the limit is %d in all", width, height,
                         MAX_PIXELS);
    d->image->pixels = qd_alloc((size_t)width * height, channels, d->err);
    d->image->raster = qd_raster_interleaved(d->image->pixels, (int)width, (int)height, channels);
    return d->image->pixels != NULL;
}

static void describe(decoding *d, uint32_t width, uint32_t height, bool colour, qd_storage storage)
{
    d->image->traits = (qd_image_traits){(int)width, (int)height, colour, storage};
}

static void read_orientation(decoding *d, const uint8_t *exif, size_t size)
{
    ExifData *data = exif_data_new_from_data(exif, size);
    if (!data)
        return;
    ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
        d->orientation = exif_get_short(entry->data, exif_data_get_byte_order(data));
    exif_data_unref(data);
}

static void escape_from_libpng(png_structp png, const char *message)
{
    decoding *d = png_get_error_ptr(png);
    qd_error_set(d->err, QD_BAD_INPUT, "%s", message);
    longjmp(d->escape, 1);
}

static void ignore_png_warning(png_structp png, const char *message)
{
    (void)png, (void)message;
}

static void feed_libpng(png_structp png, png_bytep buffer, size_t size)
{
    decoding *d = png_get_io_ptr(png);
    if (size > d->file.size - d->position)
        png_error(png, "it is truncated");
    memcpy(buffer, d->file.data + d->position, size);
    d->position += size;
}

static void describe_png(decoding *d, png_structp png, png_infop info)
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
    describe(d, png_get_image_width(png, info), png_get_image_height(png, info), colour,
             png_get_bit_depth(png, info) == 16 ? QD_STORED_16_BIT : storage);
}

/* Not libpng's simplified calls, which apply gamma and take 16 bits for linear light. */
static bool run_libpng(decoding *d, png_structp png, png_infop info)
{
    if (setjmp(d->escape))
        return false;
    png_set_read_fn(png, d, feed_libpng);
    png_read_info(png, info);
    describe_png(d, png, info);
    png_set_expand(png);
    png_set_scale_16(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!allocate(d, d->image->traits.width, d->image->traits.height, png_get_channels(png, info)))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < d->image->raster.height; y++)
            png_read_row(png, d->image->pixels + y * d->image->raster.y_step, NULL);
    png_read_end(png, info);
    return true;
}

static bool decode_png(decoding *d)
{
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, d, escape_from_libpng, ignore_png_warning);
    png_infop info = png_create_info_struct(png);
    bool ok = info ? run_libpng(d, png, info) : qd_fail(d->err, "out of memory");
    png_uint_32 size = 0;
    png_bytep exif = NULL;
    if (ok && png_get_eXIf_1(png, info, &size, &exif)) {
        qd_bytes marked = {0};
        qd_bytes_append(&marked, EXIF_START, sizeof EXIF_START);
        qd_bytes_append(&marked, exif, size);
        read_orientation(d, (const uint8_t *)marked.data, marked.size);
        qd_bytes_release(&marked);
    }
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

static void escape_from_libjpeg(j_common_ptr codec)
{
    decoding *d = codec->client_data;
    char message[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, message);
    qd_error_set(d->err, codec->err->msg_code == JERR_OUT_OF_MEMORY ? QD_FAILED : QD_BAD_INPUT,
                 "%s", codec->err->msg_code == JWRN_JPEG_EOF ? "it is truncated" : message);
    longjmp(d->escape, 1);
}

/* libjpeg only warns of lost pixels, and fills them with grey. Other warnings are harmless. */
static void judge_jpeg_message(j_common_ptr codec, int level)
{
    int code = codec->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        escape_from_libjpeg(codec);
}

/* Adobe's programs store the inks inverted. */
static void print_inks(qd_image *image, bool inverted)
{
    uint8_t *end = image->pixels + image->raster.height * image->raster.y_step;
    int flip = inverted ? 0 : 255;
    for (uint8_t *pixel = image->pixels; pixel < end; pixel += 4)
        for (int i = 0; i < 3; i++)
            pixel[i] = (uint8_t)(((pixel[i] ^ flip) * (pixel[3] ^ flip) + 127) / 255);
    image->raster.channels = 3;
}

static bool run_libjpeg(decoding *d, struct jpeg_decompress_struct *codec)
{
    if (setjmp(d->escape))
        return false;
    jpeg_create_decompress(codec);
    jpeg_mem_src(codec, (const unsigned char *)d->file.data, d->file.size);
    jpeg_save_markers(codec, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(codec, TRUE);
    for (jpeg_saved_marker_ptr marker = codec->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof EXIF_START &&
            memcmp(marker->data, EXIF_START, sizeof EXIF_START) == 0)
            read_orientation(d, marker->data, marker->data_length);
    bool colour = codec->num_components > 1, inks = codec->out_color_space == JCS_CMYK;
    describe(d, codec->image_width, codec->image_height, colour,
             inks ? QD_STORED_CMYK : (colour ? QD_STORED_RGB : QD_STORED_GREY));
    /* The decoder can reduce almost for free. Four times the final size is left to the filter. */
    unsigned shorter = QD_MIN(codec->image_width, codec->image_height);
    while (codec->scale_denom < 8 && shorter / (2 * codec->scale_denom) >= 4U * d->side)
        codec->scale_denom *= 2;
    jpeg_calc_output_dimensions(codec);
    if (codec->output_components > 4)
        return qd_reject(d->err, "it has %d channels", codec->output_components);
    if (!allocate(d, codec->output_width, codec->output_height, codec->output_components))
        return false;
    jpeg_start_decompress(codec);
    while (codec->output_scanline < codec->output_height) {
        JSAMPROW row = d->image->pixels + codec->output_scanline * d->image->raster.y_step;
        jpeg_read_scanlines(codec, &row, 1);
    }
    if (inks)
        print_inks(d->image, codec->saw_Adobe_marker);
    return true;
}

static bool decode_jpeg(decoding *d)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct codec = {.err = jpeg_std_error(&errors), .client_data = d};
    errors.error_exit = escape_from_libjpeg;
    errors.emit_message = judge_jpeg_message;
    bool ok = run_libjpeg(d, &codec);
    jpeg_destroy_decompress(&codec);
    return ok;
}

/* libtiff's handlers are the whole process's. */
static _Thread_local char tiff_problem[1024];

static void keep_tiff_problem(const char *module, const char *format, va_list args)
{
    (void)module;
    vsnprintf(tiff_problem, sizeof tiff_problem, format, args);
}

static void quieten_libtiff(void)
{
    TIFFSetErrorHandler(keep_tiff_problem);
    TIFFSetWarningHandler(NULL);
}

static qd_storage storage_of_tiff(const TIFFRGBAImage *reader, bool colour)
{
    if (reader->bitspersample == 16)
        return QD_STORED_16_BIT;
    if (reader->alpha)
        return QD_STORED_WITH_ALPHA;
    if (reader->photometric == PHOTOMETRIC_SEPARATED)
        return QD_STORED_CMYK;
    if (reader->photometric == PHOTOMETRIC_PALETTE)
        return QD_STORED_PALETTE;
    return colour ? QD_STORED_RGB : QD_STORED_GREY;
}

static bool run_libtiff(decoding *d, TIFFRGBAImage *reader)
{
    uint16_t format = SAMPLEFORMAT_UINT;
    TIFFGetField(reader->tif, TIFFTAG_SAMPLEFORMAT, &format);
    if (format == SAMPLEFORMAT_INT) /* libtiff would make the negative ones the brightest */
        return qd_reject(d->err,
                         "its values are signed; save it unsigned, or all images as one NPY array");
    bool colour = reader->photometric > PHOTOMETRIC_MINISBLACK;
    describe(d, reader->width, reader->height, colour, storage_of_tiff(reader, colour));
    /* libtiff would flip but not transpose, so it is asked for the pixels as they are stored. */
    d->orientation = reader->req_orientation = reader->orientation;
    if (!allocate(d, reader->width, reader->height, 4))
        return false;
    if (!TIFFRGBAImageGet(reader, (uint32_t *)d->image->pixels, reader->width, reader->height))
        return qd_reject(d->err, "it is truncated or damaged (%s)", tiff_problem);
    if (!colour && reader->alpha != EXTRASAMPLE_ASSOCALPHA)
        return true;
    /* These values have been multiplied by alpha, so white is simply added. */
    uint8_t *end = d->image->pixels + d->image->raster.height * d->image->raster.y_step;
    for (uint8_t *pixel = d->image->pixels; pixel < end; pixel += 4)
        for (int i = 0; i < 3; i++)
            pixel[i] = (uint8_t)QD_MIN(255, pixel[i] + 255 - pixel[3]);
    d->image->raster.channels = 3;
    return true;
}

static bool decode_tiff(decoding *d, const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, quieten_libtiff);
    TIFF *file = TIFFOpen(path, "r");
    if (!file)
        return qd_reject(d->err, "it is truncated or damaged (%s)", tiff_problem);
    TIFFRGBAImage reader;
    bool ok = TIFFRGBAImageBegin(&reader, file, true, tiff_problem) ||
              qd_reject(d->err, "only TIFFs of up to 16 bits a value are read (%s)", tiff_problem);
    if (ok) {
        ok = run_libtiff(d, &reader);
        TIFFRGBAImageEnd(&reader);
    }
    TIFFClose(file);
    return ok;
}

typedef enum { OTHER, PNG, JPEG, TAGGED } file_format;

static file_format format_of(const void *bytes, size_t size)
{
    static const struct {
        char start[4];
        unsigned size;
        file_format format;
    } starts[] = {{{'\x89', 'P', 'N', 'G'}, 4, PNG}, {{'\xFF', '\xD8', '\xFF'}, 3, JPEG},
                  {{'I', 'I', 42, 0}, 4, TAGGED},    {{'M', 'M', 0, 42}, 4, TAGGED},
                  {{'I', 'I', 43, 0}, 4, TAGGED},    {{'M', 'M', 0, 43}, 4, TAGGED}};
    for (size_t i = 0; i < QD_COUNT(starts); i++)
        if (size >= starts[i].size && memcmp(bytes, starts[i].start, starts[i].size) == 0)
            return starts[i].format;
    return OTHER;
}

bool qd_is_image_start(const void *bytes, size_t size)
{
    return format_of(bytes, size) != OTHER;
}

static bool decode(decoding *d, const char *path)
{
    switch (format_of(d->file.data, d->file.size)) {
    case PNG:
        return decode_png(d);
    case JPEG:
        return decode_jpeg(d);
    case TAGGED:
        return decode_tiff(d, path);
    default:
        return qd_reject(d->err, d->file.size ? "it holds no PNG, JPEG or TIFF" : "it is empty");
    }
}

bool qd_image_decode(qd_image *image, const char *path, int side, qd_error *err)
{
    *image = (qd_image){0};
    decoding d = {.image = image, .side = side, .err = err};
    bool ok = qd_file_map(&d.file, path, err) && decode(&d, path);
    qd_mapping_release(&d.file);
    if (!ok)
        return false;
    image->raster = qd_raster_upright(image->raster, d.orientation);
    if (d.orientation >= 5 && d.orientation <= 8)
        describe(&d, image->traits.height, image->traits.width, image->traits.colour,
                 image->traits.storage);
    return true;
}
