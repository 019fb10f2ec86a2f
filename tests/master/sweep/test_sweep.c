/* Whole sweeps on this machine. */
#include "tests/support/programs.h"

#include "common/base/build.h"
#include "master/rundir/lock.h"

#include <glob.h>
#include <signal.h>

static program start_sweep(const char *out, const char *section)
{
    char text[PATH_MAX + 1024];
    snprintf(
        text, sizeof text,
        "grid: {size: 1}\nnetwork: {width: 8, latent_size: 4}\n"
        "dataloader: {path: '%s', batch_size: 20, n_batches: 2}\n"
        "trainer: {n_iterations: 2, params: {fitness: {fitness_sample_size: 20},\n"
        "          score: {enabled: false, features: raw}}}\n"
        "master: {score_sample_size: 100}\nreport: {enabled: false}\n"
        "general: {output_dir: '%s', checkpoint_period: 2, logging.log_level: DEBUG}\nsweep: %s\n",
        bar_images(), scratch("output"), section);
    return start_program("master",
                         ARGS("sweep", "--config", scratch_file("sweep.yml", text), "--out",
                              scratch("%s", out), "--device", "cpu", "--threads", "1"));
}

static program run_sweep(int status, const char *out, const char *section)
{
    program sweep = start_sweep(out, section);
    int ended = await_exit(&sweep);
    check(ended == status, "the status is %d:\n%s", ended, sweep.err);
    return sweep;
}

/* The one path in the scratch folder that fits the pattern, or NULL. */
static const char *find(const char *pattern)
{
    glob_t found;
    const char *path = NULL;
    if (glob(scratch("%s", pattern), 0, NULL, &found) == 0 && found.gl_pathc == 1)
        path = scratch("%s", found.gl_pathv[0] + strlen(scratch("%s", "")));
    globfree(&found);
    return path;
}

static double fid_of(const char *pattern)
{
    const char *path = find(pattern);
    check(path, "there is no %s", pattern);
    cJSON *scores = read_json_file(path);
    double fid = qd_json_number(qd_json_item(scores, "result"), "fid");
    cJSON_Delete(scores);
    return fid;
}

#define RATES "grid: {trainer.params.default_adam_learning_rate: [0.01, 0.0001]}, parallel: 2"

static void the_best_mean_is_trained_again_and_nothing_twice(void **state)
{
    run_sweep(0, "a", "{seeds: 1, " RATES "}");
    program sweep = run_sweep(0, "a", "{seeds: 2, final: {trainer.n_iterations: 3}, " RATES "}");
    assert_contains(sweep.err, "4 trials");
    assert_contains(sweep.err, "2 finished before");
    assert_contains(sweep.err, "[2/2]");
    double fast =
        (fid_of("a/*-0.01_*seed-1/scores.json") + fid_of("a/*-0.01_*seed-2/scores.json")) / 2;
    double slow =
        (fid_of("a/*-0.0001_*seed-1/scores.json") + fid_of("a/*-0.0001_*seed-2/scores.json")) / 2;
    assert_true(fabs(fast - slow) > 1e-6);
    const char *best = strstr(file_text(scratch("a/sweep.csv")), "\n1,");
    check(best, "the table has no first rank");
    assert_near(strtod(best + 3, NULL), fmin(fast, slow), 1e-9);
    const char *final = file_text(find("a/final_*/config.yml"));
    assert_contains(final, "n_iterations: 3\n");
    assert_contains(final, fast < slow ? "learning_rate: 0.01\n" : "learning_rate: 0.0001\n");
    assert_contains(file_text(find("a/final_*/logs/trial.json")), qd_build_commit);
    assert_contains(file_text(scratch("a/trials.csv")), qd_build_commit);
}

static void a_failed_trial_stops_no_other(void **state)
{
    program sweep =
        run_sweep(1, "b", "{grid: {trainer.params.score.features: [absent.safetensors, raw]}}");
    assert_contains(sweep.err, "failed: exited with status 2");
    assert_contains(sweep.err, "1 of 2 trials did not finish");
    assert_true(fid_of("b/features-raw_*/scores.json") > 0);
    assert_contains(file_text(scratch("b/trials.csv")), "\"failed\"");

    sweep = run_sweep(2, "c", "{seeds: 2, grid: {dataloader.path: [/no/such/data]}}");
    assert_null(strstr(sweep.err, "Started"));
}

static void a_swept_key_overrules_the_stages_but_not_the_command_line(void **state)
{
    run_sweep(0, "e",
              "{grid: {trainer.n_iterations: [1, 3]}, random: "
              "{trainer.params.default_adam_learning_rate: {choice: [0.007]}}, samples: 1}\n"
              "stages: [{iterations: 1, learning_rate: 0.5}, {iterations: 1}]");
    const char *config = file_text(find("e/n_iterations-3_*/config.yml"));
    assert_contains(config, "n_iterations: 3\n");
    assert_contains(config, "learning_rate: 0.007\n");
    assert_null(strstr(config, "learning_rate: 0.5}"));
    program sweep = run_program(
        2, "master",
        ARGS("sweep", "--config", scratch("sweep.yml"), "--set", "trainer.n_iterations=2"));
    assert_contains(sweep.err, "trainer.n_iterations is swept");
}

static void a_users_files_are_not_replaced(void **state)
{
    static const char *const names[] = {"f/trials.csv", "f/sweep.csv", "f/logs/status.json"};
    for (size_t i = 0; i < QD_COUNT(names); i++) {
        const char *path = scratch_file(names[i], "patient,dose\n");
        assert_contains(run_sweep(2, "f", "{seeds: 1}").err, path);
        assert_string_equal(file_text(path), "patient,dose\n");
        assert_ok(qd_path_remove(path, &err));
    }
}

#define ENDLESS "grid: {trainer.n_iterations: [1000000]}"

static void a_killed_sweep_ends_its_trials_and_resumes_them(void **state)
{
    program sweep = start_sweep("d", "{" ENDLESS "}");
    await_message(&sweep, "Started");
    const char *trial = find("d/n_iter*"), *log = find("d/*/logs/trial.log");
    check(trial && log, "the trial has no folder");
    await_message(&(program){.pid = sweep.pid, .err_path = log}, "checkpoint of");
    kill(sweep.pid, SIGKILL);
    await_exit(&sweep);
    await_true(!qd_run_folder_is_held(trial));

    sweep = start_sweep("d", "{" ENDLESS "}");
    await_message(&(program){.pid = sweep.pid, .err_path = log}, "resuming");
    kill(sweep.pid, SIGINT);
    assert_int_equal(await_exit(&sweep), 130);
    assert_false(qd_run_folder_is_held(trial));

    sweep = run_sweep(1, "d", "{timeout: 1s, " ENDLESS "}");
    assert_contains(sweep.err, "timed out");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_best_mean_is_trained_again_and_nothing_twice, end_programs),
        cmocka_unit_test_teardown(a_failed_trial_stops_no_other, end_programs),
        cmocka_unit_test_teardown(a_swept_key_overrules_the_stages_but_not_the_command_line,
                                  end_programs),
        cmocka_unit_test_teardown(a_users_files_are_not_replaced, end_programs),
        cmocka_unit_test_teardown(a_killed_sweep_ends_its_trials_and_resumes_them, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
