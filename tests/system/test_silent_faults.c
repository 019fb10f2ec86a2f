/* Trouble that raises no error by itself: a hang, a damaged cache, a warning, a disk that is full.
 */
#include "common/base/clock.h"
#include "tests/support/runs.h"

#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static bool starts_with(const char *path, const char *start)
{
    char line[32] = "";
    FILE *file = fopen(path, "r");
    bool read = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    return read && strncmp(line, start, strlen(start)) == 0;
}

/* Stops the one thread of our own client that computes, as a GPU that hangs would. */
static pid_t hang_computing(const program *client)
{
    char pattern[64];
    glob_t threads;
    pid_t found = 0;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/comm", (int)client->pid);
    assert_int_equal(glob(pattern, 0, NULL, &threads), 0);
    for (size_t i = 0; !found && i < threads.gl_pathc; i++)
        if (starts_with(threads.gl_pathv[i], "experiment"))
            found = (pid_t)strtol(strstr(threads.gl_pathv[i], "task/") + 5, NULL, 10);
    globfree(&threads);
    check(found, "no thread computes");
    if (ptrace(PTRACE_SEIZE, found, 0, 0) != 0) {
        print_message("skipped: this system does not let a test stop one thread\n");
        skip();
    }
    /* In a system call it may be waiting, or hold a lock that the server needs. */
    snprintf(pattern, sizeof pattern, "/proc/%d/syscall", (int)found);
    for (int tries = 0;; tries++, qd_sleep_ms(1)) {
        assert_int_equal(ptrace(PTRACE_INTERRUPT, found, 0, 0), 0);
        assert_int_equal(waitpid(found, NULL, __WALL), found);
        if (starts_with(pattern, "-1"))
            return found;
        check(tries < 20000, "it never computes");
        assert_int_equal(ptrace(PTRACE_CONT, found, 0, 0), 0);
    }
}

static pid_t hung;

static int release_thread(void **state)
{
    if (hung)
        ptrace(PTRACE_DETACH, hung, 0, 0);
    return end_programs(state);
}

static void a_client_that_hangs_while_it_answers_is_lost(void **state)
{
    program clients[2], master;
    /* A thread that is stopped within a lock silences the server too, which is another fault. */
    for (int tries = 1;; tries++) {
        for (int i = 0; i < 2; i++)
            clients[i] = start_client(NULL);
        master = start_master("hung", ARGS(ENDLESS, SET(nodes_setting(clients, 2)),
                                           SET(MASTER_NODE "client_timeout_seconds=2")));
        await_progress(&master, "hung");
        hung = hang_computing(&clients[1]);
        if (!strstr(await_text(&master, master.err_path, "warning: client "), "no answer"))
            break;
        check(tries < 4, "the client never answers while it hangs");
        release_thread(state);
        assert_int_equal(rename(scratch("hung"), scratch("silenced-%d", tries)), 0);
    }
    await_message(&master, "has stalled: it answers, but has made no progress");
    assert_true(is_busy(&clients[1]));
    await_message(&master, "with 1 client");
    await_progress(&master, "hung");
    await_text(&master, scratch("hung/scores.json"), "has stalled");
    interrupt(&master, "hung");
    assert_as_if_undisturbed("hung");
}

static const char *data_blob(const char *out, const char *cache)
{
    const char *digest = strstr(file_text(scratch("%s/config.yml", out)), "dataloader:");
    digest = strstr(digest, "sha256: ") + strlen("sha256: ");
    return scratch("%s/blobs/%.64s", cache, digest + (*digest == '"'));
}

static void overwrite_samples(const char *blob)
{
    static const char zeros[4000];
    FILE *file = fopen(blob, "r+");
    check(file, "there is no %s", blob);
    fseek(file, 1000, SEEK_SET);
    fwrite(zeros, 1, sizeof zeros, file);
    fclose(file);
}

static void damage_and_go_on(const char *out, const char *cache, const char *const *args)
{
    program master = start_master(out, args);
    await_message(&master, "checkpoint of iteration 50");
    overwrite_samples(data_blob(out, cache));
    await_message(&master, "the data in its cache has been damaged");
    await_message(&master, "going on from iteration");
    await_progress(&master, out);
    interrupt(&master, out);
    assert_null(strstr(master.err, "is lost"));
    assert_as_if_undisturbed(out);
}

static void work_on_damaged_data_is_done_again(void **state)
{
    damage_and_go_on("shared", "cache", ARGS(ENDLESS, SET("general.checkpoint_period=50")));
    setenv("QUADRILLE_CACHE", scratch("remote-cache"), 1);
    program clients[2] = {start_client(NULL)};
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    clients[1] = start_client(NULL);
    damage_and_go_on(
        "remote", "remote-cache",
        ARGS(ENDLESS, SET("general.checkpoint_period=50"), SET(nodes_setting(clients, 2))));
}

static void a_resumed_table_is_decoded_again_too(void **state)
{
    const char *table = "dataloader.path=" QD_SOURCE_DIR "/tests/fixtures/release-0.1.0/table.csv";
    run_master(0, "table", ARGS(TINY, SET(table), SET("general.checkpoint_period=20")));
    program master = start_resume("table", ARGS(SET("trainer.n_iterations=1000000")));
    await_message(&master, "checkpoint of iteration 80");
    assert_int_equal(truncate(data_blob("table", "cache"), 0), 0);
    await_message(&master, "going on from iteration");
    interrupt(&master, "table");
}

#define STAGED                                                                                     \
    TINY, SET("trainer.params.score.enabled=true"), SET("master.calculate_score=true"),            \
        SET("trainer.params.score.period=100"), SET("trainer.n_iterations=600"),                   \
        SET("stages=[{iterations: 599}, {iterations: 1}]")

static void a_cache_that_is_emptied_is_filled_again(void **state)
{
    run_master(0, "untouched", ARGS(STAGED));
    program client = start_client(NULL);
    program master = start_master("emptied", ARGS(STAGED, SET(nodes_setting(&client, 1))));
    await_message(&client, "hosting");
    await_message(&master, "iteration 1/600");
    kill(master.pid, SIGSTOP);
    assert_null(strstr(file_text(master.err_path), "stage 2"));
    assert_ok(qd_path_remove(scratch("cache"), &err));
    kill(master.pid, SIGCONT);
    assert_int_equal(await_exit(&master), 0);
    assert_true(same_networks("emptied", "untouched", 2));
}

static void the_final_scores_use_no_damaged_data(void **state)
{
    setenv("QUADRILLE_CACHE", scratch("remote-cache"), 1);
    program client = start_client(NULL);
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    program master = start_master(
        "cut", ARGS(STAGED, SET("stages=[{iterations: 600}]"), SET(nodes_setting(&client, 1))));
    await_message(&master, "iteration 1/600");
    kill(client.pid, SIGSTOP);
    assert_int_equal(truncate(data_blob("cut", "cache"), 100), 0);
    kill(client.pid, SIGCONT);
    assert_int_equal(await_exit(&master), 0);
    assert_contains(master.err, "decoded again");
    cJSON *scores = read_json_file(scratch("cut/scores.json"));
    cJSON *expected = read_json_file(scratch("untouched/scores.json"));
    assert_true(
        cJSON_Compare(qd_json_item(scores, "floor"), qd_json_item(expected, "floor"), true));
    cJSON_Delete(scores);
    cJSON_Delete(expected);
}

static void warnings_about_the_data_stay_with_the_run(void **state)
{
    static const char warning[] = "the data is not the one whose sha256 the config records";
    char digest[96];
    snprintf(digest, sizeof digest, "dataloader.sha256=a%063d", 0);
    program master = start_master("warned", ARGS(ENDLESS, SET(digest)));
    await_progress(&master, "warned");
    assert_contains(file_text(scratch("warned/scores.json")), warning);
    int reached = interrupt(&master, "warned");
    run_resume(0, "warned", ARGS(SET(number_setting("trainer.n_iterations", reached))));
    assert_contains(file_text(scratch("warned/scores.json")), warning);
    assert_contains(file_text(scratch("warned/logs/master.log")), warning);
    assert_contains(file_text(scratch("warned/logs/master.log")), "data: 240 grey images");
}

/* In a mount namespace of this program's own. */
static void a_disk_without_a_free_byte_gets_the_runs_state(void **state)
{
    const char *disk = scratch("disk");
    assert_ok(qd_folder_make(disk, &err));
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", disk, "tmpfs", 0, "size=4m") != 0) {
        print_message("skipped: a small disk needs the right to mount one\n");
        skip();
    }
    program master = start_master("disk/run", ARGS(ENDLESS));
    await_progress(&master, "disk/run");
    static const char block[4096];
    FILE *filler = fopen(scratch("disk/filler"), "w");
    setvbuf(filler, NULL, _IONBF, 0);
    /* Like another job, it takes whatever the run frees. */
    repeat_until (strstr(file_text(master.err_path), "error: "))
        while (fwrite(block, 1, sizeof block, filler) == sizeof block)
            continue;
    fclose(filler);
    assert_int_equal(await_exit(&master), 1);
    assert_state("disk/run", "failed");
    assert_contains(file_text(scratch("disk/run/scores.json")), "No space left");
    assert_int_equal(umount2(disk, MNT_DETACH), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, end_programs)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_client_that_hangs_while_it_answers_is_lost, release_thread),
        TEST(work_on_damaged_data_is_done_again),
        TEST(a_resumed_table_is_decoded_again_too),
        TEST(a_cache_that_is_emptied_is_filled_again),
        TEST(the_final_scores_use_no_damaged_data),
        TEST(warnings_about_the_data_stay_with_the_run),
        TEST(a_disk_without_a_free_byte_gets_the_runs_state),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
