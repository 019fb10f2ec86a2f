/* Which pictures count as copies. */
#include "tests/support/check.h"

#include "common/base/rng_keys.h"
#include "kernels/device/device.h"
#include "master/eval/nearest_pictures.h"

enum { COUNT = 30 };

typedef struct {
    int down, right;
    bool mirrored;
    float gain, offset;
} change;

/* A disc that all pictures share, under noise of their own. Pixels from outside are black. */
static void draw(float *to, qd_shape shape, int number, change how)
{
    for (int i = 0; i < qd_shape_size(shape); i++) {
        int x = i % shape.width, y = i / shape.width % shape.height - how.down;
        x = (how.mirrored ? shape.width - 1 - x : x) - how.right;
        int plane = i / shape.width / shape.height;
        double disc = hypot((double)x / shape.width - 0.5, (double)y / shape.height - 0.5) < 0.3;
        double noise = qd_draw_unit((qd_key){number, plane}, y * shape.width + x);
        bool inside = x >= 0 && x < shape.width && y >= 0 && y < shape.height;
        to[i] = inside ? (float)(0.5 * disc + 0.2 * noise - 0.4) * how.gain + how.offset : -1;
    }
}

/* Of the pictures from number `first` on, changed so. */
static int copies_among(qd_shape shape, int first, change how, bool skip_own)
{
    size_t size = qd_shape_size(shape);
    float *real = calloc(2 * COUNT * size, sizeof *real), *made = real + COUNT * size;
    uint32_t own[COUNT];
    qd_match matches[COUNT];
    char why[256];
    check(real, "out of memory");
    for (int i = 0; i < COUNT; i++) {
        own[i] = i;
        draw(real + i * size, shape, i, (change){.gain = 1});
        draw(made + i * size, shape, first + i, how);
    }
    qd_dataset data = {.backend = qd_device_open("cpu", why, sizeof why, &err),
                       .shape = shape,
                       .samples = {NULL, QD_SAMPLE_FLOATS, COUNT, (int)size},
                       .values = (const char *)real};
    assert_ok(data.backend && qd_nearest_pictures(&data, (qd_points){made, COUNT, (int)size},
                                                  skip_own ? own : NULL, 2, matches, &err));
    int copies = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_true(isfinite(matches[i].next_distance));
        assert_true(!qd_match_is_copy(matches[i]) || matches[i].index == own[i]);
        copies += qd_match_is_copy(matches[i]);
    }
    qd_device_close(data.backend);
    free(real);
    return copies;
}

static void a_changed_training_picture_is_a_copy_and_a_new_one_is_not(void **state)
{
    static const qd_shape shapes[] = {{1, 32, 32}, {3, 33, 47}, {4, 64, 64}};
    static const change changes[] = {{.gain = 1},
                                     {.gain = 1.3F, .offset = 0.2F},
                                     {.mirrored = true, .gain = 1},
                                     {2, -1, .gain = 1},
                                     {-1, 2, true, 0.8F, -0.1F}};
    for (const qd_shape *shape = shapes; shape < shapes + QD_COUNT(shapes); shape++) {
        for (const change *how = changes; how < changes + QD_COUNT(changes); how++)
            assert_int_equal(copies_among(*shape, 0, *how, false), COUNT);
        assert_int_equal(copies_among(*shape, COUNT, changes[0], false), 0);
        assert_int_equal(copies_among(*shape, 0, changes[0], true), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changed_training_picture_is_a_copy_and_a_new_one_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
