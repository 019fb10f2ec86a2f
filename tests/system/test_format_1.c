/* A run folder of format 1 must open, whole, in every later release. Never remake the fixture. */
#include "tests/support/programs.h"

#include <spawn.h>
#include <unistd.h>

/* Works on a copy, from within its folder, since the config's paths are relative. */
static int copy_fixture(void **state)
{
    assert_int_equal(isolate(state), 0);
    const char *fixture = QD_SOURCE_DIR "/tests/fixtures/run-format-1";
    const char *const command[] = {"cp", "-R", fixture, scratch("old"), NULL};
    pid_t copying = 0;
    assert_int_equal(posix_spawnp(&copying, "cp", NULL, NULL, (char **)command, environ), 0);
    return await_child(copying) || chdir(scratch("old"));
}

static void its_mixture_gives_the_same_samples(void **state)
{
    run_program(0, "master",
                ARGS("generate", "--mixture-source", "run", "-o", "new", "--sample-size", "4",
                     "--format", "csv"));
    char *got = (char *)file_text("new/samples.csv"), *want = (char *)file_text("samples.csv");
    for (int i = 0; i < 4 * 16; i++, got++, want++) {
        long value = strtol(got, &got, 10), expected = strtol(want, &want, 10);
        assert_near(value, expected, 1); /* CPUs round differently */
    }
    assert_string_equal(got, "");
}

static void it_is_scored_as_it_was(void **state)
{
    cJSON *stored = read_json_file("run/scores.json");
    program master = run_program(0, "master", ARGS("score", "run/ensemble", "--json"));
    cJSON *scored = cJSON_Parse(master.out);
    double fid = qd_json_number(qd_json_item(stored, "ensemble"), "fid");
    assert_near(qd_json_number(cJSON_GetArrayItem(qd_json_item(scored, "results"), 0), "fid"), fid,
                1e-3 * fid);
    cJSON_Delete(stored);
    cJSON_Delete(scored);
}

static void it_is_listed_reported_and_exported(void **state)
{
    assert_contains(run_program(0, "master", ARGS("runs", "--output-dir", ".")).out, "finished");
    run_program(0, "master", ARGS("report", "run"));
    assert_contains(file_text("run/report.html"), "cell-0-1");
    run_program(0, "master", ARGS("export", "run", "-o", "mixture.onnx"));
    assert_true(qd_is_file("mixture.onnx"));
}

static void it_resumes_from_its_checkpoint(void **state)
{
    const char *before = file_text("run/metrics.csv");
    program master = run_program(
        0, "master", ARGS("--resume", "run", "--device", "cpu", "--set", "trainer.n_iterations=3"));
    assert_null(strstr(master.err, "damaged"));
    const char *after = file_text("run/metrics.csv");
    assert_memory_equal(after, before, strlen(before));
    assert_memory_equal(after + strlen(before), "3,cell-0-0,", 11);
    /* Only the stored costs can make cell-0-0 the parent in the other cell's row. */
    assert_contains(strchr(after + strlen(before), '\n'), ",cell-0-0,cell-0-0,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(its_mixture_gives_the_same_samples),
        cmocka_unit_test(it_is_scored_as_it_was),
        cmocka_unit_test(it_is_listed_reported_and_exported),
        cmocka_unit_test_teardown(it_resumes_from_its_checkpoint, end_programs),
    };
    return cmocka_run_group_tests(tests, copy_fixture, NULL);
}
