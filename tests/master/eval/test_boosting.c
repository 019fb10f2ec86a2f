/* The trees that rejection gives to a table's rare categories. */
#include "master/eval/boosting.h"

#include "common/base/rng_keys.h"
#include "tests/support/check.h"

enum { REAL = 1500, ROWS = 9 * REAL, COLUMNS = 2, AMOUNTS = 60, HIGH = 50 };

/* One row in 50 is of the rare category, whose real amounts are high. This share of its generated
 * ones are low. Gives the odds of a low one against those of a high one. */
static double odds_of_a_low_amount(double low_share, uint32_t seed)
{
    static uint8_t bins[ROWS][COLUMNS];
    static float targets[ROWS];
    static char *names[] = {"usual", "rare"};
    qd_column columns[COLUMNS] = {{.categories = (void *)names, .max = 1}};
    for (uint32_t row = 0; row < ROWS; row++) {
        qd_key key = qd_key_derive((qd_key){seed}, row, 0, 0);
        bool real = row % 9 == 0, rare = row / 9 % 50 == 0;
        bool high = rare && (real || qd_draw_unit(key, 0) >= low_share);
        targets[row] = real;
        bins[row][0] = rare;
        bins[row][1] =
            high ? HIGH + qd_draw_below(key, 1, AMOUNTS - HIGH) : qd_draw_below(key, 1, HIGH);
    }
    qd_trees trees;
    qd_scaling scaling = {.columns = columns, .column_count = COLUMNS};
    assert_ok(
        qd_boost(&trees, &(qd_boosting){&scaling, *bins, targets, ROWS, .rare_trees = 10}, &err));
    float scores[2] = {0};
    qd_trees_add(&trees, 0, (uint8_t[]){1, HIGH / 2, 1, HIGH + 5}, 2, COLUMNS, scores);
    qd_trees_release(&trees);
    return exp((double)scores[0] - scores[1]);
}

static void values_that_none_of_thirty_real_rows_has_are_rejected(void **state)
{
    for (uint32_t seed = 0; seed < 10; seed++)
        assert_near(odds_of_a_low_amount(0.3, seed), 0, 0.1);
}

static void a_faithful_category_is_left_alone(void **state)
{
    for (uint32_t seed = 0; seed < 10; seed++)
        assert_near(odds_of_a_low_amount(0, seed), 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_that_none_of_thirty_real_rows_has_are_rejected),
        cmocka_unit_test(a_faithful_category_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
