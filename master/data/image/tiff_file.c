/* TIFF. Grey, RGB and other channels are read as they are stored, and libtiff renders the rest. */
#include "master/data/image/decoders.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

/* libtiff's handlers are the whole process's. */
static _Thread_local char problem[1024];

static void keep_problem(const char *module, const char *format, va_list args)
{
    (void)module;
    vsnprintf(problem, sizeof problem, format, args);
}

static void quieten_libtiff(void)
{
    TIFFSetErrorHandler(keep_problem);
    TIFFSetWarningHandler(NULL);
}

static tmsize_t read_memory(thandle_t handle, void *buffer, tmsize_t size)
{
    qd_decoding *d = handle;
    if (d->position >= d->file.size)
        return 0;
    size_t got = QD_MIN((size_t)size, d->file.size - d->position);
    memcpy(buffer, d->file.data + d->position, got);
    d->position += got;
    return (tmsize_t)got;
}

static tmsize_t refuse_to_write(thandle_t handle, void *buffer, tmsize_t size)
{
    (void)handle, (void)buffer, (void)size;
    return -1;
}

static toff_t size_of_memory(thandle_t handle)
{
    return ((qd_decoding *)handle)->file.size;
}

static toff_t seek_memory(thandle_t handle, toff_t offset, int whence)
{
    qd_decoding *d = handle;
    return d->position = offset + (whence == SEEK_CUR ? d->position
                                                      : (whence == SEEK_END ? d->file.size : 0));
}

static int close_memory(thandle_t handle)
{
    (void)handle;
    return 0;
}

static int map_memory(thandle_t handle, void **base, toff_t *size)
{
    *base = (void *)((qd_decoding *)handle)->file.data;
    *size = size_of_memory(handle);
    return 1;
}

static TIFF *open_memory(qd_decoding *d)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, quieten_libtiff);
    problem[0] = '\0';
    return TIFFClientOpen("TIFF", "r", d, read_memory, refuse_to_write, seek_memory, close_memory,
                          size_of_memory, map_memory, NULL);
}

static bool reject_damaged(qd_decoding *d)
{
    return qd_reject(d->err, "it is truncated or damaged (%s)", problem);
}

/* A page is its directory's offset. A broken chain ends in one that cannot be decoded. */
void qd_list_tiff_pages(qd_mapping file, qd_bytes *pages)
{
    qd_decoding d = {.file = file};
    TIFF *tiff = open_memory(&d);
    for (bool whole = tiff; whole && !TIFFLastDirectory(tiff);) {
        uint32_t kind = 0;
        whole = TIFFReadDirectory(tiff);
        uint64_t page = whole ? TIFFCurrentDirOffset(tiff) : file.size;
        if (!whole || !TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind) ||
            !(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
            qd_bytes_append(pages, &page, sizeof page);
    }
    if (tiff)
        TIFFClose(tiff);
}

static qd_storage storage_of(const TIFFRGBAImage *reader, bool colour)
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

/* Of values that have been multiplied by alpha. To lay them over white, it is simply added. */
static void undo_alpha(qd_image *image, bool white)
{
    uint8_t *end = image->pixels + image->raster.height * image->raster.y_step;
    for (uint8_t *pixel = image->pixels; pixel < end; pixel += 4)
        for (int i = 0; i < 3; i++) {
            int value = white ? pixel[i] + 255 - pixel[3]
                              : (pixel[i] * 255 + pixel[3] / 2) / QD_MAX(pixel[3], 1);
            pixel[i] = (uint8_t)QD_MIN(255, value);
        }
    image->raster.channels = white ? 3 : 4;
    image->raster.alpha = !white;
}

static bool render_page(qd_decoding *d, TIFFRGBAImage *reader)
{
    bool colour = reader->photometric > PHOTOMETRIC_MINISBLACK;
    d->image->traits = (qd_image_traits){(int)reader->width, (int)reader->height, colour,
                                         storage_of(reader, colour),
                                         .lossy = reader->photometric == PHOTOMETRIC_YCBCR};
    /* libtiff would flip but not transpose, so it is asked for the pixels as they are stored. */
    reader->req_orientation = reader->orientation;
    if (!qd_decoding_allocate(d, reader->width, reader->height, 4, (qd_number_type){'u', 1}))
        return false;
    if (!TIFFRGBAImageGet(reader, (uint32_t *)d->image->pixels, reader->width, reader->height))
        return reject_damaged(d);
    if (colour || reader->alpha == EXTRASAMPLE_ASSOCALPHA)
        undo_alpha(d->image, d->options.white || !reader->alpha);
    return true;
}

static bool render(qd_decoding *d, TIFF *tiff)
{
    TIFFRGBAImage reader;
    if (!TIFFRGBAImageBegin(&reader, tiff, true, problem))
        return qd_reject(d->err, "this kind of TIFF is not read (%s)", problem);
    bool ok = render_page(d, &reader);
    TIFFRGBAImageEnd(&reader);
    return ok;
}

typedef struct {
    uint32_t width, height;
    uint32_t block_width, block_height; /* of a tile or a strip */
    uint16_t channels, bits, format, photometric, planes, alpha;
} page_layout;

static page_layout layout_of(TIFF *tiff)
{
    page_layout p = {.photometric = PHOTOMETRIC_MINISBLACK};
    uint16_t planar = 0, extra_count = 0, *extras = NULL;
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &p.width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &p.height);
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &p.photometric);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &p.channels);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &p.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &p.format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_PLANARCONFIG, &planar);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    p.planes = planar == PLANARCONFIG_SEPARATE ? p.channels : 1;
    p.alpha = extra_count && (p.channels == 2 || p.channels == 4) ? extras[extra_count - 1] : 0;
    p.block_width = p.width;
    if (TIFFIsTiled(tiff))
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &p.block_width);
    TIFFGetFieldDefaulted(tiff, TIFFIsTiled(tiff) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
                          &p.block_height);
    return p;
}

/* As cameras store 10, 12 or 14 bits. */
static bool is_packed(const page_layout *p)
{
    return p->bits > 8 && p->bits < 16 && p->format == SAMPLEFORMAT_UINT;
}

static bool has_plain_values(const page_layout *p)
{
    bool whole_bytes = p->bits == 16 || p->bits == 32 || p->bits == 64 ||
                       (p->bits == 8 && p->format != SAMPLEFORMAT_IEEEFP);
    return p->photometric <= PHOTOMETRIC_RGB && p->format <= SAMPLEFORMAT_IEEEFP &&
           (whole_bytes || is_packed(p));
}

static uint16_t unpack(const uint8_t *row, size_t index, int bits)
{
    unsigned value = 0;
    for (size_t bit = index * bits; bit < (index + 1) * bits; bit++)
        value = value << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    return (uint16_t)value;
}

/* Where 0 is white, unsigned values are turned round. */
static void copy_row(const page_layout *p, const uint8_t *row, size_t count, uint8_t *target,
                     size_t step, size_t size)
{
    bool turned = p->photometric == PHOTOMETRIC_MINISWHITE && p->format == SAMPLEFORMAT_UINT;
    if (!turned && !is_packed(p) && step == size) {
        memcpy(target, row, count * size);
        return;
    }
    for (size_t i = 0; i < count; i++, target += step) {
        uint64_t value = is_packed(p) ? unpack(row, i, p->bits) : 0;
        if (!is_packed(p))
            memcpy(&value, row + i * size, size);
        value ^= turned ? UINT64_MAX >> (64 - p->bits) : 0;
        memcpy(target, &value, size);
    }
}

static bool read_block(qd_decoding *d, TIFF *tiff, const page_layout *p, uint8_t *block,
                       uint32_t left, uint32_t top, uint16_t plane)
{
    const qd_raster *raster = &d->image->raster;
    size_t rows = QD_MIN(p->block_height, p->height - top), together = p->channels / p->planes;
    size_t row_size = ((size_t)p->block_width * together * p->bits + 7) / 8;
    tmsize_t got = TIFFIsTiled(tiff)
                       ? TIFFReadTile(tiff, block, left, top, 0, plane)
                       : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), block, -1);
    if (got < (tmsize_t)(rows * row_size))
        return reject_damaged(d);
    for (size_t y = 0; y < rows; y++)
        copy_row(p, block + y * row_size, QD_MIN(p->block_width, p->width - left) * together,
                 d->image->pixels + (top + y) * raster->y_step + left * raster->x_step +
                     plane * raster->channel_step,
                 (size_t)raster->type.size * p->planes, raster->type.size);
    return true;
}

static bool read_values(qd_decoding *d, TIFF *tiff, const page_layout *p)
{
    static const char kinds[] = {
        'u', [SAMPLEFORMAT_UINT] = 'u', [SAMPLEFORMAT_INT] = 'i', [SAMPLEFORMAT_IEEEFP] = 'f'};
    tmsize_t size = TIFFIsTiled(tiff) ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    if (!qd_decoding_allocate(d, p->width, p->height, p->channels,
                              (qd_number_type){kinds[p->format], (p->bits + 7) / 8}))
        return false;
    if (size <= 0 || size > QD_MAX_IMAGE_BYTES || !p->block_width || !p->block_height)
        return qd_reject(d->err, "its tiles or strips have an impossible size");
    d->image->raster.alpha = p->alpha;
    qd_decoding_describe_raster(d);
    uint8_t *block = qd_alloc(size, 1, d->err);
    bool ok = block;
    for (uint16_t plane = 0; ok && plane < p->planes; plane++)
        for (uint64_t top = 0; ok && top < p->height; top += p->block_height)
            for (uint64_t left = 0; ok && left < p->width; left += p->block_width)
                ok = read_block(d, tiff, p, block, left, top, plane);
    free(block);
    return ok;
}

static bool decode_page(qd_decoding *d, TIFF *tiff)
{
    page_layout p = layout_of(tiff);
    uint16_t orientation = 0;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_ORIENTATION, &orientation);
    d->orientation = orientation;
    /* libtiff would make negative values the brightest. */
    bool renderable = TIFFRGBAImageOK(tiff, problem) &&
                      (p.format == SAMPLEFORMAT_UINT || p.format == SAMPLEFORMAT_VOID);
    if (!renderable && d->options.basic)
        return qd_reject(d->err,
                         "dataloader.formats: basic takes only unsigned values of up to 16 bits");
    int colours = p.channels - (p.alpha != 0);
    bool as_bytes = d->options.bytes && (d->options.basic || colours == 1 || colours == 3);
    bool alpha_is_odd =
        p.alpha == EXTRASAMPLE_ASSOCALPHA || (p.alpha && p.photometric == PHOTOMETRIC_MINISWHITE);
    if (renderable && (as_bytes || alpha_is_odd || !has_plain_values(&p)))
        return render(d, tiff);
    return has_plain_values(&p)
               ? read_values(d, tiff, &p)
               : qd_reject(d->err,
                           "a TIFF with %d bits a value, sample format %d and photometric "
                           "interpretation %d is not read",
                           p.bits, p.format, p.photometric);
}

/* Only the first page says so. */
static bool has_channels_as_pages(TIFF *tiff)
{
    const char *text = NULL;
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    const char *count =
        text && strncmp(text, "ImageJ=", 7) == 0 ? strstr(text, "\nchannels=") : NULL;
    return count && strtol(strchr(count, '=') + 1, NULL, 10) > 1 && layout_of(tiff).channels == 1;
}

bool qd_decode_tiff(qd_decoding *d)
{
    TIFF *tiff = open_memory(d);
    if (!tiff)
        return reject_damaged(d);
    bool ok = !d->page || !has_channels_as_pages(tiff) ||
              qd_reject(d->err, "it is an ImageJ hyperstack, whose pages are channels, so only the "
                                "first is read; split the channels, or save them as an NPY array");
    ok = ok && (!d->page || TIFFSetSubDirectory(tiff, d->page) ? decode_page(d, tiff)
                                                               : reject_damaged(d));
    TIFFClose(tiff);
    return ok;
}
