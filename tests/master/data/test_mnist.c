/* The real MNIST files, which are not part of this repository. */
#include "tests/master/data/loading.h"

#define FOLDER QD_SOURCE_DIR "/../shared/data/mnist"

static void the_training_set_has_its_known_figures(void **state)
{
    assert_ok(load(FOLDER));
    assert_int_equal(data.samples.count, 60000);
    assert_true(qd_shape_equal(data.shape, (qd_shape){1, 28, 28}));
    assert_int_equal(data.classes, 10);

    const size_t values = (size_t)60000 * 28 * 28;
    size_t sum = 0, ones = 0;
    for (size_t i = 0; i < values; i++)
        sum += byte_at(i);
    for (size_t i = 0; i < data.samples.count; i++)
        ones += qd_dataset_label(&data, i) == 1;
    assert_near((double)sum / (double)values / 255, 0.1307, 1e-4);
    assert_int_equal(ones, 6742);
}

int main(void)
{
    if (!qd_is_folder(FOLDER)) {
        puts("skipped: " FOLDER " is absent");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_training_set_has_its_known_figures)};
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
