#include "tests/support/check.h"

#include "master/export/image.h"

#include <glob.h>
#include <jpeglib.h>
#include <png.h>
#include <signal.h>
#include <sys/resource.h>

enum { MOST_VALUES = 1 << 16 };

static float samples[MOST_VALUES];
static struct {
    qd_shape shape;
    uint8_t bytes[MOST_VALUES]; /* [height, width, channels] */
} seen;

static float value_of(int byte)
{
    return (float)byte / 127.5F - 1;
}

static void read_png(const char *path)
{
    png_image image = {.version = PNG_IMAGE_VERSION};
    assert_true(png_image_begin_read_from_file(&image, path));
    seen.shape = (qd_shape){(int)PNG_IMAGE_PIXEL_CHANNELS(image.format), (int)image.height,
                            (int)image.width};
    assert_true(png_image_finish_read(&image, NULL, seen.bytes, 0, NULL));
}

static void read_jpeg(const char *path)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct codec = {.err = jpeg_std_error(&errors)};
    FILE *file = fopen(path, "rb");
    check(file, "cannot open %s", path);
    jpeg_create_decompress(&codec);
    jpeg_stdio_src(&codec, file);
    jpeg_read_header(&codec, TRUE);
    jpeg_start_decompress(&codec);
    seen.shape =
        (qd_shape){codec.output_components, (int)codec.output_height, (int)codec.output_width};
    for (JSAMPROW row = seen.bytes; codec.output_scanline < codec.output_height;
         row += seen.shape.width * seen.shape.channels)
        jpeg_read_scanlines(&codec, &row, 1);
    jpeg_finish_decompress(&codec);
    assert_int_equal(errors.num_warnings, 0);
    jpeg_destroy_decompress(&codec);
    fclose(file);
}

static void write_and_read(qd_image_format format, int count, qd_shape shape)
{
    const char *path = scratch("picture.%s", qd_picture_extension(format));
    assert_ok(qd_picture_write(path, format, samples, count, shape, false, &err));
    (format == QD_IMAGE_PNG ? read_png : read_jpeg)(path);
}

static void every_byte_survives_png(void **state)
{
    const qd_shape shape = {1, 8, 32};
    for (int byte = 0; byte < 256; byte++)
        samples[byte] = value_of(byte);
    write_and_read(QD_IMAGE_PNG, 1, shape);
    assert_true(qd_shape_equal(seen.shape, shape));
    for (int byte = 0; byte < 256; byte++)
        assert_int_equal(seen.bytes[byte], byte);
}

static void wild_values_are_clamped(void **state)
{
    const float wild[] = {NAN, INFINITY, -INFINITY, 1e30F, -1.5F};
    const uint8_t expected[] = {0, 255, 0, 255, 0};
    memcpy(samples, wild, sizeof wild);
    write_and_read(QD_IMAGE_PNG, 1, (qd_shape){1, 1, QD_COUNT(wild)});
    assert_memory_equal(seen.bytes, expected, sizeof expected);
}

static void both_formats_keep_channels_and_orientation(void **state)
{
    for (qd_image_format format = QD_IMAGE_PNG; format <= QD_IMAGE_JPG; format++)
        for (int channels = 1; channels <= 3; channels += 2) {
            const qd_shape shape = {channels, 10, 20};
            for (int i = 0; i < qd_shape_size(shape); i++)
                samples[i] = value_of(i / 200 * 70 + i / 20 % 10 * 5 + i % 20 * 2);
            write_and_read(format, 1, shape);
            assert_true(qd_shape_equal(seen.shape, shape));
            for (int i = 0; i < qd_shape_size(shape); i++) {
                int pixel = i / channels;
                int expected = i % channels * 70 + pixel / 20 * 5 + pixel % 20 * 2;
                assert_near(seen.bytes[i], expected, format == QD_IMAGE_JPG ? 4 : 0);
            }
        }
}

static void several_samples_make_a_sheet(void **state)
{
    for (int i = 0; i < 10; i++)
        samples[i] = value_of(i + 1);
    write_and_read(QD_IMAGE_PNG, 5, (qd_shape){1, 1, 2});
    assert_true(qd_shape_equal(seen.shape, (qd_shape){1, 8, 14}));
    const uint8_t o = seen.bytes[0];
    const uint8_t upper[] = {o, o, 1, 2, o, o, 3, 4, o, o, 5, 6, o, o};
    const uint8_t lower[] = {o, o, 7, 8, o, o, 9, 10, o, o, o, o, o, o};
    assert_memory_equal(seen.bytes + 2 * 14, upper, 14);
    assert_memory_equal(seen.bytes + 5 * 14, lower, 14);
}

static void further_channels_stand_beside_the_first(void **state)
{
    for (int i = 0; i < 17; i++)
        samples[i] = value_of(i + 1);
    write_and_read(QD_IMAGE_PNG, 1, (qd_shape){2, 1, 2});
    assert_true(qd_shape_equal(seen.shape, (qd_shape){1, 1, 4}));
    assert_memory_equal(seen.bytes, "\1\2\3\4", 4);
    write_and_read(QD_IMAGE_PNG, 1, (qd_shape){4, 1, 1});
    assert_true(qd_shape_equal(seen.shape, (qd_shape){3, 1, 2}));
    assert_memory_equal(seen.bytes, "\1\2\3\4\4\4", 6);
    write_and_read(QD_IMAGE_PNG, 1, (qd_shape){17, 1, 1});
    assert_true(qd_shape_equal(seen.shape, (qd_shape){3, 1, 8}));
    for (int panel = 1; panel < 8; panel++)
        assert_int_equal(seen.bytes[3 * panel], 3 + 2 * panel);
}

static void white_and_black_show_where_they_are_opaque(void **state)
{
    const float icon[] = {1, 1, -1, -1, 1, -1, 1, -1};
    assert_ok(qd_picture_write(scratch("icon.png"), QD_IMAGE_PNG, icon, 1, (qd_shape){2, 1, 4},
                               true, &err));
    read_png(scratch("icon.png"));
    assert_true(qd_shape_equal(seen.shape, (qd_shape){1, 1, 4}));
    assert_int_equal(seen.bytes[0], 255);
    assert_int_equal(seen.bytes[2], 0);
    assert_near(seen.bytes[1], 128, 32);
    assert_int_equal(seen.bytes[3], seen.bytes[1]);
}

static void a_sample_is_saved_in_its_own_units(void **state)
{
    const qd_shape shape = {2, 1, 3};
    const float sample[] = {-2, 0, 1, 1, NAN, 0.5F};
    qd_scaling scaling;
    assert_ok(qd_scaling_parse(&scaling,
                               "{\"kind\":\"pictures\",\"dtype\":\"uint16\",\"low\":[100,0],"
                               "\"high\":[4096,65535],\"alpha\":true}",
                               shape, &err));
    const char *path = scratch("own.png");
    assert_ok(qd_picture_save(path, QD_IMAGE_PNG, sample, shape, &scaling, &err));
    FILE *file = fopen(path, "rb");
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_read_png(png, info, PNG_TRANSFORM_SWAP_ENDIAN, NULL);
    assert_int_equal(png_get_color_type(png, info), PNG_COLOR_TYPE_GA);
    const uint16_t expected[] = {100, 65535, 2098, 0, 4096, 49151};
    assert_memory_equal(*png_get_rows(png, info), expected, sizeof expected);
    png_destroy_read_struct(&png, &info, NULL);
    fclose(file);

    assert_fails(qd_picture_save(path, QD_IMAGE_JPG, sample, shape, &scaling, &err), QD_BAD_INPUT,
                 "JPEG does not hold 2 channels of uint16 with alpha");
    scaling.dtype = QD_PIXEL_INT16;
    assert_false(qd_picture_fits(QD_IMAGE_PNG, shape, &scaling));
    scaling.dtype = QD_PIXEL_UINT8;
    assert_true(qd_picture_fits(QD_IMAGE_PNG, shape, &scaling));
    scaling.alpha = false;
    assert_false(qd_picture_fits(QD_IMAGE_PNG, shape, &scaling));
    qd_scaling_release(&scaling);
}

static void assert_only_the_old_file_is_left(const char *path)
{
    glob_t files;
    assert_int_equal(glob(scratch("kept/*"), 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    globfree(&files);
    assert_string_equal(file_text(path), "old");
}

static void what_cannot_be_drawn_is_an_error(void **state)
{
    const char *path = scratch_file("kept/picture", "old");
    assert_fails(qd_picture_write(path, QD_IMAGE_PNG, samples, 1, (qd_shape){0, 4, 4}, false, &err),
                 QD_BAD_INPUT, "make no picture");
    assert_fails(qd_picture_write(path, QD_IMAGE_PNG, samples, 0, (qd_shape){1, 4, 4}, false, &err),
                 QD_BAD_INPUT, "0 samples");
    /* Wider than libjpeg allows, so its error handler runs. */
    assert_fails(
        qd_picture_write(path, QD_IMAGE_JPG, samples, 1, (qd_shape){1, 1, 65536}, false, &err),
        QD_FAILED, "dimension");
    assert_only_the_old_file_is_left(path);
}

static void a_failed_write_keeps_the_old_file(void **state)
{
    const char *path = scratch_file("kept/picture", "old");
    for (int i = 0; i < MOST_VALUES; i++)
        samples[i] = sinf((float)i * (float)i);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    for (qd_image_format format = QD_IMAGE_PNG; format <= QD_IMAGE_JPG; format++) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
        bool written =
            qd_picture_write(path, format, samples, 1, (qd_shape){1, 256, 256}, false, &err);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_fails(written, QD_FAILED, "kept/picture: File too large");
        assert_only_the_old_file_is_left(path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_survives_png),
        cmocka_unit_test(wild_values_are_clamped),
        cmocka_unit_test(both_formats_keep_channels_and_orientation),
        cmocka_unit_test(several_samples_make_a_sheet),
        cmocka_unit_test(further_channels_stand_beside_the_first),
        cmocka_unit_test(white_and_black_show_where_they_are_opaque),
        cmocka_unit_test(a_sample_is_saved_in_its_own_units),
        cmocka_unit_test(what_cannot_be_drawn_is_an_error),
        cmocka_unit_test(a_failed_write_keeps_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
