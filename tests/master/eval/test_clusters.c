#include "common/base/rng_keys.h"
#include "common/grid/regions.h"
#include "master/eval/clusters.h"
#include "tests/support/check.h"

enum { MOST = 1200, WIDE = 300 };

static float values[MOST * WIDE];
static int32_t labels[MOST], cell_of[MOST];
static double shares[16];

/* Sample i is a point near number i mod `blobs` of as many that lie on a circle. */
static qd_dataset circle(uint32_t count, int blobs, int size)
{
    memset(values, 0, sizeof values);
    for (uint32_t i = 0; i < count; i++) {
        double angle = 2 * M_PI * (i % blobs) / blobs;
        float *last = values + (size_t)(i + 1) * size - 1;
        last[-1] = (float)(cos(angle) + 0.03 * qd_draw_normal((qd_key){1}, 2 * i));
        last[0] = (float)(sin(angle) + 0.03 * qd_draw_normal((qd_key){2}, 2 * i));
    }
    return (qd_dataset){.shape = {size, 1, 1},
                        .samples = {NULL, QD_SAMPLE_FLOATS, count, size, 1},
                        .values = (const char *)values};
}

static void label(qd_dataset *data, int classes, int (*class_of)(uint32_t))
{
    memset(shares, 0, sizeof shares);
    for (uint32_t i = 0; i < data->samples.count; i++) {
        labels[i] = class_of(i);
        shares[labels[i]] += 1.0 / data->samples.count;
    }
    data->classes = classes;
    data->class_shares = shares;
    data->labels = (const char *)labels;
}

static void divide(const qd_dataset *data, int cells, qd_clustering clustering, uint32_t seed)
{
    assert_ok(
        qd_cluster(data, (qd_grid){1, cells, cells, 1}, clustering, (qd_key){seed}, cell_of, &err));
}

/* The cell that has most of the samples whose number mod `groups` is `group`, and its share. */
static int home_of(int group, int groups, uint32_t count, double *share)
{
    int held[16] = {0}, most = 0, all = 0;
    for (uint32_t i = group; i < count; i += groups, all++)
        most = ++held[cell_of[i]] > held[most] ? cell_of[i] : most;
    *share = (double)held[most] / all;
    return most;
}

static void blobs_stay_whole_and_lie_in_their_order(void **state)
{
    for (uint32_t seed = 1; seed <= 6; seed++) {
        qd_dataset data = circle(MOST, 5, seed % 2 ? 2 : WIDE);
        divide(&data, 5, QD_CLUSTER_ALL, seed);
        for (int blob = 0; blob < 5; blob++) {
            double share = 0, next_share = 0;
            int steps =
                abs(home_of(blob, 5, MOST, &share) - home_of((blob + 1) % 5, 5, MOST, &next_share));
            check(share >= 0.95, "seed %u: blob %d has %g in one cell", seed, blob, share);
            check(steps == 1 || steps == 4, "seed %u: blob %d is far from the next", seed, blob);
        }
    }
}

static int three_unequal_classes(uint32_t i)
{
    return i == 7 ? 2 : i % 5 == 0;
}

static void assert_even(uint32_t count, int cells, int only_class)
{
    int sizes[16] = {0}, least = MOST, most = 0;
    for (uint32_t i = 0; i < count; i++) {
        assert_in_range(cell_of[i], 0, cells - 1);
        sizes[cell_of[i]] += only_class < 0 || labels[i] == only_class;
    }
    for (int cell = 0; cell < cells; cell++) {
        least = QD_MIN(least, sizes[cell]);
        most = QD_MAX(most, sizes[cell]);
    }
    assert_in_range(most - least, 0, 1);
}

static void sizes_differ_by_one_at_most(void **state)
{
    for (uint32_t seed = 0; seed < 30; seed++) {
        uint32_t count = 100 + qd_draw_below((qd_key){seed}, 0, 200);
        int cells = 2 + qd_draw_below((qd_key){seed}, 1, 9);
        qd_dataset data = circle(count, 3, 2);
        if (seed < 3)
            memset(values, 0, sizeof values);
        label(&data, 3, three_unequal_classes);
        divide(&data, cells, seed % 3, seed);
        assert_even(count, cells, -1);
        for (int each = 0; seed % 3 == QD_CLUSTER_EACH_CLASS && each < 3; each++)
            assert_even(count, cells, each);
    }
}

static int six_classes(uint32_t i)
{
    return (int)(i % 6);
}

/* Each class is two opposite blobs, so clusters would tear it apart. Only the noise tells the
 * classes' means apart, so they get a mark too. */
static void by_class_keeps_classes_together(void **state)
{
    qd_dataset data = circle(MOST, 12, 3);
    label(&data, 6, six_classes);
    for (size_t i = 0; i < MOST; i++)
        values[3 * i] = 0.3F * (float)labels[i];
    double share = 0;
    divide(&data, 3, QD_CLUSTER_ALL, 1);
    home_of(2, 6, MOST, &share);
    assert_true(share < 0.7);
    divide(&data, 3, QD_CLUSTER_BY_CLASS, 1);
    for (int each = 0; each < 6; each++) {
        home_of(each, 6, MOST, &share);
        check(share >= 0.9, "class %d has %g in one cell", each, share);
    }
}

static void regions_are_stored_and_checked(void **state)
{
    const int32_t given[] = {1, 0, 2, 1, 0};
    qd_bytes file = {0};
    qd_regions regions = {0};
    assert_ok(qd_regions_encode(given, 5, &file, &err) &&
              qd_regions_decode(&regions, file.data, file.size, 5, 3, &err));
    assert_memory_equal(regions.members, ((uint32_t[]){1, 4, 0, 3, 2}), 5 * sizeof(uint32_t));
    assert_int_equal(qd_region_of(&regions, 2).count, 1);
    const struct {
        int samples, cells;
        const char *message;
    } faults[] = {{5, 2, "that the grid lacks"}, {5, 4, "region 3 is empty"}, {6, 3, "cell"}};
    for (size_t i = 0; i < QD_COUNT(faults); i++) {
        qd_regions_release(&regions);
        assert_fails(qd_regions_decode(&regions, file.data, file.size, faults[i].samples,
                                       faults[i].cells, &err),
                     QD_BAD_INPUT, faults[i].message);
    }
    qd_regions_release(&regions);
    qd_bytes_release(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blobs_stay_whole_and_lie_in_their_order),
        cmocka_unit_test(sizes_differ_by_one_at_most),
        cmocka_unit_test(by_class_keeps_classes_together),
        cmocka_unit_test(regions_are_stored_and_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
