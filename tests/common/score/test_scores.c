/* Each score against independent implementations (see expected.py), and on degenerate sets. */
#include "common/base/rng_keys.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/eval/feature_stats.h"
#include "master/eval/kid_prdc.h"
#include "master/eval/nearest.h"
#include "master/eval/tabular.h"
#include "tests/support/programs.h"

static const struct expectation {
    int count, size;
    double offset;
    double fid, inception_score, kid, kid_error, precision, recall, density, coverage;
    double correlation_error, nearest, next_nearest;
} cases[] = {
#include "tests/common/score/expected.inc"
};

#define EACH_CASE(c)                                                                               \
    for (const struct expectation *(c) = cases; (c) < cases + QD_COUNT(cases); (c)++)
#define assert_close(got, want, share) assert_near(got, want, (share)*fabs((double)(want)))

enum { MOST_VALUES = 2400 * 40, MOST_SIZE = 100 };

static qd_backend *backend;

/* They last until the next call with the same `generated`. */
static qd_points make_points(const struct expectation *c, bool generated)
{
    static float values[2][MOST_VALUES];
    uint64_t state = 1 + generated;
    for (int row = 0; row < c->count; row++) {
        double previous = 0;
        for (int i = 0; i < c->size; i++) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            double unit = (double)(state >> 11) / 0x1p53;
            previous = 3 * unit + (generated ? 0.4 : 0.6) * previous * (i % 3 ? 1 : -1);
            values[generated][row * c->size + i] = (float)(previous + c->offset);
        }
    }
    return (qd_points){values[generated], c->count, c->size};
}

static qd_dataset as_dataset(qd_points points)
{
    qd_dataset_writer writer;
    qd_digest digest;
    qd_dataset data;
    assert_ok(qd_dataset_begin(&writer, (qd_shape){points.size, 1, 1}, "{}", &err));
    for (int row = 0; row < points.count; row++)
        assert_ok(qd_dataset_add(&writer, points.values + row * points.size, QD_NO_LABEL, &err));
    assert_ok(qd_dataset_finish(&writer, &digest, &err));
    assert_ok(qd_dataset_open(&data, backend, &digest, &err));
    qd_dataset_writer_release(&writer);
    return data;
}

/* Of the features 2 (x - 1). */
static qd_moments *measure(qd_points points, int threads, float *features, int kept)
{
    float means[MOST_SIZE], scales[MOST_SIZE];
    for (int i = 0; i < points.size; i++) {
        means[i] = 1;
        scales[i] = 2;
    }
    qd_dataset data = as_dataset(points);
    qd_extractor extractor = {QD_FEATURES_VALUES, points.size,
                              .model = {.backend = backend, .sample = data.shape}, means, scales};
    qd_moments *moments = qd_measure(&extractor, qd_sample_source_of_data(&data, 0, points.count),
                                     features, kept, threads, &err);
    assert_ok(moments);
    qd_dataset_release(&data);
    return moments;
}

static double fid_of(qd_points real, qd_points generated)
{
    qd_reference reference;
    qd_score score;
    qd_moments *made = measure(generated, 2, NULL, 0);
    assert_ok(qd_reference_init(&reference, measure(real, 1, NULL, 0), &err));
    assert_ok(qd_score_of(&reference, made, &score, &err));
    qd_reference_release(&reference);
    free(made);
    return score.fid / 4;
}

static qd_prdc overlap_of(qd_points real, qd_points generated)
{
    qd_manifold manifold;
    qd_prdc overlap;
    assert_ok(qd_manifold_init(&manifold, backend, real, NULL, 2, &err));
    assert_ok(qd_prdc_of(backend, &manifold, generated, 3, &overlap, &err));
    qd_manifold_release(&manifold);
    return overlap;
}

static void fid_inception_score_and_kid_match_torch_fidelity(void **state)
{
    EACH_CASE(c)
    {
        qd_points real = make_points(c, false), made = make_points(c, true);
        assert_close(fid_of(real, made), c->fid, 1e-4);

        qd_moments *moments = qd_moments_new(1, c->size, &err);
        assert_ok(moments);
        qd_moments_add_classes(moments, made.values, made.count);
        *moments->count = made.count;
        assert_close(qd_moments_inception_score(moments), c->inception_score, 1e-6);
        free(moments);

        qd_kid kid;
        assert_ok(qd_kid_of(backend, real, made, &kid, &err));
        /* With a large offset, the kernel's values dwarf their differences. */
        assert_close(kid.mean, c->kid, c->offset ? 0.02 : 1e-4);
        if (c->count > QD_KID_BLOCK)
            assert_close(kid.error, c->kid_error, 1e-3);
        else
            assert_true(isnan(kid.error));
    }
}

static void precision_recall_density_and_coverage_match_prdc(void **state)
{
    EACH_CASE(c)
    {
        qd_prdc overlap = overlap_of(make_points(c, false), make_points(c, true));
        double tolerance = 5e-4; /* rounding may move one point of the largest set */
        assert_near(overlap.precision, c->precision, tolerance);
        assert_near(overlap.recall, c->recall, tolerance);
        assert_near(overlap.density, c->density, tolerance);
        assert_near(overlap.coverage, c->coverage, tolerance);
    }
}

static void correlations_and_nearest_samples_match_numpy_and_scipy(void **state)
{
    static qd_match matches[2400];
    EACH_CASE(c)
    {
        qd_points real = make_points(c, false), made = make_points(c, true);
        double error = NAN, nearest = 0, next = 0;
        assert_ok(qd_correlation_error(backend, real, made, &error, &err));
        assert_close(error, c->correlation_error, 1e-4);
        if (c->offset)
            continue; /* the networks' values, which are searched, have none */
        qd_dataset data = as_dataset(real);
        assert_ok(qd_nearest_samples(&data, made, NULL, 2, matches, &err));
        for (int row = 0; row < made.count; row++) {
            nearest += matches[row].distance / made.count;
            next += matches[row].next_distance / made.count;
        }
        assert_close(nearest, c->nearest, 1e-5);
        assert_close(next, c->next_nearest, 1e-5);
        qd_dataset_release(&data);
    }
}

static void copies_are_found_anywhere_in_the_data(void **state)
{
    enum { COUNT = 9000, SIZE = 10, ASKED = 30 };
    qd_points real = make_points(&(struct expectation){COUNT, SIZE}, false);
    qd_dataset data = as_dataset(real);
    float copies[ASKED][SIZE];
    uint32_t own[ASKED];
    qd_match matches[ASKED];
    for (int row = 0; row < ASKED; row++) {
        own[row] = COUNT - 1 - 307 * row;
        for (int i = 0; i < SIZE; i++)
            copies[row][i] = real.values[own[row] * SIZE + i] + (row % 2 ? 0.05F : 0);
    }
    for (int threads = 1; threads <= 3; threads++) {
        qd_points asked = {*copies, ASKED, SIZE};
        assert_ok(qd_nearest_samples(&data, asked, NULL, threads, matches, &err));
        for (int row = 0; row < ASKED; row++) {
            assert_int_equal(matches[row].index, own[row]);
            assert_near(matches[row].distance, row % 2 ? 0.05 * sqrt(SIZE) : 0, 1e-3);
            assert_true(qd_match_is_copy(matches[row]));
        }
        assert_ok(qd_nearest_samples(&data, asked, own, threads, matches, &err));
        for (int row = 0; row < ASKED; row++)
            assert_false(qd_match_is_copy(matches[row]));
    }
    qd_dataset_release(&data);
}

static void measuring_does_not_depend_on_the_threads(void **state)
{
    enum { COUNT = 7001, KEPT = 3000 };
    static float kept[2][KEPT];
    static bool seen[COUNT];
    static float numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = (float)i;
    qd_points points = {numbers, COUNT, 1};
    qd_moments *alone = measure(points, 1, kept[0], KEPT),
               *shared = measure(points, 3, kept[1], KEPT);
    assert_near(*alone->count, COUNT, 0);
    assert_close(*alone->sums, (COUNT - 3.0) * COUNT, 1e-6);
    assert_memory_equal(alone->count, shared->count, 3 * sizeof(double));
    assert_memory_equal(kept[0], kept[1], sizeof *kept);
    for (int row = 0; row < KEPT; row++) {
        int number = (int)(kept[0][row] / 2 + 1);
        assert_in_range(number, 0, COUNT - 1);
        assert_false(seen[number]);
        seen[number] = true;
    }
    free(alone);
    free(shared);
}

static void identical_and_few_samples_score_finitely(void **state)
{
    enum { COUNT = 20, SIZE = 30 };
    static float same[COUNT * SIZE], other[COUNT * SIZE];
    for (int i = 0; i < COUNT * SIZE; i++) {
        same[i] = 0.1F * (float)(i % SIZE);
        other[i] = same[i] + 1;
    }
    for (int count = 2; count <= COUNT; count += 6) {
        qd_points a = {same, count, SIZE}, b = {other, count, SIZE};
        assert_near(fid_of(a, a), 0, 1e-9);
        assert_close(fid_of(a, b), SIZE, 1e-6);
        qd_prdc equal = overlap_of(a, a), apart = overlap_of(a, b);
        assert_near(equal.precision + equal.recall + equal.coverage, 3, 0);
        assert_near(apart.precision + apart.recall + apart.density + apart.coverage, 0, 0);
        double error = NAN;
        assert_ok(qd_correlation_error(backend, a, b, &error, &err));
        assert_near(error, 0, 0);
    }
}

/* Point i lies about mode i % modes of a 5x5 grid, or every `stray`-th half-way between modes. */
static qd_points blobs(int modes, double spread, int stray, uint32_t seed)
{
    static float values[2 * 3000];
    for (int i = 0; i < 3000; i++) {
        int mode = i % modes, at[] = {mode % 5, mode / 5};
        for (int axis = 0; axis < 2; axis++)
            values[2 * i + axis] =
                (float)((axis ? 100 : 1) * (2 * at[axis] + (stray && i % stray == 0) +
                                            spread * qd_draw_normal((qd_key){seed, axis}, 2 * i)));
    }
    return (qd_points){values, 3000, 2};
}

static void modes_are_counted_with_the_share_near_them(void **state)
{
    static qd_modes modes;
    for (int blurred = 0; blurred < 2; blurred++) {
        double spread = 0.05 * blurred;
        qd_modes_find(&modes, blobs(25, spread, 0, 1));
        assert_int_equal(modes.count, 25);
        qd_mode_score all = qd_modes_score(&modes, blobs(25, spread, 0, 2));
        qd_mode_score some = qd_modes_score(&modes, blobs(7, spread, 4, 2));
        assert_int_equal(all.covered, 25);
        assert_near(all.near_share, 1, 0);
        assert_int_equal(some.covered, 7);
        assert_near(some.near_share, 0.75, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fid_inception_score_and_kid_match_torch_fidelity),
        cmocka_unit_test(precision_recall_density_and_coverage_match_prdc),
        cmocka_unit_test(correlations_and_nearest_samples_match_numpy_and_scipy),
        cmocka_unit_test(copies_are_found_anywhere_in_the_data),
        cmocka_unit_test(measuring_does_not_depend_on_the_threads),
        cmocka_unit_test(identical_and_few_samples_score_finitely),
        cmocka_unit_test(modes_are_counted_with_the_share_near_them),
    };
    backend = qd_cpu_open(&err);
    int failed = backend ? cmocka_run_group_tests(tests, isolate, NULL) : 1;
    qd_device_close(backend);
    return failed;
}
