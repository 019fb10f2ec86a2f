/* `master train PATH`, the short names and --minutes. */
#include "common/config/config.h"
#include "tests/support/runs.h"

#include <arpa/inet.h>

static qd_config config;

static void load_resolved(const char *text)
{
    qd_config_release(&config);
    assert_ok(qd_config_load(&config, scratch_file("resolved.yml", text), NULL, 0, &err));
}

static void short_names_are_their_keys_as_flags_in_files_and_after_set(void **state)
{
    const char *files[] = {
        scratch_file("short.yml", "{data: a.csv, test_data: b.csv, target: y, image_size: 48x32,"
                                  " grid: 3, iterations: 7, batch_size: 9, learning_rate: 0.5,"
                                  " network: rnn, seed: 11}"),
        scratch_file("long.yml",
                     "dataloader: {path: a.csv, test_path: b.csv, target: y, image_size: 48x32,"
                     " batch_size: 9}\ngrid: {size: 3}\nnetwork: {name: rnn}\ngeneral: {seed: 11}\n"
                     "trainer: {n_iterations: 7, params.default_adam_learning_rate: 0.5}")};
    const char *expected = run_program(0, "master", ARGS("--config", files[1], "--check")).out;
    assert_string_equal(run_program(0, "master", ARGS("--config", files[0], "--check")).out,
                        expected);
    assert_string_equal(
        run_program(0, "master",
                    ARGS("train", "a.csv", "--test-data", "b.csv", "--target", "y", "--image-size",
                         "48x32", "--grid", "3", SET("iterations=7"), "--batch-size", "9",
                         "--learning-rate", "0.5", SET("network=rnn"), "--seed", "11", "--check"))
            .out,
        expected);
    const char *twice = scratch_file("twice.yml", "seed: 1\ngeneral: {seed: 2}\n");
    assert_contains(run_program(2, "master", ARGS("--config", twice, "--check")).err, "twice");
}

static void a_path_stays_text_whatever_yaml_would_make_of_it(void **state)
{
    const char *names[] = {"a: b #1.csv", "[x]", "null", "!include z", "\"é\" *'"};
    for (size_t i = 0; i < QD_COUNT(names); i++) {
        load_resolved(run_program(0, "master", ARGS("train", names[i], "--check")).out);
        assert_string_equal(config.dataloader.path.text, names[i]);
    }
}

static void mistakes_name_the_flag_and_the_way_out(void **state)
{
    const struct {
        const char *const *args;
        const char *message;
    } cases[] = {
        {ARGS("train", "a", "--grid", "big"), "--grid: expected"},
        {ARGS("train", "a.png", "b.png"), "their folder"},
        {ARGS("train", ""), "empty"},
        {ARGS("train", "my.yml"), "--config my.yml"},
        {ARGS(bar_images()), "did you mean train"},
        {ARGS("train", "a", "--minutes", "nan"), "--minutes: 'nan'"},
        {ARGS("train", "a", "--minutes", "10m"), "--minutes: '10m'"},
        {ARGS("train", "a", "--minutes", "1", "--iterations", "2"), "leave out --iterations"},
        {ARGS("train", "a", "--minutes", "1", SET("stages=[{iterations: 1}]")), "the stages"},
        {ARGS("sweep", "--config", scratch_file("s.yml", "sweep.grid: {batch_size: [4, 8]}"),
              SET("dataloader.batch_size=2"), "--dry-run"),
         "is swept"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_contains(run_program(2, "master", cases[i].args).err, cases[i].message);
    const char *sections = scratch_file("t.yml", "sweep.grid: {network: [{width: 8}, {width: 9}]}");
    run_program(0, "master", ARGS("sweep", "--config", sections, SET("network=rnn"), "--dry-run"));
    run_program(2, "master",
                ARGS("sweep", "--config", sections, SET("network={width: 7}"), "--dry-run"));
}

static void minutes_become_iterations_that_repeat_the_run(void **state)
{
    assert_ok(qd_folder_make(scratch("timed/logs/timing.part/checkpoint"), &err)); /* of a kill */
    run_master(0, "timed", ARGS(TINY, "--minutes", "1e-9", "--batch-size", "auto"));
    load_resolved(file_text(scratch("timed/config.yml")));
    assert_int_equal(config.trainer.n_iterations, 1);
    assert_int_equal(assert_state("timed", "finished"), config.trainer.n_iterations);
    run_program(0, "master",
                ARGS("--config", scratch("timed/config.yml"), "--device", "cpu", "--out",
                     scratch("again")));
    assert_true(same_bytes(scratch("timed/cell-0-1/generator-0-1.safetensors"),
                           scratch("again/cell-0-1/generator-0-1.safetensors")));
    assert_same_history("timed", "again");
    assert_false(qd_is_folder(scratch("timed/logs/timing.part")));
    assert_contains(run_resume(2, "timed", ARGS("--minutes", "1")).err, "--iterations");
}

/* 10,000 pictures of noise, in an IDX file. */
static const char *many_pictures(void)
{
    enum { COUNT = 10000, SIDE = 16, HEADER = 4 };
    static uint32_t file[HEADER + COUNT * SIDE * SIDE / 4];
    const uint32_t header[HEADER] = {htonl(2051), htonl(COUNT), htonl(SIDE), htonl(SIDE)};
    for (uint32_t i = 0; i < QD_COUNT(file); i++)
        file[i] = i < HEADER ? header[i] : i * 2654435761U;
    const char *path = scratch("train-images-idx3-ubyte");
    assert_ok(qd_file_write(path, file, sizeof file, &err));
    return path;
}

static void many_pictures_get_a_grid_unless_the_minutes_are_too_few_for_regions(void **state)
{
    program master = run_program(
        0, "master",
        ARGS("train", many_pictures(), "--minutes", "1e-9", "--device", "cpu", "--threads", "2",
             "--out", scratch("many"), SET("network={name: residual, width: 1}"),
             SET("trainer.params.score={features: random, score_sample_size: 100}"),
             SET("master.calculate_score=false"), SET("report.enabled=false")));
    assert_contains(master.err, "Grid: 2x2 on 1 local client; the size comes from the data");
    load_resolved(file_text(scratch("many/config.yml")));
    assert_int_equal(config.grid.size, 1);
    assert_false(qd_is_folder(scratch("many/cell-0-1")));
}

static void a_small_table_is_not_trained_until_it_is_memorised(void **state)
{
    qd_bytes table = {0};
    qd_bytes_printf(&table, "kind,size\n");
    for (int row = 0; row < 60; row++)
        qd_bytes_printf(&table, "%c,%d.5\n", "abc"[row % 3], row * 7 % 41);
    program master = run_program(
        0, "master",
        ARGS("train", scratch_file("small.csv", qd_bytes_text(&table)), "--minutes", "600",
             "--device", "cpu", "--out", scratch("small"), SET("network.width=8"),
             SET("master.calculate_score=false"), SET("report.enabled=false")));
    qd_bytes_release(&table);
    assert_contains(master.err, "by heart");
    assert_int_equal(assert_state("small", "finished"), 150);
    run_program(0, "master",
                ARGS("generate", scratch("small"), "-o", scratch("new.csv"), "--sample-size", "5"));
    assert_contains(file_text(scratch("new.csv")), "kind,size\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_names_are_their_keys_as_flags_in_files_and_after_set),
        cmocka_unit_test(a_path_stays_text_whatever_yaml_would_make_of_it),
        cmocka_unit_test(mistakes_name_the_flag_and_the_way_out),
        cmocka_unit_test_teardown(minutes_become_iterations_that_repeat_the_run, end_programs),
        cmocka_unit_test_teardown(
            many_pictures_get_a_grid_unless_the_minutes_are_too_few_for_regions, end_programs),
        cmocka_unit_test_teardown(a_small_table_is_not_trained_until_it_is_memorised, end_programs),
    };
    int failed = cmocka_run_group_tests(tests, isolate, NULL);
    qd_config_release(&config);
    return failed;
}
