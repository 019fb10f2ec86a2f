/* `stages`: how they are read, and that each trains with its own settings. */
#include "common/config/stages.h"
#include "tests/support/runs.h"

#define STEADY SET("trainer.params.mutation_probability=0")
#define TWO_STAGES                                                                                 \
    "stages=[{iterations: 2}, {iterations: 3, batch_size: 20, learning_rate: 0.004, loss: "        \
    "mseloss}]"

static bool load(qd_config *config, const char *text)
{
    qd_config_release(config);
    return qd_config_load(config, scratch_file("stages.yml", text), NULL, 0, &err);
}

static void stages_read_the_same_however_they_are_spelt(void **state)
{
    static const char *const texts[] = {
        "stages: [{iterations: 2, batch_size: 7}, {iterations: 3, learning_rate: 1e-2}]",
        "stages:\n- trainer: {n_iterations: 2}\n  dataloader.batch_size: 7\n"
        "- n_iterations: 3\n  loss:\n  trainer: {params: {default_adam_learning_rate: .01}}\n",
        "trainer: {n_iterations: 5}\nstages: [{iterations: 2, batch_size: 7}, {learning_rate: "
        ".01}]",
    };
    static qd_config config;
    static qd_stage_view first, second;
    for (size_t i = 0; i < 2 * QD_COUNT(texts); i++) {
        qd_bytes written = {0};
        qd_config_write_yaml(&config, &written);
        assert_ok(load(&config, i % 2 ? qd_bytes_text(&written) : texts[i / 2]));
        qd_bytes_release(&written);
        qd_stage_at(&config, 2, &first);
        qd_stage_at(&config, 3, &second);
        assert_true(first.number == 1 && first.end == 2 && second.number == 2 && second.end == 5);
        assert_int_equal(first.config.dataloader.batch_size, 7);
        assert_int_equal(second.config.dataloader.batch_size, config.dataloader.batch_size);
        assert_near(second.config.trainer.default_adam_learning_rate, 0.01, 0);
        assert_near(first.config.trainer.default_adam_learning_rate,
                    config.trainer.default_adam_learning_rate, 0);
    }
    qd_config_release(&config);
}

static void a_bad_stage_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"stages:\n- iterations: 1\n- learningrate: 1\n", "stages.yml:3: stages[1].learningrate"},
        {"stages: [{network: {width: 3}}]", "stages[0].network.width: a stage sets"},
        {"stages: [{loss: mse}]", "mseloss"},
        {"stages: [{iterations: 0}]", "from 1"},
        {"stages: [{batch_size: auto}]", "a whole number"},
        {"stages: [{iterations: 1, n_iterations: 2}]", "given twice"},
        {"stages: [{loss: mseloss}, {}]", "needs iterations"},
        {"stages: [{iterations: 9000000}, {iterations: 9000000}]", "in all"},
        {"stages: [3]", "stages[0]"},
        {"stages: {iterations: 3}", "a list"},
    };
    static qd_config config;
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_fails(load(&config, cases[i][0]), QD_BAD_INPUT, cases[i][1]);
    qd_config_release(&config);
}

#define RATE "trainer.params.default_adam_learning_rate"
#define SCHEDULE                                                                                   \
    "[{iterations: 4, learning_rate: 0.01, batch_size: 7, loss: mseloss}, "                        \
    "{iterations: 6, learning_rate: 0.02}]"

static bool load_with(qd_config *config, const char *const *overrides)
{
    int count = 0;
    while (overrides[count])
        count++;
    qd_config_release(config);
    return qd_config_load(config, scratch_file("stages.yml", "stages: " SCHEDULE), overrides, count,
                          &err);
}

static void an_override_holds_in_every_stage(void **state)
{
    static qd_config config;
    static qd_stage_view stage;
    for (int iterations = 2; iterations <= 20; iterations += 6) {
        assert_ok(load_with(&config, ARGS(number_setting("trainer.n_iterations", iterations))));
        qd_stage_at(&config, iterations, &stage);
        assert_true(config.trainer.n_iterations == iterations && stage.end == iterations);
        assert_near(stage.config.trainer.default_adam_learning_rate, iterations > 4 ? 0.02 : 0.01,
                    0);
    }
    assert_ok(load_with(&config,
                        ARGS(RATE "=0.5", "dataloader={batch_size: 9}", "network.loss=bceloss")));
    for (int iteration = 1; iteration <= 10; iteration++) {
        qd_stage_at(&config, iteration, &stage);
        assert_near(stage.config.trainer.default_adam_learning_rate, 0.5, 0);
        assert_int_equal(stage.config.dataloader.batch_size, 9);
        assert_int_equal(stage.config.network.loss, config.network.loss);
        assert_int_equal(stage.end, iteration <= 4 ? 4 : 10);
    }
    qd_config_release(&config);
}

static void stages_that_are_set_later_may_not_cancel_an_override(void **state)
{
    static qd_config config;
    static qd_stage_view first, second;
    assert_fails(load_with(&config, ARGS("trainer.n_iterations=3", "stages=" SCHEDULE)),
                 QD_BAD_INPUT, "trainer.n_iterations: the stages that are set after it");
    assert_fails(load_with(&config, ARGS(RATE "=0.5", "stages=" SCHEDULE)), QD_BAD_INPUT,
                 "set it after them");
    assert_ok(load_with(
        &config, ARGS("trainer.n_iterations=10", "dataloader.batch_size=9", "stages=" SCHEDULE)));
    qd_stage_at(&config, 4, &first);
    qd_stage_at(&config, 5, &second);
    assert_true(first.config.dataloader.batch_size == 7 &&
                second.config.dataloader.batch_size == 9);
    qd_config_release(&config);
}

static void an_override_at_a_resume_overrules_the_stages_to_come(void **state)
{
    run_master(0, "overruled", ARGS(TINY, STEADY, SET(TWO_STAGES), SET("trainer.n_iterations=2")));
    assert_int_equal(assert_state("overruled", "finished"), 2);
    program master =
        run_resume(0, "overruled", ARGS(SET("trainer.n_iterations=3"), SET(RATE "=0.007")));
    assert_contains(master.err, RATE " holds in every stage");
    run_resume(0, "overruled", ARGS(SET("trainer.n_iterations=4")));
    run_master(0, "meant",
               ARGS(TINY, STEADY,
                    SET("stages=[{iterations: 2}, {iterations: 2, batch_size: 20, "
                        "learning_rate: 0.007, loss: mseloss}]")));
    assert_true(same_networks("overruled", "meant", 2));
}

static void stages_are_a_run_that_is_resumed_with_other_settings(void **state)
{
    program master = run_master(0, "staged", ARGS(TINY, STEADY, SET(TWO_STAGES)));
    assert_contains(master.err, "stage 2 of 2: iterations 3 to 5");
    run_master(0, "by-hand", ARGS(TINY, STEADY, SET("trainer.n_iterations=2")));
    run_resume(0, "by-hand",
               ARGS(SET("trainer.n_iterations=5"), SET("dataloader.batch_size=20"),
                    SET("trainer.params.default_adam_learning_rate=0.004"),
                    SET("network.loss=mseloss")));
    assert_true(same_networks("staged", "by-hand", 2));
    assert_same_history("staged", "by-hand");
    const char *metrics = file_text(scratch("staged/metrics.csv"));
    assert_true(strstr(metrics, ",0.004,0.004,") > strstr(metrics, "\n3,cell-0-0,"));
    assert_true(strstr(metrics, ",0.004,0.004,") < strstr(metrics, "\n3,cell-0-1,"));
}

static void every_setting_of_a_stage_has_an_effect(void **state)
{
    static const char *const stages[] = {
        "stages=[{iterations: 2}, {iterations: 1}]",
        "stages=[{iterations: 2}, {iterations: 1, batch_size: 20}]",
        "stages=[{iterations: 2}, {iterations: 1, learning_rate: 0.004}]",
        "stages=[{iterations: 2}, {iterations: 1, loss: mseloss}]",
    };
    run_master(0, "plain", ARGS(TINY, SET("trainer.params.replacement=always")));
    for (size_t i = 0; i < QD_COUNT(stages); i++) {
        run_master(
            0, "varied",
            ARGS(TINY, SET("trainer.params.replacement=always"), SET(stages[i]), "--overwrite"));
        assert_int_equal(same_networks("varied", "plain", 2), i == 0);
    }
}

static void a_resume_lands_in_the_right_stage(void **state)
{
    run_master(0, "whole", ARGS(TINY, SET(TWO_STAGES)));
    run_master(0, "pieces",
               ARGS(TINY, SET("general.checkpoint_period=1"),
                    SET("stages=[{iterations: 2}, {batch_size: 20, "
                        "learning_rate: 0.004, loss: mseloss}]"),
                    SET("trainer.n_iterations=1")));
    for (int end = 2; end <= 5; end++) {
        program master =
            run_resume(0, "pieces", ARGS(SET(number_setting("trainer.n_iterations", end))));
        assert_contains(master.err, end == 2 ? "stage 1 of 2" : "stage 2 of 2");
    }
    assert_true(same_networks("pieces", "whole", 2));
    assert_same_history("pieces", "whole");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(stages_read_the_same_however_they_are_spelt, end_programs),
        cmocka_unit_test_teardown(a_bad_stage_is_named_with_its_line, end_programs),
        cmocka_unit_test_teardown(stages_are_a_run_that_is_resumed_with_other_settings,
                                  end_programs),
        cmocka_unit_test_teardown(an_override_holds_in_every_stage, end_programs),
        cmocka_unit_test_teardown(stages_that_are_set_later_may_not_cancel_an_override,
                                  end_programs),
        cmocka_unit_test_teardown(an_override_at_a_resume_overrules_the_stages_to_come,
                                  end_programs),
        cmocka_unit_test_teardown(every_setting_of_a_stage_has_an_effect, end_programs),
        cmocka_unit_test_teardown(a_resume_lands_in_the_right_stage, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
