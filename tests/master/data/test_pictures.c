/* Folders of images, as people have them. */
#include "tests/master/data/painting.h"

#include <fcntl.h>
#include <sys/stat.h>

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

static void transparency_is_kept_or_shows_white(void **state)
{
    write_image("alpha/a.png", (picture){16, 4, fading, RGBA});
    write_image("alpha/b.png", (picture){16, 4, fading, GREY_ALPHA, true});
    write_image("alpha/c.tif", (picture){16, 4, fading, RGBA});
    write_image("alpha/d.tif", (picture){16, 4, fading, GREY_ALPHA});
    assert_ok(load(scratch("alpha")));
    assert_shape(4, 4, 16);
    assert_true(scaling.alpha && scaling.dtype == QD_PIXEL_UINT8);
    for (int i = 0; i < 4; i++)
        assert_sample(i, fading, 0);
    assert_ok(load_with(scratch("alpha"), "alpha: keep, channels: 1"));
    assert_shape(2, 4, 16);
    assert_near(pixel(3, 1, 5, 0), 85, 0);
    static const char *const flattening[] = {"alpha: white", "channels: 3"};
    for (int i = 0; i < 8; i++) {
        assert_ok(load_with(scratch("alpha"), flattening[i / 4]));
        assert_int_equal(scaling.kind, QD_DATA_BYTES);
        assert_sample(i % 4, fading_on_white, 0);
    }
}

/* Opaque red stripes between transparent green ones. */
static int red_on_hidden_green(int x, int y, int channel)
{
    return channel != 2 && (channel == 1) == x % 2 ? 255 : 0;
}

static void hidden_colours_do_not_bleed_into_resized_pictures(void **state)
{
    write_image("hidden/a.png", (picture){32, 32, red_on_hidden_green, RGBA});
    assert_ok(load_with(scratch("hidden"), "image_size: 8"));
    const int expected[] = {255, 0, 0, 128};
    for (int channel = 0; channel < 4; channel++)
        assert_near(pixel(0, channel, 4, 4), expected[channel], 1);
}

static void grey_that_is_stored_in_colour_is_grey(void **state)
{
    write_image("greys/a.png", (picture){16, 12, grey_slope, RGB});
    write_image("greys/b.jpg", (picture){16, 12, grey_slope, RGB});
    write_image("greys/c.tif", (picture){16, 12, grey_slope, RGBA});
    assert_ok(load(scratch("greys")));
    assert_shape(1, 12, 16);
    for (int i = 0; i < 3; i++)
        assert_sample(i, grey_slope, i == 1);
    assert_contains(logged(), "hold only greys");
    assert_ok(load_with(scratch("greys"), "channels: stored"));
    assert_shape(3, 12, 16);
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

    assert_ok(load_with(scratch("large"), "image_size: 6x4, channels: 3"));
    assert_ok(load_to_compare(scratch("sizes")));
    assert_shape(3, 4, 6);
    assert_int_equal(data.samples.count, 3);
    assert_rejected(load_with(scratch("large"), "image_size: 6x"), "such as 96x64");
}

static void proportions_are_kept(void **state)
{
    static const struct {
        int width, height, others_width, others_height, sample_width, sample_height;
    } sets[] = {{128, 32, 128, 32, 128, 32}, {640, 480, 400, 300, 64, 48},
                {90, 160, 90, 160, 40, 64},  {200, 100, 100, 200, 64, 64},
                {60, 30, 50, 24, 32, 16},    {800, 100, 900, 100, 128, 16}};
    for (size_t i = 0; i < QD_COUNT(sets); i++) {
        write_image("proportions/a.png",
                    (picture){sets[i].width, sets[i].height, coarse_slope, GREY});
        write_image("proportions/b.png",
                    (picture){sets[i].others_width, sets[i].others_height, coarse_slope, GREY});
        assert_ok(load(scratch("proportions")));
        assert_shape(1, sets[i].sample_height, sets[i].sample_width);
        if (!i)
            assert_sample(0, coarse_slope, 0);
    }
    assert_ok(load_with(scratch("proportions"), "image_size: square"));
    assert_shape(1, 64, 64);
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
    assert_ok(load_with(scratch("pets/"), "hold_out: none"));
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
        "folder/a.txt",           "folder/b.TXT",          "folder/c.svg",
        "folder/empty.png",       "folder/run/config.yml", "folder/run/logs/master.lock",
        "folder/best/mixture.yml"};
    for (size_t i = 0; i < QD_COUNT(clutter); i++)
        scratch_file(clutter[i], "");
    write_image("folder/run/real.png", (picture){16, 12, slope, GREY});
    write_image("folder/best/mixture-1.png", (picture){16, 12, slope, GREY});
    TIFF *odd =
        TIFFOpen(write_image("folder/complex.tif", (picture){16, 12, slope, GREY, true}), "r+");
    TIFFSetField(odd, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_COMPLEXINT);
    TIFFClose(odd);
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
    assert_contains(logged(), "not read: 2 .txt, 1 .svg\n");
    assert_contains(logged(), "skipped complex.tif: a TIFF with 16 bits a value, sample format 5");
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
    assert_ok(load_with(scratch("dark"), "precision: bytes"));
    assert_contains(logged(), "nearly black, at most 14 of 255");
    write_image("dark/b.tif", (picture){8, 8, slope, GREY, true});
    assert_ok(load_with(scratch("dark"), "precision: bytes"));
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
        cmocka_unit_test(transparency_is_kept_or_shows_white),
        cmocka_unit_test(hidden_colours_do_not_bleed_into_resized_pictures),
        cmocka_unit_test(grey_that_is_stored_in_colour_is_grey),
        cmocka_unit_test(proportions_are_kept),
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
