/* What a real run leaves for people. .ci/checks/report.sh opens the page in a browser. */
#include "tests/system/report.h"

#include <signal.h>
#include <unistd.h>

static bool is_listed(const char *line_end, const char *condition)
{
    program p = run_program(0, "master",
                            ARGS("runs", "--output-dir", scratch("output"), "--where", condition));
    return strstr(p.out, line_end);
}

static void a_rebuilt_report_equals_the_runs_own(void **state)
{
    run_master(0, "own",
               ARGS(QUICK, "--set", "trainer.params.population_size=2", "--set",
                    "trainer.params.mutation_probability=0", "--set",
                    "trainer.params.default_adam_learning_rate=0.002"));
    run_program(0, "master", ARGS("report", "-o", scratch("again.html"), scratch("own")));
    cJSON *own = figures_of(scratch("own/report.html")), *again = figures_of(scratch("again.html"));
    assert_string_equal(qd_json_text(own, "state"), "finished");
    assert_near(qd_json_number(own, "iterations"), 3, 0);
    assert_int_equal(cJSON_GetArraySize(drawn(own, "cells")), 4);
    assert_true(drawn(own, "real") && drawn(own, "generated") && drawn(own, "nearest"));
    cJSON_DeleteItemFromObject(own, "seconds_left");
    cJSON_DeleteItemFromObject(again, "seconds_left");
    assert_true(cJSON_Compare(own, again, true));
    cJSON_Delete(own);
    cJSON_Delete(again);
    assert_true(is_listed("/own\n", "state=finished"));
    assert_contains(file_text(scratch("own/population.csv")), "cell-1-1/generator-1-1.safetensors");
    assert_contains(file_text(scratch("own/population.csv")),
                    "\n3,discriminator,cell-1-0,,,0.002,,,,2,,checkpoint/iteration-3/"
                    "state-1-0.safetensors,1\n");
}

static void every_view_takes_the_result(void **state)
{
    run_master(0, "wrecked",
               ARGS(QUICK, SET("grid.size=2"), SET("trainer.n_iterations=16"),
                    SET("trainer.params.ema_decay=0.01"), SET("trainer.params.selection_period=0"),
                    SET("stages=[{iterations: 12, learning_rate: 0.005}, {iterations: 4, "
                        "learning_rate: 3}]")));
    const char *run = scratch("wrecked");
    cJSON *scores = read_json_file(scratch("wrecked/scores.json")),
          *figures = figures_of(scratch("wrecked/report.html"));
    const cJSON *result = qd_json_item(scores, "result");
    double fid = qd_json_number(result, "fid"), iteration = qd_json_number(result, "iteration");
    assert_string_equal(qd_json_text(result, "name"), "best");
    assert_near(qd_json_number(qd_json_item(figures, "result"), "fid"), fid, 1e-9 * fid);
    assert_near(qd_json_number(drawn(figures, "source"), "iteration"), iteration, 0);
    assert_string_equal(qd_json_text(drawn(figures, "source"), "name"), "best");
    assert_true(drawn(figures, "nearest") && drawn(figures, "cells")->child);

    char condition[64];
    snprintf(condition, sizeof condition, "fid<%.9g", 1.001 * fid);
    assert_true(is_listed("/wrecked\n", condition));
    assert_true(is_listed("/wrecked\n", number_setting("iteration", (int)iteration)));
    run_program(0, "master", ARGS("export", run, "-o", scratch("result.onnx")));
    run_program(0, "master", ARGS("export", scratch("wrecked/best"), "-o", scratch("best.onnx")));
    assert_true(same_bytes(scratch("result.onnx"), scratch("best.onnx")));
    assert_contains(run_program(0, "master", ARGS("score", run)).out, "wrecked/best\n");
    cJSON_Delete(scores);
    cJSON_Delete(figures);
}

static void a_run_outlasts_a_broken_index(void **state)
{
    char setting[PATH_MAX + 32];
    scratch_file("broken/runs.sqlite", "This text is long enough to be taken for a file's header.");
    snprintf(setting, sizeof setting, "general.output_dir='%s'", scratch("broken"));
    program p = run_master(0, "unlisted", ARGS(QUICK, "--set", setting));
    assert_contains(p.err, "the run index is not current");
    assert_true(qd_is_file(scratch("unlisted/report.html")));
}

static bool shows(const char *page, const char *state)
{
    cJSON *figures = qd_is_file(page) ? figures_of(page) : NULL;
    bool there = qd_json_number(figures, "iterations") >= 1 &&
                 strcmp(qd_json_text(figures, "state"), state) == 0;
    cJSON_Delete(figures);
    return there;
}

static void the_report_follows_a_run_to_its_interruption(void **state)
{
    program p = start_master(
        "live", ARGS(QUICK, "--set", "trainer.n_iterations=1000000", "--set", "grid.size=1"));
    await_true(shows(scratch("live/report.html"), "running"));
    await_true(is_listed("/live\n", "state=running"));
    assert_contains(
        run_program(2, "master", ARGS("report", scratch("live"), "--no-real-samples")).err,
        "going on");
    kill(p.pid, SIGINT);
    assert_int_equal(await_exit(&p), 130);
    assert_true(shows(scratch("live/report.html"), "interrupted"));
    assert_true(is_listed("/live\n", "state=interrupted"));
}

static void users_files_are_replaced_only_on_request(void **state)
{
    run_master(0, "neat", ARGS(QUICK, SET("grid.size=1")));
    const char *run = scratch("neat");
    static const char *const cases[][3] = {
        {"mine.html", "report", "-o"},
        {"neat/ensemble/model.onnx", "export", "-o"},
        {"mine.txt", "ensemble", "--output-file"},
        {"mine.log", "ensemble-generator", "--output"},
        {"neat/report.html", "report"},
        {"neat/best.csv", "report"},
        {"neat/population.csv", "report"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        const char *mine = scratch_file(cases[i][0], "my work"), *command = cases[i][1],
                   *flag = cases[i][2];
        assert_contains(run_program(2, "master", ARGS(command, run, flag, mine)).err,
                        "--overwrite");
        assert_string_equal(file_text(mine), "my work");
        assert_false(qd_is_folder(scratch("%s.mixture", cases[i][0])));
        run_program(0, "master", ARGS(command, run, "--overwrite", flag, mine));
        assert_string_not_equal(file_text(mine), "my work");
    }
    run_program(0, "master", ARGS("report", run, "-o", scratch("neat/./report.html")));
    program again = run_program(
        2, "master", ARGS("ensemble", run, "--overwrite", "--output-file", scratch("mine.txt")));
    assert_contains(again.err, "mine.txt.mixture is in use");

    const char *page = scratch_file("neat/report.html", "my page"),
               *table = scratch_file("neat/best.csv", "my table");
    assert_contains(run_resume(0, "neat", ARGS(SET("trainer.n_iterations=4"))).err,
                    "not written by Quadrille");
    assert_string_equal(file_text(page), "my page");
    assert_string_equal(file_text(table), "my table");
}

static double figure_in(const char *page, const char *name)
{
    cJSON *figures = figures_of(page);
    double figure = qd_json_number(figures, name);
    cJSON_Delete(figures);
    return figure;
}

static void a_run_outlasts_edits_of_its_files(void **state)
{
    const char *metrics = scratch("edited/metrics.csv"), *page = scratch("edited/report.html");
    program p = start_master("edited", ARGS(ENDLESS, SET("report.enabled=true")));
    const char *stale = await_text(&p, metrics, "\n2,cell-1-1,");
    await_progress(&p, "edited");
    assert_ok(qd_file_write(metrics, stale, strlen(stale), &err));
    await_progress(&p, "edited");
    interrupt(&p, "edited");
    assert_as_if_undisturbed("edited");
    assert_near(figure_in(page, "absent_rows"), 0, 0);

    /* With the logs goes the only other copy of these rows. */
    char *gapped = (char *)file_text(metrics), *second = strstr(gapped, "\n2,");
    memmove(strchr(gapped, '\n'), second, strlen(second) + 1);
    scratch_file("edited/metrics.csv", gapped);
    assert_ok(qd_path_remove(scratch("edited/logs"), &err));
    int longer = assert_state("edited", "finished") + 1;
    run_resume(0, "edited", ARGS(SET(number_setting("trainer.n_iterations", longer))));
    assert_memory_equal(file_text(metrics), gapped, strlen(gapped));
    assert_near(figure_in(page, "iterations"), longer, 0);
    assert_near(figure_in(page, "absent_rows"), 4, 0);
}

static void a_damaged_mixture_is_refused_by_export_and_noted_by_report(void **state)
{
    run_master(0, "damaged", ARGS(QUICK, "--set", "grid.size=1"));
    const char *run = scratch("damaged"), *model = scratch("model.onnx");
    const char *generator = scratch("damaged/cell-0-0/generator-0-0.safetensors");
    run_program(0, "master", ARGS("export", run, "-o", model));
    run_program(0, "master",
                ARGS("export", scratch("damaged/cell-0-0"), "-o", scratch("cell.onnx")));
    assert_true(same_bytes(model, scratch("cell.onnx")));
    assert_contains(run_program(2, "master", ARGS("export", run, "-o", generator)).err, ".onnx");
    assert_contains(
        run_program(2, "master",
                    ARGS("export", scratch("damaged/cell-0-0/discriminator-0-0.safetensors"), "-o",
                         model, "--overwrite"))
            .err,
        "discriminator");

    assert_int_equal(truncate(generator, 100), 0);
    assert_int_equal(truncate(scratch("damaged/ensemble/generator-0-0.safetensors"), 100), 0);
    assert_contains(run_program(2, "master", ARGS("export", run, "-o", model, "--overwrite")).err,
                    "generator-0-0");
    assert_true(same_bytes(model, scratch("cell.onnx")));
    assert_contains(run_program(0, "master", ARGS("report", run)).err, "no generated samples");
    assert_contains(run_program(2, "master", ARGS("report", scratch("damaged/logs"))).err,
                    "is no run folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_rebuilt_report_equals_the_runs_own, end_programs),
        cmocka_unit_test_teardown(every_view_takes_the_result, end_programs),
        cmocka_unit_test_teardown(users_files_are_replaced_only_on_request, end_programs),
        cmocka_unit_test_teardown(a_run_outlasts_edits_of_its_files, end_programs),
        cmocka_unit_test_teardown(a_run_outlasts_a_broken_index, end_programs),
        cmocka_unit_test_teardown(the_report_follows_a_run_to_its_interruption, end_programs),
        cmocka_unit_test_teardown(a_damaged_mixture_is_refused_by_export_and_noted_by_report,
                                  end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
