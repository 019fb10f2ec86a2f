/* master sync through the real rsync. A script stands in for ssh, and runs the far end here. */
#include "tests/support/runs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define UNTIL(iterations) SET("trainer.n_iterations=" #iterations)
#define OTHERWISE SET("network.loss=mseloss")
#define FAR "t/far $x *"
#define FAR_RUN FAR "/out/run"
#define NEAR_RUN "t/near/out/run"

static program run_sync(int status, const char *const *args)
{
    const char *argv[16] = {"sync",         "--host",       "far",       "--ssh-command",
                            scratch("ssh"), "--remote-dir", scratch(FAR)};
    for (int count = 7; *args; args++)
        argv[count++] = *args;
    return run_program(status, "master", argv);
}

static int set_up(void **state)
{
    const char *ssh = scratch_file(
        "ssh", "#!/bin/sh\nwhile [ \"$1\" = -o ]; do shift 2; done\nshift\nexec sh -c \"$*\"\n");
    if (isolate(state) || chmod(ssh, 0700) != 0)
        return 1;
    run_master(0, "three", ARGS(TINY, SET("general.checkpoint_period=1")));
    return 0;
}

/* The far end has a run of three iterations, and the near end nothing. */
static int start_afresh(void **state)
{
    assert_ok(qd_path_remove(scratch("t"), &err) && qd_folder_make(scratch("t/near"), &err) &&
              qd_folder_make(scratch(FAR "/out"), &err));
    copy_tree("three", FAR_RUN);
    setenv("PWD", scratch("t/near"), 1);
    return chdir(scratch("t/near"));
}

static void shift_time(const char *path, int seconds)
{
    struct timespec then = {time(NULL) + seconds, 0};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

/* rsync takes files of one size and one second for the same, and these runs are that quick. */
static program extend(const char *out, const char *const *args)
{
    time_t before = time(NULL);
    await_true(time(NULL) > before);
    return run_resume(0, out, args);
}

static void assert_same_run(const char *out, const char *other_out)
{
    assert_true(same_networks(out, other_out, 2));
    assert_true(same_bytes(scratch("%s/metrics.csv", out), scratch("%s/metrics.csv", other_out)));
    assert_true(same_bytes(scratch("%s/scores.json", out), scratch("%s/scores.json", other_out)));
}

static void a_run_goes_back_and_forth_as_it_is_extended(void **state)
{
    assert_contains(run_sync(0, ARGS("--pull", "--dry-run", "out")).out, "out/run/scores.json");
    assert_false(qd_is_folder("out"));
    run_sync(0, ARGS("--pull", "out"));
    extend(NEAR_RUN, ARGS(UNTIL(5)));
    /* The copy that is behind changes nothing, whatever the clocks say. */
    shift_time(scratch(FAR_RUN "/metrics.csv"), 1000);
    assert_contains(run_sync(0, ARGS("--pull", "out")).err, "has come further here");
    assert_false(qd_is_folder("out/run/checkpoint/iteration-2"));
    run_sync(0, ARGS("--push", "out/run/"));
    assert_same_run(FAR_RUN, NEAR_RUN);
    assert_contains(extend(FAR_RUN, ARGS(UNTIL(6))).err, "from iteration 5");
    run_sync(0, ARGS("--pull", "."));
    assert_same_run(FAR_RUN, NEAR_RUN);
    assert_string_equal(run_sync(0, ARGS("--pull", ".")).out, "");
}

static void another_run_of_the_same_name_is_not_mixed_in(void **state)
{
    const char *const *pulls[] = {ARGS("--pull", "out"),
                                  ARGS("--pull", "out", "--exclude", "checkpoint/"),
                                  ARGS("--pull", "out", "--exclude", "*.csv", "--overwrite")};
    copy_tree(FAR_RUN, "t/old");
    run_master(0, FAR_RUN, ARGS(TINY, UNTIL(1), OTHERWISE, "--overwrite"));
    copy_tree(FAR_RUN, "t/new");
    for (size_t i = 0; i < QD_COUNT(pulls) * QD_COUNT(pulls); i++) {
        assert_ok(qd_path_remove("out", &err) && qd_path_remove(scratch(FAR_RUN), &err));
        copy_tree("t/old", FAR_RUN);
        run_sync(0, pulls[i / QD_COUNT(pulls)]);
        assert_ok(qd_path_remove(scratch(FAR_RUN), &err));
        copy_tree("t/new", FAR_RUN);
        scratch_file(FAR "/out/beside.txt", "comes all the same");
        assert_contains(run_sync(1, pulls[i % QD_COUNT(pulls)]).err, "different runs");
        assert_true(same_networks(NEAR_RUN, "t/old", 2));
        assert_false(qd_is_folder("out/run/checkpoint/iteration-1"));
        assert_true(qd_is_file("out/beside.txt"));
    }
    run_sync(1, ARGS("--push", "out/run/checkpoint/iteration-3"));
    run_sync(1, ARGS("--push", "out"));
    assert_false(qd_is_folder(scratch(FAR_RUN "/checkpoint/iteration-3")));
}

static void copies_that_were_trained_apart_are_not_mixed(void **state)
{
    run_sync(0, ARGS("--pull", "out"));
    run_resume(0, NEAR_RUN, ARGS(UNTIL(4), OTHERWISE));
    run_resume(0, FAR_RUN, ARGS(UNTIL(6)));
    assert_contains(run_sync(1, ARGS("--pull", "out")).err, "trained further at both ends");
    run_sync(1, ARGS("--pull", "out/run/checkpoint"));
    run_sync(1, ARGS("--push", "out"));
    assert_int_equal(assert_state(NEAR_RUN, "finished"), 4);
    assert_false(qd_is_folder("out/run/checkpoint/iteration-6"));
    assert_false(qd_is_folder(scratch(FAR_RUN "/checkpoint/iteration-4")));
}

static void nothing_is_copied_into_a_running_run(void **state)
{
    run_sync(0, ARGS("--pull", "out"));
    const char *const *slowly = ARGS(UNTIL(1000000), SET("general.checkpoint_period=1000000"));
    program master = start_resume(NEAR_RUN, slowly);
    await_progress(&master, NEAR_RUN);
    assert_contains(run_sync(1, ARGS("--pull", "out")).err, "a master is running in it here");
    end_programs(state);
    master = start_resume(FAR_RUN, slowly);
    await_progress(&master, FAR_RUN);
    assert_contains(run_sync(1, ARGS("--push", "out")).err, "a master is running in it there");
}

static void a_users_file_is_replaced_only_with_the_flag(void **state)
{
    static const char *const names[] = {
        "data/a\n\\#012 é.csv",        "data/trials.csv",      "data/config.yml",
        "out/run/ensemble/model.onnx", "out/run/report.html",  "out/run/best.csv",
        "out/run/population.csv",      "proj/logs/master.log", "proj/logs/status.json"};
    run_sync(0, ARGS("--pull", "out"));
    for (size_t i = 0; i < 2 * QD_COUNT(names); i++) {
        const char *name = names[i / 2], *way = i % 2 ? "--push" : "--pull";
        if (i % 2 && strstr(name, "status.json"))
            continue; /* which is never pushed */
        char near[128], far[128];
        snprintf(near, sizeof near, "t/near/%s", name);
        snprintf(far, sizeof far, FAR "/%s", name);
        const char *source = scratch_file(i % 2 ? near : far, "theirs");
        const char *target = scratch_file(i % 2 ? far : near, "mine");
        shift_time(source, -100);
        run_sync(0, ARGS(way, "--overwrite", name));
        shift_time(target, -200);
        assert_contains(run_sync(1, ARGS(way, ".")).err, "--overwrite replaces 1 older file");
        assert_string_equal(file_text(target), "mine");
        run_sync(0, ARGS(way, "--overwrite", name));
        assert_string_equal(file_text(target), "theirs");
        shift_time(target, -200);
        run_sync(0, ARGS(way, name));
    }
}

/* The source is the run that goes on; both ends begin with the same one. */
static const struct {
    const char *flag, *source, *target;
} ways[] = {{"--pull", FAR_RUN, NEAR_RUN}, {"--push", NEAR_RUN, FAR_RUN}};

static void an_edited_file_is_kept_aside(void **state)
{
    static const char *const names[] = {"config.yml", "metrics.csv"};
    for (size_t w = 0; w < QD_COUNT(ways); w++) {
        const char *target = ways[w].target;
        assert_int_equal(start_afresh(state), 0);
        run_sync(0, ARGS("--pull", "out"));
        for (size_t i = 0; i < QD_COUNT(names); i++) {
            FILE *file = fopen(scratch("%s/%s", target, names[i]), "ae");
            assert_true(file && fputs("# my note\n", file) >= 0 && fclose(file) == 0);
        }
        assert_ok(qd_file_write(scratch("%s/config.yml.old", target), "earlier", 7, &err));
        for (int round = 0; round < 2; round++) {
            extend(ways[w].source, round ? ARGS(UNTIL(5)) : ARGS(UNTIL(4)));
            run_sync(0, ARGS(ways[w].flag, "--dry-run", "out"));
            run_sync(0, ARGS(ways[w].flag, "out"));
        }
        assert_same_run(FAR_RUN, NEAR_RUN);
        assert_string_equal(file_text(scratch("%s/config.yml.old", target)), "earlier");
        assert_contains(file_text(scratch("%s/config.yml.old.2", target)), "# my note");
        assert_contains(file_text(scratch("%s/metrics.csv.old", target)), "# my note");
        assert_false(qd_is_file(scratch("%s/config.yml.old.3", target)));
        assert_false(qd_is_file(scratch("%s/metrics.csv.old.2", target)));
    }
}

static void the_target_goes_on_keeping_real_samples_out(void **state)
{
    for (size_t i = 0; i < 2 * QD_COUNT(ways); i++) {
        size_t w = i / 2;
        bool images = i % 2;
        const char *target = ways[w].target;
        assert_int_equal(start_afresh(state), 0);
        if (!images)
            run_master(0, FAR_RUN,
                       ARGS(TINY, SET("dataloader.dataset_name=circular"), SET("dataloader.path="),
                            "--overwrite"));
        run_sync(0, ARGS("--pull", "out"));
        run_program(0, "master", ARGS("report", scratch("%s", target), "--no-real-samples"));
        extend(ways[w].source, ARGS(UNTIL(4)));
        assert_contains(run_sync(0, ARGS(ways[w].flag, "out")).err, "keeps real samples out");
        run_sync(0, ARGS(ways[w].flag, "--overwrite", "out"));
        assert_same_run(FAR_RUN, NEAR_RUN);
        assert_contains(file_text(scratch("%s/config.yml", target)), "real_samples: false");
        assert_contains(file_text(scratch("%s/config.yml", target)), "n_iterations: 4\n");
        assert_contains(file_text(scratch("%s/report.html", target)), "{\"shared\":true,");
        assert_true(qd_is_file(scratch("%s/ensemble/mixture-1.png", ways[w].source)));
        assert_false(qd_is_file(scratch("%s/real.png", target)));
        if (images)
            assert_true(same_bytes(scratch(FAR_RUN "/ensemble/mixture-1.png"),
                                   scratch(NEAR_RUN "/ensemble/mixture-1.png")));
        else
            assert_false(qd_is_file(scratch("%s/ensemble/mixture-1.png", target)));
        assert_false(qd_is_file(scratch("%s/config.yml.old", target)));
    }
}

static void a_sweeps_logs_and_growing_logs_are_brought_up_to_date(void **state)
{
    scratch_file(FAR "/out/sweep/trials.csv",
                 "\"name\",\"state\",\"measure\",\"features\",\"commit\",\"seed\",\"score\",");
    scratch_file(FAR "/out/sweep/a/logs/trial.json", "{\"setting\": {}, \"commit\": \"\"}");
    for (int round = 0; round < 2; round++) {
        const char *text = round ? "another" : "one", *log = round ? "one\ntwo\n" : "one\n";
        shift_time(scratch_file(FAR "/out/sweep/a/logs/trial.log", text), 100 * round);
        shift_time(scratch_file(FAR "/out/sweep/logs/launcher.log", text), 100 * round);
        shift_time(scratch_file(FAR "/out/queued/logs/submit.log", log), 100 * round);
        run_sync(0, ARGS("--pull", "out"));
        assert_string_equal(file_text("out/sweep/a/logs/trial.log"), text);
        assert_string_equal(file_text("out/sweep/logs/launcher.log"), text);
        assert_string_equal(file_text("out/queued/logs/submit.log"), log);
    }
    shift_time(scratch_file("t/near/out/sweep/a/logs/trial.log", "pushed"), 200);
    shift_time(scratch_file("t/near/out/sweep/logs/launcher.log", "pushed"), 200);
    run_sync(0, ARGS("--push", "out"));
    assert_string_equal(file_text(scratch(FAR "/out/sweep/logs/launcher.log")), "pushed");
}

static void a_push_makes_the_folders_that_it_needs(void **state)
{
    run_sync(0, ARGS("--pull", "out"));
    assert_ok(qd_path_remove(scratch(FAR), &err));
    run_sync(0, ARGS("--push", "out/run"));
    assert_same_run(FAR_RUN, NEAR_RUN);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start_afresh, end_programs)
    const struct CMUnitTest tests[] = {
        TEST(a_run_goes_back_and_forth_as_it_is_extended),
        TEST(another_run_of_the_same_name_is_not_mixed_in),
        TEST(copies_that_were_trained_apart_are_not_mixed),
        TEST(nothing_is_copied_into_a_running_run),
        TEST(a_users_file_is_replaced_only_with_the_flag),
        TEST(an_edited_file_is_kept_aside),
        TEST(the_target_goes_on_keeping_real_samples_out),
        TEST(a_sweeps_logs_and_growing_logs_are_brought_up_to_date),
        TEST(a_push_makes_the_folders_that_it_needs),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
