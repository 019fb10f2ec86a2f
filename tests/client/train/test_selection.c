#include "client/train/selection.h"
#include "tests/support/check.h"

static qd_key key_of(int number)
{
    return (qd_key){(uint32_t)number, 7};
}

static void fitness_modes_leave_out_broken_opponents(void **state)
{
    const double losses[] = {3, NAN, 1, INFINITY, 8};
    assert_near(qd_fitness_from(losses, 5, QD_FITNESS_AVERAGE), 4, 0);
    assert_near(qd_fitness_from(losses, 5, QD_FITNESS_BEST), 1, 0);
    assert_near(qd_fitness_from(losses, 5, QD_FITNESS_WORST), 8, 0);
    assert_true(qd_fitness_from(losses + 1, 1, QD_FITNESS_BEST) == INFINITY);
}

static void a_tournament_of_two_favours_by_rank(void **state)
{
    enum { DRAWS = 20000 };
    const double fitness[] = {0.3, 0.1, 0.5, 0.2, 0.4}, chances[] = {0.2, 0.4, 0, 0.3, 0.1};
    int wins[5] = {0};
    for (int i = 0; i < DRAWS; i++)
        wins[qd_tournament(fitness, 5, 2, key_of(i))]++;
    for (int i = 0; i < 5; i++)
        assert_near((double)wins[i] / DRAWS, chances[i], chances[i] ? 0.015 : 0);
}

static void ties_go_to_the_lower_cell_and_infinity_never_wins(void **state)
{
    const double tied[] = {2, 1, 1}, broken[] = {INFINITY, INFINITY, 9, INFINITY};
    for (int i = 0; i < 100; i++) {
        assert_int_equal(qd_tournament(tied, 3, 50, key_of(i)), 1);
        assert_int_equal(qd_tournament(broken, 4, 1 + i % 2, key_of(i)), 2);
    }
}

static void assert_survivors(const double *fitness, int replacements, qd_replacement rule,
                             const int *expected)
{
    int survivors[3];
    qd_survivors(fitness, 3, replacements, rule, survivors);
    assert_memory_equal(survivors, expected, sizeof survivors);
}

static void the_best_offspring_replace_the_worst_where_better(void **state)
{
    const double fitness[] = {5, 1, 3, /* offspring */ 3, INFINITY, 2};
    assert_survivors(fitness, 0, QD_REPLACE_IF_BETTER, (int[]){1, 2, 0});
    assert_survivors(fitness, 1, QD_REPLACE_IF_BETTER, (int[]){1, 5, 2});
    assert_survivors(fitness, 3, QD_REPLACE_IF_BETTER, (int[]){1, 5, 2});
    assert_survivors(fitness, 3, QD_REPLACE_ALWAYS, (int[]){1, 5, 3});
}

static void learning_rates_mutate_as_published(void **state)
{
    enum { DRAWS = 40000 };
    static qd_config config = {
        .trainer = {.alpha = 0.01, .mutation_probability = 0.25, .default_adam_learning_rate = 2}};
    double count = 0, sum = 0, squares = 0;
    for (int i = 0; i < DRAWS; i++) {
        double change = (qd_mutate_learning_rate(1, &config, key_of(i)) - 1) / 0.01;
        count += change != 0;
        sum += change;
        squares += change * change;
        assert_true(qd_mutate_learning_rate(0, &config, key_of(i)) >= 0);
    }
    assert_near(count / DRAWS, 0.25, 0.01);
    assert_near(sum / count, -0.2, 0.06);
    assert_near(sqrt(squares / count - 0.04), 2, 0.06);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fitness_modes_leave_out_broken_opponents),
        cmocka_unit_test(a_tournament_of_two_favours_by_rank),
        cmocka_unit_test(ties_go_to_the_lower_cell_and_infinity_never_wins),
        cmocka_unit_test(the_best_offspring_replace_the_worst_where_better),
        cmocka_unit_test(learning_rates_mutate_as_published),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
