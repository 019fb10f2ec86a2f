#include "master/data/image/decoders.h"

#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

static void escape_from_libjpeg(j_common_ptr codec)
{
    qd_decoding *d = codec->client_data;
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
    image->raster.alpha = false;
}

static bool run_libjpeg(qd_decoding *d, struct jpeg_decompress_struct *codec)
{
    if (setjmp(d->escape))
        return false;
    jpeg_create_decompress(codec);
    jpeg_mem_src(codec, (const unsigned char *)d->file.data, d->file.size);
    jpeg_save_markers(codec, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(codec, TRUE);
    for (jpeg_saved_marker_ptr marker = codec->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof QD_EXIF_START &&
            memcmp(marker->data, QD_EXIF_START, sizeof QD_EXIF_START) == 0)
            qd_decoding_read_orientation(d, marker->data, marker->data_length);
    bool colour = codec->num_components > 1, inks = codec->out_color_space == JCS_CMYK;
    d->image->traits = (qd_image_traits){
        (int)codec->image_width, (int)codec->image_height, colour,
        inks ? QD_STORED_CMYK : (colour ? QD_STORED_RGB : QD_STORED_GREY), .lossy = true};
    /* The decoder can reduce almost for free. Four times the final size is left to the filter. */
    unsigned shorter = QD_MIN(codec->image_width, codec->image_height);
    while (codec->scale_denom < 8 && shorter / (2 * codec->scale_denom) >= 4U * d->options.side)
        codec->scale_denom *= 2;
    jpeg_calc_output_dimensions(codec);
    if (codec->output_components > 4)
        return qd_reject(d->err, "it has %d channels", codec->output_components);
    if (!qd_decoding_allocate(d, codec->output_width, codec->output_height,
                              codec->output_components, (qd_number_type){'u', 1}))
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

bool qd_decode_jpeg(qd_decoding *d)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct codec = {.err = jpeg_std_error(&errors), .client_data = d};
    errors.error_exit = escape_from_libjpeg;
    errors.emit_message = judge_jpeg_message;
    bool ok = run_libjpeg(d, &codec);
    jpeg_destroy_decompress(&codec);
    return ok;
}
