/* Selection by score, in whole runs. */
#include "common/formats/safetensors.h"
#include "tests/support/runs.h"

#include <signal.h>

#define SCORED TINY, SET("trainer.params.score.enabled=true")
#define UNTIL(iterations) SET("trainer.n_iterations=" #iterations)

enum { MOST_VALUES = 8192 };

/* A cell's checkpoint. The values are all its arrays, end to end. */
typedef struct {
    double cost, founder, learning_rate;
    float values[MOST_VALUES];
    size_t count;
} saved;

static saved saved_in(const char *out, int iteration, int row, int column, const char *part)
{
    saved s = {0};
    qd_mapping contents;
    qd_tensors file;
    assert_ok(qd_file_map(&contents,
                          scratch("%s/checkpoint/iteration-%d/%s-%d-%d.safetensors", out, iteration,
                                  part, row, column),
                          &err));
    assert_ok(qd_tensors_parse(&file, contents.data, contents.size, &err));
    cJSON *state = qd_tensors_json(&file, "state", &err);
    s.cost = qd_json_number(state, "cost");
    s.founder = qd_json_number(state, "founder");
    s.learning_rate =
        qd_json_number(cJSON_GetArrayItem(qd_json_item(state, "generator"), 0), "learning_rate");
    assert_in_range(file.size, 4, sizeof s.values);
    memcpy(s.values, file.data, file.size);
    s.count = file.size / sizeof(float);
    cJSON_Delete(state);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return s;
}

/* At a learning rate of 0, an offspring's weights stay those that it was born with. */
static void offspring_are_the_weighted_mean_of_relatives(void **state)
{
    static const int near[][2] = {{0, 0}, {0, 1}, {1, 0}};
    static double want[MOST_VALUES];
    run_master(0, "mean", ARGS(SCORED, UNTIL(6)));
    double total = 0, founder = saved_in("mean", 6, 0, 0, "state").founder;
    for (size_t i = 0; i < QD_COUNT(near); i++) {
        saved parent = saved_in("mean", 6, near[i][0], near[i][1], "state");
        saved network = saved_in("mean", 6, near[i][0], near[i][1], "discriminator");
        assert_near(parent.founder, founder, 0);
        total += pow(parent.cost, -4);
        for (size_t k = 0; k < network.count; k++)
            want[k] += pow(parent.cost, -4) * network.values[k];
    }
    saved before = saved_in("mean", 6, 0, 0, "discriminator");
    run_resume(0, "mean", ARGS(UNTIL(7), SET("trainer.params.default_adam_learning_rate=0")));
    saved child = saved_in("mean", 7, 0, 0, "discriminator");
    double moved = 0;
    for (size_t k = 0; k < child.count; k++) {
        assert_near(child.values[k], want[k] / total, 1e-6);
        moved = fmax(moved, fabsf(child.values[k] - before.values[k]));
    }
    assert_true(moved > 1e-4);
}

#define FAR_TOO_LOW                                                                                \
    SCORED, UNTIL(12), SET("grid.size=3"), SET("trainer.params.race_iterations=8"),                \
        SET("trainer.params.default_adam_learning_rate=0.0001"), SET("dataloader.batch_size=8")

static void a_grid_climbs_from_a_rate_that_is_far_too_low(void **state)
{
    run_master(0, "ladder", ARGS(FAR_TOO_LOW));
    run_master(0, "level", ARGS(FAR_TOO_LOW, SET("trainer.params.lr_spread=1")));
    for (int cell = 0; cell < 9; cell++) {
        saved climbed = saved_in("ladder", 12, cell / 3, cell % 3, "state");
        assert_true(climbed.learning_rate >= 4 * 0.0001);
        assert_true(climbed.cost < saved_in("level", 12, cell / 3, cell % 3, "state").cost);
    }
}

static void a_run_that_is_spread_and_extended_chooses_alike(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL), start_client(NULL)};
    run_master(0, "whole", ARGS(SCORED, SET("trainer.params.score.period=2"), UNTIL(9)));
    run_master(0, "parts", ARGS(SCORED, SET("trainer.params.score.period=2"), UNTIL(3)));
    run_resume(0, "parts", ARGS(UNTIL(6), SET(nodes_setting(clients, 3))));
    run_resume(0, "parts", ARGS(UNTIL(9), SET(nodes_setting(clients, 2))));
    assert_true(same_networks("parts", "whole", 2));
    assert_same_history("parts", "whole");
}

#define EVOLVED                                                                                    \
    SCORED, SET("trainer.params.mixture_optimizer=es"),                                            \
        SET("trainer.params.optimize_mixture={es_generations: 5, es_score_sample_size: 300}")

static void a_larger_last_sample_does_not_sway_the_next_choice(void **state)
{
    run_master(0, "straight", ARGS(EVOLVED, UNTIL(6)));
    run_master(0, "extended", ARGS(EVOLVED, UNTIL(3)));
    run_resume(0, "extended", ARGS(UNTIL(6)));
    assert_same_history("extended", "straight");
}

static void choices_are_the_same_across_stages_and_a_lost_client(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL)};
    program master = start_master(
        "healed", ARGS(SCORED, UNTIL(1000000), SET("stages=[{iterations: 3}, {}]"),
                       SET("general.checkpoint_period=10"), SET(nodes_setting(clients, 2))));
    await_message(&master, "checkpoint of iteration 10");
    kill(clients[1].pid, SIGKILL);
    await_message(&master, "with 1 client\n");
    await_progress(&master, "healed");
    const char *length = number_setting("trainer.n_iterations", interrupt(&master, "healed") + 1);
    run_resume(0, "healed", ARGS("--local", SET(length)));
    run_master(0, "calm", ARGS(SCORED, SET(length)));
    assert_true(same_networks("healed", "calm", 2));
}

/* At the top rungs' rates of 1e10 and 1e11, training overflows. Their cells keep the untrained
 * networks, which score as well as any here. */
static void a_rung_that_diverges_is_taken_over(void **state)
{
    run_master(0, "steep",
               ARGS(SCORED, UNTIL(6), SET("grid.size=3"), SET("trainer.params.lr_spread=10"),
                    SET("trainer.params.default_adam_learning_rate=1e7")));
    for (int cell = 0; cell < 9; cell++) {
        saved end = saved_in("steep", 6, cell / 3, cell % 3, "state");
        assert_true(end.cost > 0 && end.learning_rate < 1e10);
    }
}

/* Of the first cell, in a run whose only iteration overflows. */
static double fitness_after_diverging(const char *out, const char *selection)
{
    run_master(1, out,
               ARGS(SCORED, UNTIL(1), SET(selection),
                    SET("trainer.params.default_adam_learning_rate=1e30")));
    const char *text = file_text(scratch("%s/metrics.csv", out));
    const char *column = strstr(text, "generator_fitness"), *field = strchr(text, '\n');
    for (; text < column; text++)
        field = *text == ',' ? strchr(field + 1, ',') : field;
    return strtod(field + 1, NULL);
}

static void a_cell_that_diverges_reports_its_fitness_against_the_neighbourhood(void **state)
{
    double by_loss = fitness_after_diverging("lost-by-loss", "trainer.params.selection=loss");
    assert_true(fabs(by_loss) > 0);
    assert_near(fitness_after_diverging("lost", "trainer.params.selection=score"), by_loss, 0);
}

static void the_inception_score_can_be_the_judge(void **state)
{
    run_master(0, "classy",
               ARGS(SCORED, UNTIL(6), SET("trainer.params.score.features=classifier"),
                    SET("trainer.params.score.type=inception_score")));
    for (int cell = 0; cell < 4; cell++) {
        saved end = saved_in("classy", 6, cell / 2, cell % 2, "state");
        assert_near(end.founder, saved_in("classy", 6, 0, 0, "state").founder, 0);
        assert_true(end.cost >= 1 / 4.0 && end.cost <= 1); /* one over the score, of four classes */
    }
}

static void a_run_that_ends_within_the_race_says_so(void **state)
{
    const char *race = "trainer.params.race_iterations=3", *warning = "before its first selection";
    program master = run_master(0, "short", ARGS(SCORED, UNTIL(3), SET(race)));
    assert_contains(master.err, "after iteration 3 and then every 1");
    assert_contains(master.err, "cells start at learning rates from 0.00025 to 0.002");
    assert_contains(master.err, warning);
    assert_null(strstr(run_master(0, "long", ARGS(SCORED, UNTIL(4), SET(race))).err, warning));
}

static void a_race_that_ends_within_the_warm_up_says_so(void **state)
{
    const char *warm = "trainer.params.warmup_iterations=1", *warning = "within the warm-up";
    assert_contains(run_master(0, "cold", ARGS(SCORED, UNTIL(3), SET(warm))).err, warning);
    program master = run_master(
        0, "warm", ARGS(SCORED, UNTIL(3), SET(warm), SET("trainer.params.race_iterations=2")));
    assert_null(strstr(master.err, warning));
}

static void the_rates_in_the_log_are_those_that_cells_start_at(void **state)
{
    program master = run_master(
        0, "staged",
        ARGS(SCORED, UNTIL(2), SET("stages=[{iterations: 1, learning_rate: 0.0001}, {}]")));
    assert_contains(master.err, "cells start at learning rates from 2.5e-05 to 0.0002");
    master = run_resume(0, "staged", ARGS(UNTIL(3)));
    assert_contains(master.err, "selection: by score");
    assert_null(strstr(master.err, "cells start at"));
}

static void a_loss_that_stands_in_for_the_score_is_announced(void **state)
{
    assert_contains(run_master(0, "unscored", ARGS(TINY, UNTIL(1))).err,
                    "selection: by loss, since");
}

static void an_asynchronous_grid_settles_on_one_lineage(void **state)
{
    run_master(0, "loose",
               ARGS(SCORED, UNTIL(30), SET("grid.synchronous=false"),
                    SET("trainer.params.score.period=2")));
    for (int cell = 1; cell < 4; cell++)
        assert_near(saved_in("loose", 30, cell / 2, cell % 2, "state").founder,
                    saved_in("loose", 30, 0, 0, "state").founder, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(offspring_are_the_weighted_mean_of_relatives, end_programs),
        cmocka_unit_test_teardown(a_grid_climbs_from_a_rate_that_is_far_too_low, end_programs),
        cmocka_unit_test_teardown(a_run_that_is_spread_and_extended_chooses_alike, end_programs),
        cmocka_unit_test_teardown(a_larger_last_sample_does_not_sway_the_next_choice, end_programs),
        cmocka_unit_test_teardown(choices_are_the_same_across_stages_and_a_lost_client,
                                  end_programs),
        cmocka_unit_test_teardown(a_rung_that_diverges_is_taken_over, end_programs),
        cmocka_unit_test_teardown(
            a_cell_that_diverges_reports_its_fitness_against_the_neighbourhood, end_programs),
        cmocka_unit_test_teardown(the_inception_score_can_be_the_judge, end_programs),
        cmocka_unit_test_teardown(a_run_that_ends_within_the_race_says_so, end_programs),
        cmocka_unit_test_teardown(a_race_that_ends_within_the_warm_up_says_so, end_programs),
        cmocka_unit_test_teardown(the_rates_in_the_log_are_those_that_cells_start_at, end_programs),
        cmocka_unit_test_teardown(a_loss_that_stands_in_for_the_score_is_announced, end_programs),
        cmocka_unit_test_teardown(an_asynchronous_grid_settles_on_one_lineage, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
