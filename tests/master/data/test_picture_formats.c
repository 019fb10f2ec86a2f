/* WebP, BMP, GIF and PNM, the layouts of TIFF, stacks, and folders of arrays. */
#include "tests/master/data/painting.h"
#include "tests/master/data/samples.h"

#include <sys/stat.h>
#include <webp/encode.h>

enum { WIDTH = 15, HEIGHT = 12 }; /* an odd width makes BMP pad its rows */

static const picture in_colour = {WIDTH, HEIGHT, slope, RGB};

static const char *save(const char *name, qd_bytes *bytes)
{
    const char *path = scratch_bytes(name, bytes->data, bytes->size);
    qd_bytes_release(bytes);
    return path;
}

static void append_rows(qd_bytes *out, picture p)
{
    for (int y = 0; y < p.height; y++)
        qd_bytes_append(out, row_of(p, y), p.width * samples_of(p));
}

static const char *write_webp(const char *name, picture p, bool lossy)
{
    qd_bytes rows = {0};
    uint8_t *encoded = NULL;
    p.colours = RGBA;
    append_rows(&rows, p);
    const uint8_t *pixels = (const uint8_t *)rows.data;
    size_t size = lossy ? WebPEncodeRGBA(pixels, p.width, p.height, 4 * p.width, 95, &encoded)
                        : WebPEncodeLosslessRGBA(pixels, p.width, p.height, 4 * p.width, &encoded);
    const char *path = scratch_bytes(name, encoded, size);
    WebPFree(encoded);
    qd_bytes_release(&rows);
    return path;
}

static const char *write_bmp(const char *name)
{
    enum { ROW = 48, START = 54 };
    const uint32_t header[] = {
        START + ROW * HEIGHT, 0, START, 40, WIDTH, HEIGHT, 24 << 16 | 1, 0, 0, 0, 0, 0, 0};
    qd_bytes out = {0};
    qd_bytes_append(&out, "BM", 2);
    qd_bytes_append(&out, header, sizeof header);
    for (int y = HEIGHT - 1; y >= 0; y--)
        for (int i = 0; i < ROW; i++)
            qd_bytes_append(&out, &(uint8_t){slope(i / 3, y, 2 - i % 3)}, 1);
    return save(name, &out);
}

/* Of 128 colours, so that each code takes a byte as long as the dictionary is cleared in time. */
static const char *write_gif(const char *name, bool transparent)
{
    const uint8_t screen[] = {WIDTH, 0, HEIGHT, 0, 0xF6, 0, 0};
    const uint8_t frame[] = {',', 0, 0, 0, 0, WIDTH, 0, HEIGHT, 0, 0, 7};
    qd_bytes out = {0};
    qd_bytes_append(&out, "GIF89a", 6);
    qd_bytes_append(&out, screen, sizeof screen);
    for (int i = 0; i < 3 * 128; i++)
        qd_bytes_append(&out, &(uint8_t){i / 3 + i % 3 * 40}, 1);
    if (transparent) /* of colour 20 */
        qd_bytes_append(&out, "!\xF9\4\1\0\0\x14\0", 8);
    qd_bytes_append(&out, frame, sizeof frame);
    for (int y = 0; y < HEIGHT; y++) {
        qd_bytes_append(&out, (uint8_t[]){WIDTH + 1, 128}, 2);
        qd_bytes_append(&out, row_of((picture){WIDTH, HEIGHT, slope, GREY}, y), WIDTH);
    }
    qd_bytes_append(&out, "\1\x81\0;", 4);
    return save(name, &out);
}

static const char *write_ppm(const char *name)
{
    qd_bytes out = {0};
    qd_bytes_printf(&out, "P6\n# a remark\n%d %d\n255\n", WIDTH, HEIGHT);
    append_rows(&out, in_colour);
    return save(name, &out);
}

static void write_each_format(void)
{
    write_bmp("formats/a.bmp");
    write_gif("formats/b.GIF", false);
    write_ppm("formats/c.ppm");
    write_webp("formats/d.webp", in_colour, false);
    write_webp("formats/e-misnamed.jpg", in_colour, true);
    write_image("formats/f.png", in_colour);
}

static void every_format_gives_the_same_picture(void **state)
{
    write_each_format();
    assert_ok(load(scratch("formats")));
    assert_shape(3, HEIGHT, WIDTH);
    assert_int_equal(data.samples.count, 6);
    for (int i = 0; i < 6; i++)
        assert_sample(i, slope, i == 4 ? 6 : 0);
    assert_ok(load_with(scratch("formats"), "formats: basic"));
    assert_int_equal(data.samples.count, 1);
}

static void files_that_are_cut_off_are_skipped(void **state)
{
    static const char *const names[] = {"a.bmp", "b.GIF", "c.ppm", "d.webp", "e-misnamed.jpg"};
    for (int tenths = 9; tenths > 0; tenths--) {
        write_each_format();
        for (size_t i = 0; i < QD_COUNT(names); i++) {
            struct stat info;
            assert_int_equal(stat(scratch("formats/%s", names[i]), &info), 0);
            assert_int_equal(truncate(scratch("formats/%s", names[i]), info.st_size * tenths / 10),
                             0);
        }
        assert_ok(load(scratch("formats")));
        assert_int_equal(data.samples.count, 1);
        assert_contains(logged(), "skipped c.ppm: it is truncated");
    }
}

static void what_is_too_large_or_unsupported_is_named(void **state)
{
    scratch_file("odd/huge.pgm", "P5 20000 20000 255\n");
    scratch_file("odd/text.pgm", "P2 1 1 255\n7\n");
    assert_rejected(load(scratch("odd")), "none of the 2 can be read");
    assert_contains(logged(), "huge.pgm: it has 20000 x 20000 pixels, and the limit is");
    assert_contains(logged(), "text.pgm: it is a PNM of type P2");
    assert_rejected(load(write_ppm("lone.ppm")), "it is one image");
    assert_ok(load(scratch_file("bmi.csv", "BMI,age\n21.5,30\n25,41\n30.5,52\n")));
    assert_int_equal(scaling.kind, QD_DATA_TABLE);
}

static int half_hidden(int x, int y, int channel)
{
    return channel == 3 ? 128 : slope(x, y, channel);
}

static void webp_keeps_transparency_and_its_greys_are_grey(void **state)
{
    write_webp("webp/a.webp", (picture){WIDTH, HEIGHT, half_hidden}, false);
    assert_ok(load(scratch("webp")));
    assert_shape(4, HEIGHT, WIDTH);
    assert_sample(0, half_hidden, 0);
    write_webp("webp/a.webp", (picture){WIDTH, HEIGHT, grey_slope}, true);
    assert_ok(load(scratch("webp")));
    assert_shape(1, HEIGHT, WIDTH);
}

static void a_gif_keeps_its_transparent_colour(void **state)
{
    write_gif("gif/a.gif", true);
    assert_ok(load(scratch("gif")));
    assert_shape(4, HEIGHT, WIDTH);
    assert_near(pixel(0, 3, 0, 0), 0, 0);
    assert_near(pixel(0, 3, 1, 0), 255, 0);
}

static void a_pgm_keeps_its_twelve_bits(void **state)
{
    const char file[] = "P5 2 2 4095\n\1\2\3\4\5\6\7\10";
    scratch_bytes("deep/a.pgm", file, sizeof file - 1);
    assert_ok(load(scratch("deep")));
    assert_int_equal(scaling.dtype, QD_PIXEL_UINT16);
    for (int i = 0; i < 4; i++)
        assert_near(pixel(0, 0, i % 2, i / 2), 0x0102 + 0x0202 * i, 0);
}

static TIFF *begin_tiff(const char *mode, int side, int channels, int bits, int format, int planar)
{
    TIFF *file = TIFFOpen(scratch_file("tiff/a.tif", ""), mode);
    TIFFSetField(file, TIFFTAG_IMAGEWIDTH, side);
    TIFFSetField(file, TIFFTAG_IMAGELENGTH, side);
    TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, channels);
    TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, bits);
    TIFFSetField(file, TIFFTAG_SAMPLEFORMAT, format);
    TIFFSetField(file, TIFFTAG_PLANARCONFIG, planar);
    TIFFSetField(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    return file;
}

static void load_tiff(TIFF *file, qd_pixel_type type)
{
    TIFFClose(file);
    assert_ok(load(scratch("tiff")));
    assert_int_equal(scaling.dtype, type);
}

static void the_channels_of_a_hyperstack_are_not_taken_for_pictures(void **state)
{
    TIFF *file = begin_tiff("wb", 2, 1, 8, SAMPLEFORMAT_UINT, PLANARCONFIG_CONTIG);
    TIFFSetField(file, TIFFTAG_IMAGEDESCRIPTION, "ImageJ=1.54f\nimages=2\nchannels=2\n");
    TIFFWriteEncodedStrip(file, 0, (uint8_t[]){0, 50, 100, 200}, 4);
    TIFFWriteDirectory(file);
    TIFFSetField(file, TIFFTAG_IMAGEWIDTH, 2);
    TIFFSetField(file, TIFFTAG_IMAGELENGTH, 2);
    TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, 8);
    TIFFSetField(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFWriteEncodedStrip(file, 0, (uint8_t[]){9, 8, 7, 200}, 4);
    TIFFClose(file);
    assert_ok(load(scratch("tiff")));
    assert_int_equal(data.samples.count, 1);
    assert_contains(logged(), "ImageJ hyperstack");
}

static void tiffs_keep_floats_signs_and_packed_bits(void **state)
{
    float floats[] = {-0.25F, 0.5F, 1.5F, 3.75F};
    TIFF *file = begin_tiff("wb", 2, 1, 32, SAMPLEFORMAT_IEEEFP, PLANARCONFIG_CONTIG);
    TIFFWriteEncodedStrip(file, 0, floats, sizeof floats);
    load_tiff(file, QD_PIXEL_FLOAT32);
    assert_near(pixel(0, 0, 0, 0), -0.25, 0);
    assert_near(pixel(0, 0, 0, 1), 1.5, 1e-6);
    assert_rejected(load_with(scratch("tiff"), "formats: basic"), "no usable images");

    uint8_t packed[] = {0x12, 0x34, 0x56, 0x78, 0x9A, 0xBC};
    for (int turned = 0; turned < 2; turned++) {
        file = begin_tiff("w", 2, 1, 12, SAMPLEFORMAT_UINT, PLANARCONFIG_CONTIG);
        TIFFSetField(file, TIFFTAG_PHOTOMETRIC,
                     turned ? PHOTOMETRIC_MINISWHITE : PHOTOMETRIC_MINISBLACK);
        TIFFWriteEncodedStrip(file, 0, packed, sizeof packed);
        load_tiff(file, QD_PIXEL_UINT16);
        for (int i = 0; i < 4; i++)
            assert_near(pixel(0, 0, i % 2, i / 2), (0x123 + 0x333 * i) ^ (turned ? 0xFFF : 0), 0);
    }
}

static void tiles_and_planes_give_each_channel(void **state)
{
    enum { SIDE = 20, TILE = 16, CHANNELS = 5 };
    for (int planes = 1; planes <= CHANNELS; planes += CHANNELS - 1) {
        int together = CHANNELS / planes;
        TIFF *file = begin_tiff("w", SIDE, CHANNELS, 16, SAMPLEFORMAT_INT,
                                planes > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
        TIFFSetField(file, TIFFTAG_TILEWIDTH, TILE);
        TIFFSetField(file, TIFFTAG_TILELENGTH, TILE);
        TIFFSetField(file, TIFFTAG_COMPRESSION, COMPRESSION_LZW);
        for (int tile = 0; tile < 4 * planes; tile++) {
            int16_t values[TILE * TILE * CHANNELS];
            int left = tile % 2 * TILE, top = tile / 2 % 2 * TILE;
            for (int i = 0; i < TILE * TILE * together; i++)
                values[i] =
                    (int16_t)(1000 * (tile / 4 + i % together - 2) +
                              SIDE * (top + i / together / TILE) + left + i / together % TILE);
            TIFFWriteTile(file, values, left, top, 0, tile / 4);
        }
        load_tiff(file, QD_PIXEL_INT16);
        assert_shape(CHANNELS, SIDE, SIDE);
        for (int channel = 0; channel < CHANNELS; channel++)
            for (int i = 0; i < SIDE * SIDE; i++)
                assert_near(pixel(0, channel, i % SIDE, i / SIDE), 1000 * (channel - 2) + i, 0);
    }
}

static int page;

static int numbered(int x, int y, int channel)
{
    return 20 + page;
}

static void every_page_of_a_stack_is_a_picture(void **state)
{
    enum { PAGES = 40, THUMBNAIL = 7 };
    const char *path = scratch_file("stacks/b/all.tif", "");
    unlink(path);
    for (page = 0; page < PAGES; page++)
        append_tiff(path, (picture){8, 8, numbered, GREY});
    TIFF *file = TIFFOpen(path, "r+");
    assert_true(TIFFSetDirectory(file, THUMBNAIL));
    TIFFSetField(file, TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE);
    assert_true(TIFFRewriteDirectory(file));
    TIFFClose(file);
    assert_ok(load(path));
    assert_int_equal(data.samples.count, PAGES - 1);
    for (int i = 0; i < PAGES - 1; i++)
        assert_near(pixel(i, 0, 0, 0), 20 + i + (i >= THUMBNAIL), 0);

    assert_rejected(load(write_image("stacks/a/one.tif", (picture){8, 8, slope, GREY})),
                    "one image");
    assert_ok(load(scratch("stacks")));
    assert_int_equal(data.samples.count, PAGES);
    assert_int_equal(qd_dataset_label(&data, PAGES - 1), 1);
    assert_contains(logged(), "read 40 grey, from the pages of 2 files");
    assert_ok(load_with(scratch("stacks"), "formats: basic"));
    assert_int_equal(data.samples.count, 2);

    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    assert_int_equal(truncate(path, info.st_size / 2), 0);
    assert_ok(load(scratch("stacks")));
    assert_contains(logged(), "skipped page 8 of b/all.tif: it is truncated or damaged");
}

static void a_folder_of_arrays_is_pictures(void **state)
{
    static int16_t values[20 * 18 * 18];
    for (size_t i = 0; i < QD_COUNT(values); i++)
        values[i] = (int16_t)(i - 500);
    write_npy("arrays/a/last.npy", LAYOUT("<i2", "False", "18, 18, 2"), values, sizeof values);
    write_npy("arrays/b/first.npy", LAYOUT("<i2", "False", "2, 18, 18"), values, sizeof values);
    write_npy("arrays/b/grey.npy", LAYOUT("<i2", "False", "18, 18"), values, sizeof values);
    write_npy("arrays/b/list.npy", LAYOUT("<i2", "False", "18,"), values, sizeof values);
    write_image("arrays/preview.png", in_colour);
    assert_ok(load(scratch("arrays")));
    assert_shape(2, 18, 18);
    assert_int_equal(data.samples.count, 2);
    assert_int_equal(data.classes, 2);
    assert_near(pixel(0, 1, 3, 1), 2 * 21 + 1 - 500, 0);
    assert_near(pixel(1, 1, 3, 1), 18 * 18 + 21 - 500, 0);
    assert_contains(logged(), "skipped b/grey.npy: it has 1 channel, and the data has 2");
    assert_contains(logged(), "skipped b/list.npy: it is a list of numbers");
    assert_contains(logged(), "not read: 1 .png");

    write_npy("slices/a.npy", LAYOUT("<i2", "False", "20, 18, 18"), values, sizeof values);
    write_npy("slices/b.npy", LAYOUT("<i2", "True", "18, 18"), values, sizeof values);
    assert_ok(load(scratch("slices")));
    assert_int_equal(data.samples.count, 21);
    assert_near(pixel(19, 0, 0, 0), 19 * 18 * 18 - 500, 0);
    assert_near(pixel(20, 0, 1, 0), 18 - 500, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_same_picture),
        cmocka_unit_test(files_that_are_cut_off_are_skipped),
        cmocka_unit_test(what_is_too_large_or_unsupported_is_named),
        cmocka_unit_test(webp_keeps_transparency_and_its_greys_are_grey),
        cmocka_unit_test(a_gif_keeps_its_transparent_colour),
        cmocka_unit_test(a_pgm_keeps_its_twelve_bits),
        cmocka_unit_test(tiffs_keep_floats_signs_and_packed_bits),
        cmocka_unit_test(the_channels_of_a_hyperstack_are_not_taken_for_pictures),
        cmocka_unit_test(tiles_and_planes_give_each_channel),
        cmocka_unit_test(every_page_of_a_stack_is_a_picture),
        cmocka_unit_test(a_folder_of_arrays_is_pictures),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
