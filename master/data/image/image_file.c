#include "master/data/image/image_file.h"

#include "master/data/image/decoders.h"
#include "master/data/source/npy_file.h"

#include <libexif/exif-data.h>
#include <string.h>

bool qd_decoding_check_size(qd_decoding *d, double width, double height, double channels, int size)
{
    if (width < 1 || height < 1 || width * height > QD_MAX_IMAGE_PIXELS)
        return qd_reject(d->err, "it has %.0f x %.0f pixels, and the limit is %d in all", width,
                         height, QD_MAX_IMAGE_PIXELS);
    if (channels < 1 || channels > QD_MAX_IMAGE_CHANNELS)
        return qd_reject(d->err, "it has %.0f channels, and the limit is %d", channels,
                         QD_MAX_IMAGE_CHANNELS);
    return width * height * channels * size <= QD_MAX_IMAGE_BYTES ||
           qd_reject(d->err, "its values take %.1f GiB, and the limit is 1",
                     width * height * channels * size / QD_MAX_IMAGE_BYTES);
}

bool qd_decoding_allocate(qd_decoding *d, uint32_t width, uint32_t height, int channels,
                          qd_number_type type)
{
    if (!qd_decoding_check_size(d, width, height, channels, type.size))
        return false;
    d->image->pixels = qd_alloc((size_t)width * height, (size_t)channels * type.size, d->err);
    d->image->raster = qd_raster_of_type(
        qd_raster_interleaved(d->image->pixels, (int)width, (int)height, channels), type);
    return d->image->pixels != NULL;
}

static qd_storage storage_of(const qd_raster *raster)
{
    if (raster->type.kind == 'f')
        return QD_STORED_FLOATS;
    if (raster->type.size > 1)
        return raster->type.size == 2 ? QD_STORED_16_BIT : QD_STORED_WIDE_INTEGERS;
    if (raster->alpha)
        return QD_STORED_WITH_ALPHA;
    if (raster->channels == 1)
        return QD_STORED_GREY;
    return raster->channels == 3 ? QD_STORED_RGB : QD_STORED_MULTICHANNEL;
}

void qd_decoding_describe_raster(qd_decoding *d)
{
    const qd_raster *raster = &d->image->raster;
    d->image->traits =
        (qd_image_traits){raster->width, raster->height, raster->channels >= 3, storage_of(raster)};
}

void qd_decoding_read_orientation(qd_decoding *d, const uint8_t *exif, size_t size)
{
    qd_bytes marked = {0};
    if (size < sizeof QD_EXIF_START || memcmp(exif, QD_EXIF_START, sizeof QD_EXIF_START) != 0)
        qd_bytes_append(&marked, QD_EXIF_START, sizeof QD_EXIF_START);
    qd_bytes_append(&marked, exif, size);
    ExifData *data = exif_data_new_from_data((const uint8_t *)marked.data, marked.size);
    qd_bytes_release(&marked);
    if (!data)
        return;
    ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
        d->orientation = exif_get_short(entry->data, exif_data_get_byte_order(data));
    exif_data_unref(data);
}

typedef enum { PNG, JPEG, TAGGED, WEBP, BMP, GIF, PNM, NPY, OTHER } file_format;

static file_format format_of(const char *bytes, size_t size)
{
#define START(text) text, sizeof(text) - 1
    /* A question mark stands for any byte. */
    static const struct {
        const char *start;
        size_t size;
        file_format format;
    } starts[] = {{START("\x89PNG"), PNG},       {START("\xFF\xD8\xFF"), JPEG},
                  {START("II*\0"), TAGGED},      {START("MM\0*"), TAGGED},
                  {START("II+\0"), TAGGED},      {START("MM\0+"), TAGGED},
                  {START("RIFF????WEBP"), WEBP}, {START("BM?????????????\0\0\0"), BMP},
                  {START("GIF8?a"), GIF},        {START(QD_NPY_START), NPY}};
    for (size_t i = 0; i < QD_COUNT(starts); i++) {
        size_t same = 0;
        while (same < QD_MIN(size, starts[i].size) &&
               (starts[i].start[same] == '?' || starts[i].start[same] == bytes[same]))
            same++;
        if (same == starts[i].size)
            return starts[i].format;
    }
    return size > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '7' ? PNM : OTHER;
}

bool qd_is_image_start(const void *bytes, size_t size)
{
    return format_of(bytes, size) < PNM;
}

void qd_image_list_pages(qd_mapping file, qd_image_options options, qd_bytes *pages)
{
    file_format format = options.basic ? OTHER : format_of(file.data, file.size);
    qd_bytes_append(pages, &(uint64_t){0}, sizeof(uint64_t));
    if (format == TAGGED)
        qd_list_tiff_pages(file, pages);
    else if (format == NPY)
        qd_list_npy_pages(file, options.batch, pages);
}

bool qd_image_decode(qd_image *image, qd_mapping file, uint64_t page, qd_image_options options,
                     qd_error *err)
{
    static bool (*const decoders[])(qd_decoding *) = {
        [PNG] = qd_decode_png,      [JPEG] = qd_decode_jpeg,    [TAGGED] = qd_decode_tiff,
        [WEBP] = qd_decode_webp,    [BMP] = qd_decode_with_stb, [GIF] = qd_decode_with_stb,
        [PNM] = qd_decode_with_stb, [NPY] = qd_decode_npy};
    *image = (qd_image){0};
    file_format format = format_of(file.data, file.size);
    if (!file.size)
        return qd_reject(err, "it is empty");
    if (format == OTHER || (options.basic && format > TAGGED))
        return qd_reject(err, "it holds no %s",
                         options.basic ? "PNG, JPEG or TIFF" : QD_IMAGE_FORMATS);
    qd_decoding d = {image, file, page, options, .err = err};
    if (!decoders[format](&d))
        return false;
    image->raster = qd_raster_upright(image->raster, d.orientation);
    if (d.orientation >= 5 && d.orientation <= 8) {
        int width = image->traits.width;
        image->traits.width = image->traits.height;
        image->traits.height = width;
    }
    return true;
}
