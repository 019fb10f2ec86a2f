/* A run hands out the best mixture that it reached, and every command takes that one. */
#include "tests/support/runs.h"

#include <signal.h>
#include <unistd.h>

#define SCORED TINY, SET("trainer.params.score.enabled=true"), SET("master.calculate_score=true")
/* It learns for twelve iterations, and is then wrecked by its rate. */
#define SPOILT                                                                                     \
    SCORED, SET("trainer.params.ema_decay=0.01"), SET("trainer.params.selection_period=0"),        \
        SET("stages=[{iterations: 12, learning_rate: 0.005}, {iterations: 4, learning_rate: 3}]"), \
        SET("trainer.n_iterations=16")

static program spoilt;

static int make_run(void **state)
{
    if (isolate(state))
        return 1;
    spoilt = run_master(0, "spoilt", ARGS(SPOILT));
    return 0;
}

static double figure(const char *file, const char *object, const char *key)
{
    cJSON *json = read_json_file(scratch("%s", file));
    double value = qd_json_number(object ? qd_json_item(json, object) : json, key);
    cJSON_Delete(json);
    return value;
}

static void assert_result(const char *out, const char *name)
{
    cJSON *scores = read_json_file(scratch("%s/scores.json", out));
    const char *found = qd_json_text(qd_json_item(scores, "result"), "name");
    check(found && strcmp(found, name) == 0, "the result is %s, not %s", found, name);
    cJSON_Delete(scores);
}

static const char *samples_of(const char *source)
{
    static int made;
    const char *file = scratch("samples-%d", made++);
    run_program(0, "master",
                ARGS("generate", "--mixture-source", scratch("%s", source), "-o", file,
                     "--sample-size", "20", "--format", "csv"));
    return file_text(scratch("samples-%d/samples.csv", made - 1));
}

static double lowest_fid_in_metrics(const char *out, int *iteration)
{
    enum { FID_COLUMN = 12 };
    double lowest = INFINITY;
    const char *row = file_text(scratch("%s/metrics.csv", out));
    while (*(row = strchr(row, '\n') + 1)) {
        const char *field = row;
        for (int column = 0; column < FID_COLUMN; column++)
            field = strchr(field, ',') + 1;
        check(*field != ',', "an iteration was not scored: %.40s", row);
        if (strtod(field, NULL) < lowest) {
            lowest = strtod(field, NULL);
            *iteration = (int)strtol(row, NULL, 10);
        }
    }
    return lowest;
}

static void the_best_iteration_wins_although_no_checkpoint_held_it(void **state)
{
    int iteration = 0;
    run_master(0, "wobbly",
               ARGS(SCORED, SET("trainer.n_iterations=30"), SET("trainer.params.ema_decay=0.01"),
                    SET("trainer.params.default_adam_learning_rate=0.2")));
    double lowest = lowest_fid_in_metrics("wobbly", &iteration);
    assert_in_range(iteration, 1, 29);
    assert_false(qd_is_folder(scratch("wobbly/checkpoint/iteration-%d", iteration)));
    assert_near(figure("wobbly/best/best.json", NULL, "fid"), lowest, 1e-6 * lowest);
    assert_near(figure("wobbly/best/best.json", NULL, "iteration"), iteration, 0);

    /* They are the networks that a run has which ends there. */
    run_master(0, "shorter",
               ARGS(SCORED, SET(number_setting("trainer.n_iterations", iteration)),
                    SET("trainer.params.ema_decay=0.01"),
                    SET("trainer.params.default_adam_learning_rate=0.2")));
    cJSON *best = read_json_file(scratch("wobbly/best/best.json"));
    char cell[64];
    snprintf(cell, sizeof cell, "shorter/%s", qd_json_text(best, "cell"));
    cJSON_Delete(best);
    assert_string_equal(samples_of("wobbly/best"), samples_of(cell));
}

static void every_command_takes_the_stored_choice(void **state)
{
    assert_result("spoilt", "best");
    double fid = figure("spoilt/scores.json", "result", "fid");
    assert_true(fid < figure("spoilt/scores.json", "ensemble", "fid") / 1.5);
    assert_true(figure("spoilt/scores.json", "result", "coverage") >= 0);
    assert_contains(spoilt.out, "spoilt/best, from iteration ");
    assert_contains(spoilt.out, "spoilt/best/mixture-1.");
    assert_string_equal(samples_of("spoilt"), samples_of("spoilt/best"));

    cJSON *scored =
        cJSON_Parse(run_program(0, "master", ARGS("score", scratch("spoilt"), "--json")).out);
    assert_near(qd_json_number(cJSON_GetArrayItem(qd_json_item(scored, "results"), 0), "fid"), fid,
                1e-9 * fid);
    cJSON_Delete(scored);
    run_program(0, "master", ARGS("export", scratch("spoilt"), "-o", scratch("run.onnx")));
    run_program(0, "master", ARGS("export", scratch("spoilt/best"), "-o", scratch("best.onnx")));
    assert_true(same_bytes(scratch("run.onnx"), scratch("best.onnx")));

    char setting[PATH_MAX + 32];
    snprintf(setting, sizeof setting, "general.start_from=%s", scratch("spoilt"));
    assert_contains(run_master(0, "heir", ARGS(TINY, SET(setting))).err, "spoilt/best");
}

static void assert_same_result(const char *out, const char *other_out)
{
    qd_listing names;
    assert_ok(qd_listing_init(&names, scratch("%s/best", out), &err));
    assert_true(names.count > 10);
    for (int i = 0; i < names.count; i++)
        check(same_bytes(scratch("%s/best/%s", out, names.entries[i]->d_name),
                         scratch("%s/best/%s", other_out, names.entries[i]->d_name)),
              "%s differs in %s", names.entries[i]->d_name, other_out);
    qd_listing_release(&names);
    assert_result(other_out, "best");
}

static void the_result_depends_on_no_checkpoint_or_layout(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL), start_client(NULL)};
    run_master(0, "often",
               ARGS(SPOILT, SET("general.checkpoint_period=1"), SET(nodes_setting(clients, 3))));
    assert_same_result("spoilt", "often");
    run_master(0, "seldom",
               ARGS(SPOILT, SET("general.checkpoint_period=7"), SET(nodes_setting(clients, 2))));
    assert_same_result("spoilt", "seldom");
}

static void a_master_that_is_killed_after_a_checkpoint_loses_no_best(void **state)
{
    run_master(0, "killed", ARGS(SPOILT));
    assert_int_equal(rename(scratch("killed/best"), scratch("killed/best.part")), 0);
    assert_int_equal(unlink(scratch("killed/scores.json")), 0);
    run_resume(0, "killed", NULL);
    assert_same_result("spoilt", "killed");
}

static void without_final_scores_the_best_iteration_still_wins(void **state)
{
    run_master(0, "unrated", ARGS(SPOILT, SET("master.calculate_score=false")));
    assert_same_result("spoilt", "unrated");
}

/* Without scores in training, nothing but the earlier result can stand in for the last. */
static void train_well(const char *out)
{
    run_master(0, out,
               ARGS(TINY, SET("master.calculate_score=true"), SET("trainer.params.ema_decay=0.01"),
                    SET("trainer.params.default_adam_learning_rate=0.005"),
                    SET("trainer.n_iterations=12")));
}

static void a_result_outlasts_lost_scores_and_unrated_extensions(void **state)
{
    train_well("unrecorded");
    const char *ensemble = samples_of("unrecorded/ensemble");
    assert_int_equal(truncate(scratch("unrecorded/scores.json"), 0), 0);
    run_resume(
        0, "unrecorded",
        ARGS(SET("trainer.n_iterations=14"), SET("trainer.params.default_adam_learning_rate=3")));
    assert_string_equal(samples_of("unrecorded"), ensemble);
    for (int length = 16; length <= 18; length += 2)
        run_resume(0, "unrecorded",
                   ARGS(SET(number_setting("trainer.n_iterations", length)),
                        SET("master.calculate_score=false")));
    assert_string_equal(samples_of("unrecorded"), ensemble);

    assert_ok(qd_path_remove(scratch("unrecorded/previous"), &err));
    assert_contains(run_resume(0, "unrecorded", NULL).err, "cannot be kept");
    assert_result("unrecorded", "ensemble");
}

/* Its scores.json names no result. */
static void a_run_of_the_release_hands_out_its_best_too(void **state)
{
    run_master(0, "released", ARGS(SPOILT));
    cJSON *scores = read_json_file(scratch("released/scores.json"));
    cJSON_DeleteItemFromObject(scores, "result");
    assert_ok(qd_json_write_file(scratch("released/scores.json"), scores, &err));
    assert_string_equal(samples_of("released"), samples_of("spoilt/best"));
}

static void extending_a_run_keeps_a_better_result(void **state)
{
    train_well("extended");
    const char *before = samples_of("extended");
    double fid = figure("extended/scores.json", "result", "fid");
    for (int length = 16; length <= 20; length += 4) {
        run_resume(0, "extended",
                   ARGS(SET(number_setting("trainer.n_iterations", length)),
                        SET("trainer.params.default_adam_learning_rate=3")));
        assert_result("extended", "previous");
        assert_near(figure("extended/scores.json", "result", "iteration"), 12, 0);
        assert_near(figure("extended/scores.json", "result", "fid"), fid, 1e-9 * fid);
        assert_string_equal(samples_of("extended"), before);
    }

    program master = start_resume("extended", ARGS(SET("trainer.n_iterations=1000000")));
    await_progress(&master, "extended");
    interrupt(&master, "extended");
    assert_string_equal(samples_of("extended"), before);
}

static void extending_a_run_takes_a_better_result(void **state)
{
    run_master(0, "young",
               ARGS(SCORED, SET("trainer.params.ema_decay=0.01"), SET("trainer.n_iterations=1"),
                    SET("trainer.params.default_adam_learning_rate=0.005")));
    double fid = figure("young/scores.json", "result", "fid");
    program master = start_resume(
        "young", ARGS(SET("trainer.n_iterations=1000000"), SET("general.checkpoint_period=40")));
    await_message(&master, "checkpoint of iteration 40");
    int reached = interrupt(&master, "young");
    assert_result("young", "best");
    run_resume(0, "young", ARGS(SET(number_setting("trainer.n_iterations", reached))));
    assert_true(figure("young/scores.json", "result", "fid") < fid);
    assert_true(figure("young/scores.json", "result", "iteration") > 1);
}

static void the_best_score_in_the_progress_never_rises(void **state)
{
    double shown = INFINITY;
    int lines = 0;
    for (const char *at = spoilt.err; (at = strstr(at, "best FID ")); lines++) {
        at += strlen("best FID ");
        check(strtod(at, NULL) <= shown, "%s", spoilt.err);
        shown = strtod(at, NULL);
    }
    assert_true(lines >= 3);
    assert_near(shown, figure("spoilt/best/best.json", NULL, "fid"), 1e-3 * shown);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, end_programs)
    const struct CMUnitTest tests[] = {
        TEST(the_best_iteration_wins_although_no_checkpoint_held_it),
        TEST(every_command_takes_the_stored_choice),
        TEST(the_result_depends_on_no_checkpoint_or_layout),
        TEST(a_master_that_is_killed_after_a_checkpoint_loses_no_best),
        TEST(without_final_scores_the_best_iteration_still_wins),
        TEST(a_result_outlasts_lost_scores_and_unrated_extensions),
        TEST(a_run_of_the_release_hands_out_its_best_too),
        TEST(extending_a_run_keeps_a_better_result),
        TEST(extending_a_run_takes_a_better_result),
        TEST(the_best_score_in_the_progress_never_rises),
    };
    return cmocka_run_group_tests(tests, make_run, NULL);
}
