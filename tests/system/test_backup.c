/* general.backup_dir, when a run folder is copied, moved or put back. */
#include "tests/support/runs.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#define UNTIL(iterations) SET("trainer.n_iterations=" #iterations)

static int start_afresh(void **state)
{
    char setting[PATH_MAX + 32];
    snprintf(setting, sizeof setting, "general.backup_dir=%s", scratch("t/safe"));
    assert_ok(qd_path_remove(scratch("t"), &err));
    run_master(0, "t/a/run", ARGS(TINY, SET("general.checkpoint_period=1"), SET(setting)));
    assert_ok(qd_folder_make(scratch("t/b"), &err));
    return 0;
}

static size_t count_backups(void)
{
    glob_t found = {0};
    glob(scratch("t/safe/*"), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* Resumes the run, and checks that the backup which it names is then complete. */
static const char *extend(const char *out, const char *const *args)
{
    const char *named = strstr(run_resume(0, out, args).err, "t/safe/run");
    check(named, "no backup is named");
    const char *copy =
        scratch("%.*s", (int)strcspn(named, "\n"), named) + strlen(scratch("%s", ""));
    int iterations = assert_state(out, "finished");
    assert_int_equal(assert_state(copy, "finished"), iterations);
    assert_true(qd_is_file(scratch("%s/checkpoint/iteration-%d/SHA256SUMS", copy, iterations)));
    assert_true(same_networks(out, copy, 2));
    return copy;
}

static void two_copies_of_a_run_keep_a_backup_each(void **state)
{
    copy_tree("t/a/run", "t/b/run");
    const char *second = extend("t/b/run", ARGS(UNTIL(7), SET("network.loss=mseloss")));
    assert_string_not_equal(second, "t/safe/run");
    assert_true(qd_is_folder(scratch("t/safe/run/checkpoint/iteration-3")));
    assert_string_equal(extend("t/a/run", ARGS(UNTIL(5))), "t/safe/run");
    assert_true(qd_is_folder(scratch("%s/checkpoint/iteration-7", second)));

    /* Each is put back from its own, and the first one's stays even once that folder is gone. */
    assert_ok(qd_path_remove(scratch("t/a/run"), &err) && qd_path_remove(scratch("t/b/run"), &err));
    copy_tree(second, "t/b/run");
    assert_string_equal(extend("t/b/run", ARGS(UNTIL(8))), second);
    assert_int_equal(assert_state("t/safe/run", "finished"), 5);
    assert_int_equal(count_backups(), 2);
}

static void a_branch_from_the_backup_leaves_it_to_the_original(void **state)
{
    copy_tree("t/safe/run", "t/b/run");
    assert_string_not_equal(extend("t/b/run", ARGS(UNTIL(6))), "t/safe/run");
    assert_true(same_networks("t/a/run", "t/safe/run", 2));
}

static void a_run_that_is_moved_or_copied_back_keeps_its_backup(void **state)
{
    assert_int_equal(rename(scratch("t/a/run"), scratch("t/b/run")), 0);
    extend("t/b/run", ARGS(UNTIL(4)));
    copy_tree("t/b/run", "t/a/run"); /* as a move to another disk does it */
    assert_ok(qd_path_remove(scratch("t/b/run"), &err));
    extend("t/a/run", ARGS(UNTIL(5)));
    assert_ok(qd_path_remove(scratch("t/a/run"), &err));
    copy_tree("t/safe/run", "t/b/run");
    extend("t/b/run", ARGS(UNTIL(6)));
    assert_int_equal(count_backups(), 1);
    assert_false(qd_is_folder(scratch("t/safe/run/checkpoint/iteration-4")));
}

/* The iterations since the last checkpoint are done again, and get other times. */
static void a_run_that_is_killed_keeps_its_backup(void **state)
{
    for (int kills = 0; kills < 3; kills++) {
        int before = (int)strlen(file_text(scratch("t/safe/run/metrics.csv")));
        program master =
            start_resume("t/a/run", ARGS(UNTIL(1000000), SET("general.checkpoint_period=20")));
        await_message(&master, "checkpoint of iteration");
        struct stat metrics;
        await_true(stat(scratch("t/safe/run/metrics.csv"), &metrics) == 0 &&
                   metrics.st_size > before);
        await_progress(&master, "t/a/run");
        end_programs(state);
    }
    assert_int_equal(count_backups(), 1);
}

static void a_backup_that_has_come_further_is_left_alone(void **state)
{
    assert_contains(run_resume(0, "t/safe/run", ARGS(UNTIL(6))).err, "is the run's backup");
    assert_string_not_equal(extend("t/a/run", ARGS(UNTIL(4))), "t/safe/run");
    extend("t/a/run", ARGS(UNTIL(8)));
    assert_int_equal(assert_state("t/safe/run", "finished"), 6);
    assert_int_equal(count_backups(), 2);
}

static void a_backup_whose_owner_is_on_another_machine_is_left_alone(void **state)
{
    scratch_file(
        "t/safe/run/logs/backup.json",
        "{\"format\": 1, \"run\": \"0123\", \"host\": \"another\", \"folder\": \"/gone\"}");
    assert_string_not_equal(extend("t/a/run", ARGS(UNTIL(4))), "t/safe/run");
    assert_ok(qd_path_remove(scratch("t/a/run"), &err));
    copy_tree("t/safe/run", "t/b/run");
    assert_string_equal(extend("t/b/run", ARGS(UNTIL(5))), "t/safe/run");
}

static void a_backup_without_a_record_of_its_owner_goes_on(void **state)
{
    assert_ok(qd_path_remove(scratch("t/safe/run/logs/backup.json"), &err));
    assert_string_equal(extend("t/a/run", ARGS(UNTIL(4))), "t/safe/run");
}

static void only_the_runs_own_files_are_removed_from_a_backup(void **state)
{
    static const char *const users[] = {"notes.txt",
                                        "ensemble/model.onnx",
                                        "best/mine/generator-0-0.safetensors",
                                        "logs/mine.log",
                                        "cell-0-1-at-20/generator-0-0.safetensors",
                                        "checkpoint/iteration-2/notes.txt"};
    char name[128];
    scratch_file("t/a/run/cell-0-1-at-20/mixture.yml", "");
    const char *older = scratch_file("t/a/run/notes.txt", "the run's");
    assert_int_equal(utimensat(AT_FDCWD, older, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    for (size_t i = 0; i < QD_COUNT(users); i++) {
        snprintf(name, sizeof name, "t/safe/run/%s", users[i]);
        scratch_file(name, "mine");
    }
    const char *stale = scratch_file("t/safe/run/previous/generator-9-9.safetensors", "stale");
    scratch_file("t/a/run/previous/mixture.yml", "carried");
    extend("t/a/run", NULL);
    assert_string_equal(file_text(scratch("t/safe/run/previous/mixture.yml")), "carried");
    assert_false(qd_is_file(stale));
    assert_ok(qd_path_remove(scratch("t/a/run/previous"), &err));
    extend("t/a/run", ARGS(UNTIL(5)));
    for (size_t i = 0; i < QD_COUNT(users); i++)
        assert_string_equal(file_text(scratch("t/safe/run/%s", users[i])), "mine");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start_afresh, end_programs)
    const struct CMUnitTest tests[] = {
        TEST(two_copies_of_a_run_keep_a_backup_each),
        TEST(a_branch_from_the_backup_leaves_it_to_the_original),
        TEST(a_run_that_is_moved_or_copied_back_keeps_its_backup),
        TEST(a_run_that_is_killed_keeps_its_backup),
        TEST(a_backup_that_has_come_further_is_left_alone),
        TEST(a_backup_whose_owner_is_on_another_machine_is_left_alone),
        TEST(a_backup_without_a_record_of_its_owner_goes_on),
        TEST(only_the_runs_own_files_are_removed_from_a_backup),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
