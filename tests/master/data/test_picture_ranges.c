/* Pictures that are not plain bytes: their types, ranges and channels. */
#include "tests/master/data/painting.h"
#include "tests/master/data/samples.h"

enum { COUNT = 40, SIDE = 8 };

static uint16_t words[COUNT][SIDE][SIDE];

/* From 100 to 900, with each value in two neighbours. */
static void fill_words(void)
{
    for (int i = 0; i < COUNT * SIDE * SIDE; i++)
        words[i / 64][i / 8 % 8][i % 8] = (uint16_t)(100 + i / 2 % 801);
}

static bool load_words(const char *settings)
{
    return load_with(NPY("<u2", "False", "40, 8, 8", words), settings);
}

#define assert_range(channel, lowest, highest)                                                     \
    check(scaling.low[channel] == (lowest) && scaling.high[channel] == (highest),                  \
          "the range is %g to %g", scaling.low[channel], scaling.high[channel])

static void values_come_back_exactly_and_fill_the_networks_range(void **state)
{
    int16_t scan[2][SIDE][SIDE];
    for (int i = 0; i < 128; i++)
        scan[i / 64][i / 8 % 8][i % 8] = (int16_t)(511 * i - 32768);
    assert_ok(load(NPY("<i2", "False", "2, 8, 8", scan)));
    assert_string_equal(data.scaling, "{\"kind\":\"pictures\",\"dtype\":\"int16\",\"low\":[-32768],"
                                      "\"high\":[32129],\"alpha\":false}");
    assert_int_equal(qd_scaling_format(data.scaling), 2);
    for (int i = 0; i < 128; i++)
        assert_near(pixel(i / 64, 0, i % 8, i / 8 % 8), 511 * i - 32768, 0);
    assert_near(((const float *)data.values)[0], -1, 0);
    assert_near(((const float *)data.values)[127], 1, 0);

    assert_ok(load_with(scratch("array.npy"), "range: [-1000, 0]"));
    assert_range(0, -1000, 0);
    assert_near(pixel(0, 0, 0, 0), -1000, 0);
    assert_near(pixel(1, 0, 0, 0), -64, 0);
    assert_rejected(load_with(scratch("array.npy"), "range: [0, 40000]"), "int16 can hold");
    assert_rejected(load_with(scratch("array.npy"), "range: [5, 5]"), "must rise");
}

static void hot_pixels_are_clipped(void **state)
{
    fill_words();
    words[3][0][0] = 65535;
    assert_ok(load_words(""));
    assert_range(0, 100, 900);
    assert_near(pixel(3, 0, 0, 0), 900, 0);
    assert_contains(logged(), "hot or dead");

    for (int i = 0; i < COUNT; i++)
        words[i][0][0] = (uint16_t)(60000 + i);
    assert_ok(load_words("image_size: 4"));
    assert_range(0, 100, 900);
}

static void small_bright_things_are_not(void **state)
{
    fill_words();
    words[3][4][4] = words[3][5][4] = 30000;
    assert_ok(load_words(""));
    assert_range(0, 100, 30000);
    assert_null(strstr(logged(), "hot or dead"));

    fill_words();
    for (int i = 0; i < COUNT; i += 4)
        words[i][i / 8][i % 8] = 20000;
    assert_ok(load_words(""));
    assert_range(0, 100, 20000);

    memset(words, 0, sizeof words);
    words[7][1][1] = 1;
    assert_ok(load_words(""));
    assert_near(pixel(7, 0, 1, 1), 1, 0);
}

static int dim_slope(int x, int y, int channel)
{
    return x + y;
}

static void dim_files_are_scaled_to_what_they_use(void **state)
{
    write_image("camera/a.png", (picture){8, 8, dim_slope, GREY, true});
    write_image("camera/b.tif", (picture){8, 8, dim_slope, RGB, true});
    write_image("camera/c.png", (picture){8, 8, slope, GREY});
    assert_ok(load(scratch("camera")));
    assert_shape(1, 8, 8);
    assert_int_equal(scaling.dtype, QD_PIXEL_UINT16);
    assert_range(0, 0, 14 * 257);
    for (int i = 0; i < 2; i++)
        assert_near(pixel(i, 0, 2, 3), 5 * 257, 0);
    assert_near(pixel(2, 0, 0, 0), 20 * 14 * 257 / 255.0, 0.5);
    assert_contains(logged(), "1 of the pictures have only 8 bits");

    write_image("masks/a.png", (picture){8, 8, dim_slope, GREY});
    assert_ok(load(scratch("masks")));
    assert_int_equal(scaling.dtype, QD_PIXEL_UINT8);
    assert_range(0, 0, 14);
    assert_near(pixel(0, 0, 2, 3), 5, 0);
}

static void a_fourth_channel_is_no_alpha_unless_the_config_says_so(void **state)
{
    uint8_t values[1][SIDE][SIDE][4];
    for (int i = 0; i < 256; i++)
        values[0][i / 32][i / 4 % 8][i % 4] = (uint8_t)(i % 4 == 3 ? i >= 128 : i);
    assert_ok(load(NPY("|u1", "False", "1, 8, 8, 4", values)));
    assert_shape(4, 8, 8);
    assert_false(scaling.alpha);
    assert_range(0, 0, 255);
    assert_range(3, 0, 1);
    for (int i = 0; i < 256; i++)
        assert_near(pixel(0, i % 4, i / 4 % 8, i / 32), ((const uint8_t *)values)[i], 0);
    assert_ok(load_with(scratch("array.npy"), "alpha: keep"));
    assert_true(scaling.alpha);
    assert_ok(load_with(scratch("array.npy"), "alpha: white"));
    assert_shape(3, 8, 8);
    assert_near(pixel(0, 0, 0, 0), 255, 0);
}

static void colours_share_a_range_and_other_channels_have_their_own(void **state)
{
    float values[6][SIDE][SIDE];
    for (int i = 0; i < 6 * 64; i++)
        values[i / 64][i / 8 % 8][i % 8] = (float)i / 2;
    assert_ok(load(NPY("<f4", "False", "2, 3, 8, 8", values)));
    assert_range(1, 0, 191.5);
    assert_ok(load(NPY("<f4", "False", "1, 6, 8, 8", values)));
    assert_shape(6, 8, 8);
    assert_range(1, 32, 63.5);
    assert_ok(load(NPY("<f4", "False", "1, 4, 4, 24", values)));
    assert_shape(4, 4, 24);
    assert_ok(load(NPY("<f4", "False", "1, 5, 5, 15", values)));
    assert_shape(15, 5, 5);

    for (int i = 0; i < 64; i++)
        values[2][i / 8][i % 8] *= 1000;
    assert_ok(load(NPY("<f4", "False", "1, 3, 8, 8", values)));
    assert_range(0, 0, 31.5);
}

static void wide_integers_that_hold_bytes_are_bytes(void **state)
{
    int64_t values[64];
    for (int i = 0; i < 64; i++)
        values[i] = 100 + i;
    assert_ok(load(NPY("<i8", "False", "1, 8, 8", values)));
    assert_int_equal(scaling.kind, QD_DATA_BYTES);
    assert_int_equal(byte_at(5), 105);
    values[0] = values[1] = -1;
    assert_ok(load(NPY("<i8", "False", "1, 8, 8", values)));
    assert_int_equal(scaling.dtype, QD_PIXEL_INT32);
}

static void other_pictures_get_the_training_datas_scaling(void **state)
{
    fill_words();
    assert_ok(load_words(""));
    write_image("others/a.png", (picture){8, 8, dim_slope, GREY, true});
    assert_ok(load_to_compare(scratch("others")));
    assert_contains(data.scaling, "\"low\":[100],\"high\":[900]");
    const int expected[] = {100, 257, 514, 771, 900};
    for (int x = 0; x < 5; x++)
        assert_near(pixel(0, 0, x, 0), expected[x], 0);
}

static void a_faulty_scaling_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"\"dtype\":\"bool\",\"low\":[0],\"high\":[1]", "dtype is missing or unknown"},
        {"\"dtype\":\"uint8\",\"low\":[0,0],\"high\":[1,1]", "each of 1 channels"},
        {"\"dtype\":\"uint8\",\"low\":[0],\"high\":[256]", "no range that uint8 holds"},
        {"\"dtype\":\"int16\",\"low\":[2],\"high\":[1]", "no range that int16 holds"},
        {"\"dtype\":\"uint8\",\"low\":[0],\"high\":[1],\"alpha\":true", "2 or 4 channels"}};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        char text[128];
        snprintf(text, sizeof text, "{\"kind\":\"pictures\",%s}", cases[i][0]);
        qd_scaling_release(&scaling);
        assert_rejected(qd_scaling_parse(&scaling, text, (qd_shape){1, 2, 2}, &err), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_come_back_exactly_and_fill_the_networks_range),
        cmocka_unit_test(hot_pixels_are_clipped),
        cmocka_unit_test(small_bright_things_are_not),
        cmocka_unit_test(dim_files_are_scaled_to_what_they_use),
        cmocka_unit_test(a_fourth_channel_is_no_alpha_unless_the_config_says_so),
        cmocka_unit_test(colours_share_a_range_and_other_channels_have_their_own),
        cmocka_unit_test(wide_integers_that_hold_bytes_are_bytes),
        cmocka_unit_test(other_pictures_get_the_training_datas_scaling),
        cmocka_unit_test(a_faulty_scaling_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
