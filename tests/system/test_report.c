/* What a real run leaves for people. .ci/checks/report.sh opens the page in a browser. */
#include "common/base/clock.h"
#include "tests/support/programs.h"

#include <signal.h>
#include <unistd.h>

#define QUICK "--set", "network.width=16", "--set", "trainer.params.score.features=raw"

static cJSON *figures_of(const char *page)
{
    const char *start = strstr(file_text(page), "id=\"figures\">");
    check(start, "%s has no figures", page);
    start = strchr(start, '>') + 1;
    cJSON *json = qd_json_parse(start, strcspn(start, "<"), &err);
    assert_ok(json);
    return json;
}

static const cJSON *exhibit(const cJSON *figures, const char *name)
{
    return qd_json_item(qd_json_item(figures, "exhibits"), name);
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
    assert_int_equal(cJSON_GetArraySize(exhibit(own, "cells")), 4);
    assert_true(exhibit(own, "real") && exhibit(own, "generated") && exhibit(own, "nearest"));
    cJSON_DeleteItemFromObject(own, "seconds_left");
    cJSON_DeleteItemFromObject(again, "seconds_left");
    assert_true(cJSON_Compare(own, again, true));
    cJSON_Delete(own);
    cJSON_Delete(again);
    program listed = run_program(
        0, "master", ARGS("runs", "--output-dir", scratch("output"), "--where", "state=finished"));
    assert_contains(listed.out, "/own\n");
    assert_contains(file_text(scratch("own/population.csv")), "cell-1-1/generator-1-1.safetensors");
    assert_contains(file_text(scratch("own/population.csv")),
                    "\n3,discriminator,cell-1-0,,,0.002,,,,2,,checkpoint/iteration-3/"
                    "state-1-0.safetensors,1\n");
}

static void assert_private(const char *page)
{
    cJSON *figures = figures_of(page);
    assert_non_null(exhibit(figures, "generated"));
    assert_null(exhibit(figures, "real"));
    assert_null(exhibit(figures, "nearest"));
    cJSON_Delete(figures);
}

static void the_data_can_be_left_out(void **state)
{
    run_master(0, "private", ARGS(QUICK, "--set", "report.real_samples=false"));
    assert_private(scratch("private/report.html"));
    run_program(0, "master", ARGS("report", scratch("private")));
    assert_private(scratch("private/report.html"));
    char *config = strdup(file_text(scratch("private/config.yml")));
    strstr(config, "real_samples: false")[strlen("real_samples: ")] = 'F';
    scratch_file("private/config.yml", config);
    free(config);
    run_program(0, "master", ARGS("report", scratch("private")));
    assert_private(scratch("private/report.html"));
    qd_mapping events;
    assert_ok(
        qd_file_map(&events, scratch("private/tensorboard/events.out.tfevents.0.quadrille"), &err));
    assert_non_null(memmem(events.data, events.size, "samples/generated", 17));
    assert_null(memmem(events.data, events.size, "samples/real", 12));
    qd_mapping_release(&events);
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

static void await_figures(const char *page, const char *state, int iterations)
{
    for (int64_t start_ms = qd_now_ms();; qd_sleep_ms(100)) {
        cJSON *figures = qd_is_file(page) ? figures_of(page) : NULL;
        bool there = qd_json_number(figures, "iterations") >= iterations &&
                     strcmp(qd_json_text(figures, "state"), state) == 0;
        cJSON_Delete(figures);
        if (there)
            return;
        check(qd_now_ms() - start_ms < 60000, "the report never said '%s'", state);
    }
}

static void the_report_follows_a_run_to_its_interruption(void **state)
{
    program p = start_master(
        "live", ARGS(QUICK, "--set", "trainer.n_iterations=1000000", "--set", "grid.size=1"));
    await_figures(scratch("live/report.html"), "running", 1);
    program listed = run_program(
        0, "master", ARGS("runs", "--output-dir", scratch("output"), "--where", "state=killed"));
    assert_null(strstr(listed.out, "/live\n"));
    kill(p.pid, SIGINT);
    assert_int_equal(await_exit(&p), 130);
    await_figures(scratch("live/report.html"), "interrupted", 1);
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
        run_program(
            2, "master",
            ARGS("export", scratch("damaged/cell-0-0/discriminator-0-0.safetensors"), "-o", model))
            .err,
        "discriminator");

    assert_int_equal(truncate(generator, 100), 0);
    assert_int_equal(truncate(scratch("damaged/ensemble/generator-0-0.safetensors"), 100), 0);
    assert_contains(run_program(2, "master", ARGS("export", run, "-o", model)).err,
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
        cmocka_unit_test_teardown(the_data_can_be_left_out, end_programs),
        cmocka_unit_test_teardown(a_run_outlasts_a_broken_index, end_programs),
        cmocka_unit_test_teardown(the_report_follows_a_run_to_its_interruption, end_programs),
        cmocka_unit_test_teardown(a_damaged_mixture_is_refused_by_export_and_noted_by_report,
                                  end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
