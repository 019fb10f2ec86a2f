/* The scores of tables, and the boosted trees behind two of them, against known values. */
#include "tests/support/check.h"

#include "common/base/rng_keys.h"
#include "master/eval/table_metrics.h"

#include <stdlib.h>

enum { ROWS = 8000, COLUMNS = 3 };

static const char *kinds[] = {"a", "b", "c", "d"};
static qd_column columns[COLUMNS] = {
    {"x"}, {"kind", QD_COLUMN_CATEGORY, .max = 3, .categories = kinds}, {"y", .knot_count = 2}};
static const qd_scaling scaling = {.column_count = COLUMNS, .columns = columns};
static double sets[2][ROWS][COLUMNS];

#define PART(rows) ((qd_table_part){(rows)[0], QD_COUNT(rows), COLUMNS})

static void shapes_and_pairs_have_their_textbook_values(void **state)
{
    const double a[][COLUMNS] = {{1, 0, 0}, {2, 0, 0}, {3, 1, 1}, {4, 1, 1}};
    const double b[][COLUMNS] = {{NAN, 0, 1}, {1, 0, 1}, {2, 1, 0}, {3, 2, 0}};
    double shapes[COLUMNS], pairs[QD_MOST_PAIRED_COLUMNS * QD_MOST_PAIRED_COLUMNS];
    assert_ok(qd_column_shapes(&scaling, PART(a), PART(b), shapes, &err));
    assert_near(shapes[0], 0.75, 1e-12);
    assert_near(shapes[1], 0.75, 1e-12);
    assert_near(shapes[2], 1, 1e-12);
    assert_ok(qd_column_pairs_overlap(&scaling, PART(a), PART(b), pairs, &err));
    assert_near(pairs[QD_MOST_PAIRED_COLUMNS], 0.25, 1e-6);
    assert_near(pairs[2 * QD_MOST_PAIRED_COLUMNS + 1], 0, 1e-6);
}

static void a_training_row_passes_over_itself(void **state)
{
    const double training[][COLUMNS] = {{0, 0, NAN}, {0, 0, NAN}, {2, 0, NAN}, {2, 1, NAN}};
    const double others[][COLUMNS] = {{2, 1, NAN}, {5, 0, NAN}, {0, 0, 7}};
    qd_row_search apart = {PART(others), PART(training)},
                  among = {PART(training), PART(training), true};
    double figure = NAN;
    assert_ok(qd_exact_matches(apart, &figure, &err));
    assert_near(figure, 1.0 / 3, 1e-12);
    assert_ok(qd_exact_matches(among, &figure, &err));
    assert_near(figure, 0.5, 0);
    assert_ok(qd_closest_row_distance(&scaling, apart, &figure, &err));
    assert_near(figure, M_SQRT2, 1e-6);
    assert_ok(qd_closest_row_distance(&scaling, among, &figure, &err));
    assert_near(figure, M_SQRT2 / 2, 1e-6);
}

/* x is normal about `shift`. y is x, turned round for every other kind, plus as much noise. */
static qd_table_part draw(int set, double shift, bool turned)
{
    for (uint32_t row = 0; row < ROWS; row++) {
        qd_key key = qd_key_derive((qd_key){8, 9}, set, row, 0);
        double x = qd_draw_normal(key, 0);
        int kind = qd_draw_below(key, 2, 4);
        double *values = sets[set][row];
        values[0] = x + shift;
        values[1] = kind;
        values[2] = (turned && kind % 2 ? -x : x) + qd_draw_normal(key, 3);
    }
    return PART(sets[set]);
}

static void the_detector_nears_the_best_possible_auc(void **state)
{
    double auc = NAN;
    assert_ok(qd_detector_auc(&scaling, draw(0, 0, true), draw(1, 0, true), &auc, &err));
    assert_near(auc, 0.5, 0.025);
    /* Given y and the kind, a shift of 1 in x is sqrt(2) deviations, and so the AUC is Phi(1). */
    assert_ok(qd_detector_auc(&scaling, draw(0, 1, true), draw(1, 0, true), &auc, &err));
    assert_near(auc, 0.84, 0.025);
    for (int row = 0; row < ROWS; row += 2)
        sets[0][row][0] = sets[0][row + 1][0] = NAN;
    assert_ok(qd_detector_auc(&scaling, PART(sets[0]), PART(sets[1]), &auc, &err));
    assert_near(auc, 1, 0);
}

static void utility_tells_whether_the_relations_were_kept(void **state)
{
    double utility = NAN;
    qd_table_part tested = draw(1, 0, true);
    assert_ok(qd_utility(&scaling, 2, draw(0, 0, true), tested, &utility, &err));
    assert_near(utility, 0.49, 0.03);
    assert_ok(qd_utility(&scaling, 1, draw(0, 0, true), tested, &utility, &err));
    assert_near(utility, 0.72, 0.03);
    assert_ok(qd_utility(&scaling, 1, draw(0, 0, false), tested, &utility, &err));
    assert_near(utility, 0.5, 0.05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_and_pairs_have_their_textbook_values),
        cmocka_unit_test(a_training_row_passes_over_itself),
        cmocka_unit_test(the_detector_nears_the_best_possible_auc),
        cmocka_unit_test(utility_tells_whether_the_relations_were_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
