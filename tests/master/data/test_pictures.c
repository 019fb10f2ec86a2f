/* Folders of images, as people have them. */
#include "tests/master/data/loading.h"

#include <fcntl.h>
#include <png.h>
#include <sys/stat.h>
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

static int slope(int x, int y, int channel)
{
    return channel == 3 ? 255 : 20 + 5 * x + 2 * y + 40 * channel;
}

static int grey_slope(int x, int y, int channel)
{
    return slope(x, y, channel == 3 ? 3 : 0);
}

static int samples_of(picture p)
{
    return p.colours == PALETTE ? 1 : QD_MIN((int)p.colours, 4);
}

/* A 16-bit value has two equal bytes, so their order does not matter. */
static uint8_t *row_of(picture p, int y)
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

static void write_png(FILE *file, picture p)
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

static void write_jpeg(FILE *file, picture p)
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

static void write_tiff(const char *path, picture p)
{
    TIFF *file = TIFFOpen(path, "w");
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
static const char *write_image(const char *name, picture p)
{
    const char *path = scratch_file(name, "");
    if (strcasestr(name, ".tif")) {
        write_tiff(path, p);
        return path;
    }
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    (strcasestr(name, ".png") ? write_png : write_jpeg)(file, p);
    fclose(file);
    return path;
}

static void assert_sample(size_t sample, painter *paint, int tolerance)
{
    size_t at = sample * data.samples.size;
    for (int c = 0; c < data.shape.channels; c++)
        for (int y = 0; y < data.shape.height; y++)
            for (int x = 0; x < data.shape.width; x++, at++)
                check(abs(byte_at(at) - paint(x, y, c)) <= tolerance,
                      "sample %zu has %d, not %d, at (%d, %d) of channel %d", sample, byte_at(at),
                      paint(x, y, c), x, y, c);
}

static void every_storage_gives_the_same_picture(void **state)
{
    static const struct {
        const char *name;
        colours colours;
        bool sixteen_bits;
    } files[] = {
        {"all/a.png", RGB},        {"all/b.PNG", RGBA},       {"all/c.png", PALETTE},
        {"all/d.png", RGB, true},  {"all/e.tif", RGB},        {"all/f.tiff", RGBA, true},
        {"all/g.tif", CMYK},       {"all/h.jpg", RGB},        {"all/i.JPEG", CMYK},
        {"all/j.png", GREY},       {"all/k.png", GREY_ALPHA}, {"all/l.png", GREY, true},
        {"all/m.tif", GREY, true}, {"all/n.jpg", GREY},
    };
    for (size_t i = 0; i < QD_COUNT(files); i++)
        write_image(files[i].name,
                    (picture){16, 12, slope, files[i].colours, files[i].sixteen_bits});
    assert_int_equal(rename(scratch("all/a.png"), scratch("all/a-misnamed.jpg")), 0);
    assert_ok(load(scratch("all")));
    assert_shape(3, 12, 16);
    assert_int_equal(data.samples.count, QD_COUNT(files));
    assert_int_equal(data.classes, 0);
    for (size_t i = 0; i < QD_COUNT(files); i++)
        assert_sample(i, files[i].colours < RGB ? grey_slope : slope,
                      strcasestr(files[i].name, ".jp") ? 2 : 0);
    assert_contains(logged(),
                    "2 grey, 3 RGB, 1 palette, 2 CMYK, 2 with alpha, 4 16-bit; cropped 0");

    assert_ok(load_with(scratch("all"), "channels: 1"));
    assert_int_equal(byte_at(0), 53); /* 0.299 * 20 + 0.587 * 60 + 0.114 * 100 */
}

static int fading(int x, int y, int channel)
{
    return channel == 3 ? 17 * x : 0;
}

static int fading_on_white(int x, int y, int channel)
{
    return 255 - 17 * x;
}

static void transparency_shows_white(void **state)
{
    write_image("alpha/a.png", (picture){16, 4, fading, RGBA});
    write_image("alpha/b.png", (picture){16, 4, fading, GREY_ALPHA, true});
    write_image("alpha/c.tif", (picture){16, 4, fading, RGBA});
    write_image("alpha/d.tif", (picture){16, 4, fading, GREY_ALPHA});
    assert_ok(load(scratch("alpha")));
    for (int i = 0; i < 4; i++)
        assert_sample(i, fading_on_white, 0);
}

static int turn; /* the orientation that `turned` stores a slope of 16 x 8 for */

static int turned(int x, int y, int channel)
{
    const int shown[][2] = {{x, y}, {15 - x, y}, {15 - x, 7 - y}, {x, 7 - y},
                            {y, x}, {15 - y, x}, {15 - y, 7 - x}, {y, 7 - x}};
    return slope(shown[turn - 1][0], shown[turn - 1][1], channel);
}

static void pictures_stand_as_a_viewer_shows_them(void **state)
{
    static const char *const endings[] = {"jpg", "png", "tif"};
    for (turn = 1; turn <= 8; turn++)
        for (size_t i = 0; i < QD_COUNT(endings); i++) {
            char name[32];
            snprintf(name, sizeof name, "turned/%d.%s", turn, endings[i]);
            write_image(name, (picture){turn < 5 ? 16 : 8, turn < 5 ? 8 : 16, turned, GREY,
                                        .orientation = turn});
        }
    assert_ok(load(scratch("turned")));
    assert_shape(1, 8, 16);
    for (int i = 0; i < 24; i++)
        assert_sample(i, grey_slope, 1);
}

/* 120 x 80: fine stripes in the central square, between black margins. */
static int striped(int x, int y, int channel)
{
    return x >= 20 && x < 100 && x % 2 ? 255 : 0;
}

static int middle_grey(int x, int y, int channel)
{
    return 128;
}

static int coarse_slope(int x, int y, int channel)
{
    return (x + y) / 8;
}

static void other_sizes_are_cropped_and_resized_without_aliasing(void **state)
{
    write_image("sizes/a.png", (picture){120, 80, striped, GREY});
    write_image("sizes/b.png", (picture){40, 50, middle_grey, GREY});
    write_image("sizes/c.png", (picture){5, 5, middle_grey, GREY});
    assert_ok(load(scratch("sizes")));
    assert_shape(1, 32, 32);
    assert_contains(logged(), "cropped 2 and resized 3 to 32x32 grey");
    assert_ok(load_with(scratch("sizes"), "image_size: 8"));
    assert_sample(0, middle_grey, 25);
    assert_near(byte_at(3), 128, 1);
    assert_sample(1, middle_grey, 0);
    assert_sample(2, middle_grey, 0);

    /* Its decoder reduces a large JPEG. */
    write_image("large/a.jpg", (picture){640, 512, coarse_slope, GREY});
    write_image("large/b.png", (picture){640, 512, coarse_slope, GREY});
    assert_ok(load_with(scratch("large"), "image_size: 16"));
    for (int i = 0; i < 256; i++)
        assert_near(byte_at(i), byte_at(256 + i), 1);

    assert_ok(qd_data_load_images(scratch("sizes"), (qd_shape){3, 4, 6}, &digest, &err));
    qd_dataset_release(&data);
    assert_ok(qd_dataset_open(&data, backend, &digest, &err));
    assert_shape(3, 4, 6);
}

static void one_late_colour_image_makes_all_colour(void **state)
{
    for (int i = 0; i < 40; i++) {
        char name[32];
        snprintf(name, sizeof name, "late/%02d.png", i);
        write_image(name, (picture){4, 4, slope, i == 39 ? RGB : GREY});
    }
    assert_ok(load(scratch("late")));
    assert_int_equal(data.samples.count, 40);
    assert_shape(3, 4, 4);
    assert_sample(39, slope, 0);
}

static void subfolders_are_labels(void **state)
{
    static const char *const names[] = {"pets/all/test/dog/a.png", "pets/all/train/cat/2020/a.png",
                                        "pets/all/train/cat/b.png", "pets/all/train/dog/a.png"};
    for (size_t i = 0; i < QD_COUNT(names); i++)
        write_image(names[i], (picture){4, 4, slope, GREY});
    scratch_file("pets/all/train/cow/broken.png", "");
    assert_int_equal(symlink("..", scratch("pets/all/loop")), 0);
    assert_ok(load(scratch("pets/")));
    assert_int_equal(data.samples.count, 4);
    assert_int_equal(data.classes, 2);
    for (int i = 0; i < 4; i++)
        assert_int_equal(qd_dataset_label(&data, i), strstr(names[i], "dog") != NULL);
    assert_ok(load_with(scratch("pets"), "labels: none"));
    assert_int_equal(data.classes, 0);
}

static void classes_keep_their_folders_names(void **state)
{
    static const char *const folders[] = {"1", "2", "10", "apple", "Zebra", "été", "\xe9t\xe9\n"};
    for (size_t i = 0; i < QD_COUNT(folders); i++) {
        char name[32];
        snprintf(name, sizeof name, "named/%s/a.png", folders[i]);
        write_image(name, (picture){4, 4, slope, GREY});
    }
    scratch_file("named/3/broken.png", "");
    scratch_file("named/broken.png", "");
    for (int cached = 0; cached < 2; cached++) {
        assert_ok(load(scratch("named")));
        assert_string_equal(
            qd_classes_label_of(qd_dataset_classes(&data), 0).text,
            "7 classes: \"1\", \"10\", \"2\", \"Zebra\", \"apple\", \"été\", \"\\xe9t\\xe9\\x0a\"");
        assert_null(strstr(logged(), "beside the class folders"));
    }
    qd_digest before = digest;
    assert_int_equal(rename(scratch("named/apple"), scratch("named/avocado")), 0);
    assert_ok(load(scratch("named")));
    assert_string_equal(cJSON_GetArrayItem(data.class_names, 4)->valuestring, "avocado");
    assert_string_equal(digest.text, before.text);

    write_image("named/stray.png", (picture){4, 4, slope, GREY});
    for (int cached = 0; cached < 2; cached++) {
        assert_ok(load(scratch("named")));
        assert_contains(qd_classes_label_of(qd_dataset_classes(&data), 0).text,
                        "8 classes: \"\", \"1\"");
        assert_contains(logged(), "1 picture beside the class folders, such as stray.png");
    }
}

static void clutter_and_damage_change_nothing_but_the_log(void **state)
{
    write_image("folder/good.png", (picture){16, 12, slope, GREY});
    assert_ok(load(scratch("folder")));
    qd_digest clean = digest;
    static const char *const clutter[] = {
        "folder/._good.png",      "folder/.cache/a.png",   "folder/__MACOSX/a.png",
        "folder/a.txt",           "folder/b.TXT",          "folder/c.webp",
        "folder/empty.png",       "folder/run/config.yml", "folder/run/logs/master.lock",
        "folder/best/mixture.yml"};
    for (size_t i = 0; i < QD_COUNT(clutter); i++)
        scratch_file(clutter[i], "");
    write_image("folder/run/real.png", (picture){16, 12, slope, GREY});
    write_image("folder/best/mixture-1.png", (picture){16, 12, slope, GREY});
    TIFF *with_sign =
        TIFFOpen(write_image("folder/signed.tif", (picture){16, 12, slope, GREY, true}), "r+");
    TIFFSetField(with_sign, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_INT);
    TIFFClose(with_sign);
    assert_int_equal(symlink("nowhere", scratch("folder/link.png")), 0);
    assert_int_equal(mkfifo(scratch("folder/pipe.png"), 0600), 0);
    static const char *const cut[] = {"folder/cut.png", "folder/cut.jpg", "folder/cut.tif"};
    for (int tenths = 9; tenths > 0; tenths--) {
        for (size_t i = 0; i < QD_COUNT(cut); i++) {
            struct stat info;
            assert_int_equal(stat(write_image(cut[i], (picture){24, 24, slope, RGB}), &info), 0);
            assert_int_equal(truncate(scratch("%s", cut[i]), info.st_size * tenths / 10), 0);
        }
        assert_ok(load(scratch("folder")));
        assert_string_equal(digest.text, clean.text);
        assert_contains(logged(), "skipped cut.png: it is truncated");
        assert_contains(logged(), "skipped cut.jpg: it is truncated");
        assert_contains(logged(), "skipped cut.tif: it is truncated");
    }
    assert_contains(logged(), "not read: 2 .txt, 1 .webp\n");
    assert_contains(logged(), "skipped signed.tif: its values are signed");
    assert_null(strstr(logged(), "._good"));
    assert_int_equal(unlink(scratch("folder/good.png")), 0);
    assert_rejected(load(scratch("folder")), "no usable images");
    assert_contains(logged(), "skipped empty.png");
}

static int dim_slope(int x, int y, int channel)
{
    return x + y + channel;
}

static void nearly_black_pictures_get_a_warning(void **state)
{
    write_image("dark/a.tif", (picture){8, 8, dim_slope, GREY, true});
    assert_ok(load(scratch("dark")));
    assert_contains(logged(), "nearly black, at most 14 of 255");
    write_image("dark/b.tif", (picture){8, 8, slope, GREY, true});
    assert_ok(load(scratch("dark")));
    assert_null(strstr(logged(), "nearly black"));
}

static void the_cache_goes_by_contents(void **state)
{
    struct stat before;
    assert_int_equal(stat(write_image("kept/a.tif", (picture){4, 4, slope, GREY}), &before), 0);
    assert_ok(load(scratch("kept")));
    assert_null(strstr(logged(), "decoded earlier"));
    assert_int_equal(rename(scratch("kept"), scratch("moved")), 0);
    assert_ok(load(scratch("moved")));
    assert_contains(logged(), "decoded earlier");

    /* The same size and time. */
    const char *path = write_image("moved/a.tif", (picture){4, 4, middle_grey, GREY});
    assert_int_equal(
        utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
    assert_ok(load(scratch("moved")));
    assert_sample(0, middle_grey, 0);

    assert_ok(qd_file_write(scratch("cache/blobs/%s", digest.text), "damaged", 7, &err));
    assert_ok(load(scratch("moved")));
    assert_sample(0, middle_grey, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_storage_gives_the_same_picture),
        cmocka_unit_test(transparency_shows_white),
        cmocka_unit_test(pictures_stand_as_a_viewer_shows_them),
        cmocka_unit_test(other_sizes_are_cropped_and_resized_without_aliasing),
        cmocka_unit_test(one_late_colour_image_makes_all_colour),
        cmocka_unit_test(subfolders_are_labels),
        cmocka_unit_test(classes_keep_their_folders_names),
        cmocka_unit_test(clutter_and_damage_change_nothing_but_the_log),
        cmocka_unit_test(nearly_black_pictures_get_a_warning),
        cmocka_unit_test(the_cache_goes_by_contents),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
