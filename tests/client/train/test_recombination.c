#include "client/train/recombination.h"
#include "client/train/selection.h"
#include "tests/support/check.h"

static void assert_shares(qd_parentage got, int leader, const double *shares, int count)
{
    assert_int_equal(got.leader, leader);
    for (int i = 0; i < count; i++)
        assert_near(got.shares[i], shares[i], 1e-12);
}

static void the_leaders_relatives_share_by_their_cost(void **state)
{
    const double costs[] = {20, 11, 10, 10, NAN};
    for (int own = 0; own < 5; own++)
        assert_shares(qd_parentage_of(costs, (int[]){7, 1, 7, 7, 7}, 5, own), 2,
                      (double[]){1.0 / 33, 0, 16.0 / 33, 16.0 / 33, 0}, 5);
}

static void strangers_are_never_averaged(void **state)
{
    assert_shares(qd_parentage_of((double[]){5, 4.9, 5}, (int[]){0, 1, 0}, 3, 0), 1,
                  (double[]){0, 1, 0}, 3);
}

static void without_any_cost_a_cell_goes_on_alone(void **state)
{
    assert_shares(qd_parentage_of((double[]){NAN, NAN, INFINITY}, (int[]){0, 0, 0}, 3, 1), 1,
                  (double[]){0, 1, 0}, 3);
}

static qd_config config;

static void load(const char *yaml)
{
    qd_config_release(&config);
    assert_ok(qd_config_load(&config, scratch_file("config.yml", yaml), NULL, 0, &err));
}

/* A letter for each of the iterations 1 to 12: S if it starts with a choice. */
static void assert_choices(const char *params, const char *expected)
{
    char yaml[256], got[13] = "";
    snprintf(yaml, sizeof yaml, "trainer: {n_iterations: 11, params: {%s}}", params);
    load(yaml);
    for (int iteration = 1; iteration <= 12; iteration++)
        got[iteration - 1] = qd_selects_at(&config, iteration) ? 'S' : '.';
    assert_string_equal(got, expected);
}

static void choices_follow_the_race_and_the_regular_scores(void **state)
{
    assert_choices("race_iterations: 4, selection_period: 1, score.period: 1", "....SSSSSSSS");
    assert_choices("race_iterations: 0, selection_period: 1, score.period: 1", ".SSSSSSSSSSS");
    assert_choices("race_iterations: 4, selection_period: 1, score.period: 3", "......S..S..");
    assert_choices("race_iterations: 1, selection_period: 3, score.period: 2", "....S...S...");
    assert_choices("race_iterations: 1, selection_period: 0, score.period: 1", "............");
    assert_choices("race_iterations: 9, selection_period: 2, selection: loss", ".S.S.S.S.S.S");
}

#define RATE "trainer.params.default_adam_learning_rate: 1\n"

static void only_cells_that_will_compete_start_on_a_ladder(void **state)
{
    static const double ladder[] = {1, 0.5, 2, 0.25, 4, 0.125, 8, 0.0625, 16, 1, 0.5};
    static const char *const level[] = {
        RATE "grid: {size: 4, radius: 0}",
        RATE "grid.size: 4\ntrainer.name: lipizzaner_gan",
        RATE "grid.size: 4\ntrainer.params.lr_spread: 1",
        RATE "grid.size: 4\ntrainer.params.selection: loss",
        RATE "grid.size: 4\ntrainer.params.selection_period: 0",
        RATE "grid.size: 4\ntrainer.params.enable_selection: false",
        RATE "grid.size: 4\ntrainer.params.population_size: 2",
        RATE "grid.size: 4\ntrainer.params.score.enabled: false",
    };
    load(RATE "grid.size: 4");
    for (int cell = 0; cell < (int)QD_COUNT(ladder); cell++)
        assert_near(qd_first_learning_rate(&config, cell), ladder[cell], 0);
    for (size_t i = 0; i < QD_COUNT(level); i++) {
        load(level[i]);
        check(qd_first_learning_rate(&config, 8) == 1, "a ladder with\n%s", level[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_leaders_relatives_share_by_their_cost),
        cmocka_unit_test(strangers_are_never_averaged),
        cmocka_unit_test(without_any_cost_a_cell_goes_on_alone),
        cmocka_unit_test(choices_follow_the_race_and_the_regular_scores),
        cmocka_unit_test(only_cells_that_will_compete_start_on_a_ladder),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    qd_config_release(&config);
    return failed;
}
