/* A config that release 0.1.0 recorded must give the data that it gave then, or its run cannot
 * resume. The hashes are those that the release recorded for these files; never remake them. */
#include "tests/master/data/painting.h"
#include "tests/master/data/samples.h"

/* Also from the config as this version records it again. */
static void assert_as_released(const char *path, const char *sha256)
{
    char settings[160];
    snprintf(settings, sizeof settings, "sha256: '%s', image_size: auto, channels: auto", sha256);
    assert_ok(load_with(path, settings));
    assert_string_equal(digest.text, sha256);

    qd_config config;
    qd_bytes text = {0};
    assert_ok(qd_config_load(&config, scratch("config.yml"), NULL, 0, &err));
    qd_config_write_yaml(&config, &text);
    qd_config_release(&config);
    assert_ok(qd_config_load(&config, scratch_file("again.yml", text.data), NULL, 0, &err) &&
              qd_data_load(&config, &digest, &err));
    assert_string_equal(digest.text, sha256);
    qd_config_release(&config);
    qd_bytes_release(&text);

    assert_ok(load(path));
    assert_string_not_equal(digest.text, sha256);
}

static int pattern(int x, int y, int channel)
{
    return (7 * x + 13 * y + 61 * channel) % 256;
}

static void folders_give_the_released_data(void **state)
{
    write_image("mixed/train/a/1.png", (picture){96, 40, pattern, RGBA});
    write_image("mixed/train/a/2.png", (picture){96, 40, pattern, RGB, true});
    write_image("mixed/train/b/1.tif", (picture){96, 40, pattern, RGBA});
    write_image("mixed/train/b/2.tif", (picture){96, 40, pattern, GREY_ALPHA, true});
    append_tiff(write_image("mixed/test/b/1.tif", (picture){96, 40, pattern, GREY, true}),
                (picture){96, 40, pattern, RGB});
    scratch_file("mixed/train/b/3.pgm", "P5 2 2 255\nabcd");
    scratch_file("mixed/train/b/4.png", "P5 2 2 255\nabcd");
    assert_as_released(scratch("mixed"),
                       "d28403af4e5469c16b1d03537b7ba191034beaa723295f8c940057fc28cc9303");

    write_image("grey/1.png", (picture){8, 8, grey_slope, RGB});
    assert_as_released(scratch("grey"),
                       "5e49b42abaabd1f99033e0ff0a91694b31d9371b73e43992fb844bed973b1885");
}

static void arrays_give_the_released_data(void **state)
{
    int16_t scan[512];
    uint8_t bytes[512], mask[512];
    float floats[512];
    for (int i = 0; i < 512; i++) {
        scan[i] = (int16_t)(i * 37 % 2400 - 1000);
        bytes[i] = (uint8_t)(i * 37);
        mask[i] = i % 3 == 0;
        floats[i] = (float)bytes[i] / 300;
    }
    assert_as_released(write_npy("scan.npy", LAYOUT("<i2", "False", "8, 8, 8"), scan, sizeof scan),
                       "b7427be106a9940157838767168719b0d2beecc4b34a3998dce08016a67a12bf");
    assert_as_released(
        write_npy("four.npy", LAYOUT("|u1", "False", "2, 8, 8, 4"), bytes, sizeof bytes),
        "278a276216ff08c8f2e1dd177452f9aa6ea6b9fe249e62d290784a1d89922f81");
    assert_as_released(write_npy("mask.npy", LAYOUT("|u1", "False", "8, 8, 8"), mask, sizeof mask),
                       "21df586881cbc17960751454dde5a9d6b0fe7bd6619ab758dbfb4396c186ecb8");
    assert_as_released(
        write_npy("unit.npy", LAYOUT("<f4", "True", "2, 4, 8, 8"), floats, sizeof floats),
        "d51017b23630ff0fd2ec3be7ec0a8b47ae97bba16d16fea1c2f21d552e477208");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folders_give_the_released_data),
        cmocka_unit_test(arrays_give_the_released_data),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
