#include "tests/support/runs.h"

#include "common/base/clock.h"

#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

const char *number_setting(const char *key, int number)
{
    const char *folder = scratch("%s", "");
    return scratch("%s=%d", key, number) + strlen(folder);
}

program start_resume(const char *out, const char *const *args)
{
    const char *argv[64] = {"--resume", scratch("%s", out), "--device", "cpu"};
    for (int count = 4; args && *args; args++) {
        check(count < 63, "too many arguments");
        argv[count++] = *args;
    }
    return start_program("master", argv);
}

program run_resume(int expected_status, const char *out, const char *const *args)
{
    program master = start_resume(out, args);
    int status = await_exit(&master);
    check(status == expected_status, "status %d, not %d: %s", status, expected_status, master.err);
    return master;
}

int assert_state(const char *out, const char *state)
{
    cJSON *scores = read_json_file(scratch("%s/scores.json", out));
    assert_string_equal(qd_json_text(scores, "state"), state);
    int iterations = (int)qd_json_number(scores, "iterations");
    cJSON_Delete(scores);
    return iterations;
}

void await_progress(const program *master, const char *out)
{
    const char *metrics = scratch("%s/metrics.csv", out);
    await_text(master, master->err_path, "/1000000");
    check(qd_is_file(metrics), "there is no %s", metrics);
    off_t least = INT64_MAX; /* healing cuts the file back */
    struct stat info = {0};
    for (int64_t start_ms = qd_now_ms(); stat(metrics, &info) != 0 || info.st_size <= least;
         qd_sleep_ms(5)) {
        least = QD_MIN(least, info.st_size);
        check(qd_now_ms() - start_ms < WAIT_LIMIT_MS, "no progress: %s",
              file_text(master->err_path));
    }
}

int interrupt(program *master, const char *out)
{
    kill(master->pid, SIGINT);
    int status = await_exit(master);
    check(status == 130, "status %d: %s", status, master->err);
    return assert_state(out, "interrupted");
}

void assert_same_history(const char *out, const char *other_out)
{
    enum { COLUMNS = 12 }; /* up to discriminators_replaced */
    const char *a = file_text(scratch("%s/metrics.csv", out));
    const char *b = file_text(scratch("%s/metrics.csv", other_out));
    assert_contains(a, "\n1,cell-0-0,");
    while (*a || *b) {
        size_t length = 0;
        for (int commas = 0; a[length] && commas < COLUMNS; length++)
            commas += a[length] == ',';
        check(*a && strncmp(a, b, length) == 0, "%s has \"%.200s\" where %s has \"%.200s\"", out, a,
              other_out, b);
        a = strchr(a, '\n') + 1;
        b = strchr(b, '\n') + 1;
    }
}

void assert_as_if_undisturbed(const char *out)
{
    cJSON *scores = read_json_file(scratch("%s/scores.json", out));
    int iterations = (int)qd_json_number(scores, "iterations") + 1;
    cJSON_Delete(scores);
    const char *length = number_setting("trainer.n_iterations", iterations);
    run_resume(0, out, ARGS("--local", SET(length), SET(MASTER_NODE "client_timeout_seconds=60")));
    assert_ok(qd_path_remove(scratch("undisturbed"), &err));
    run_master(0, "undisturbed", ARGS(TINY, SET(length)));
    assert_true(same_networks(out, "undisturbed", 2));
    assert_same_history(out, "undisturbed");
}

void copy_tree(const char *from, const char *to)
{
    const char *const *command = ARGS("cp", "-a", "-T", scratch("%s", from), scratch("%s", to));
    pid_t copying = 0;
    assert_int_equal(posix_spawnp(&copying, "cp", NULL, NULL, (char **)command, environ), 0);
    assert_int_equal(await_child(copying), 0);
}

void await_free(const program *client)
{
    for (int64_t start_ms = qd_now_ms(); is_busy(client); qd_sleep_ms(20))
        check(qd_now_ms() - start_ms < WAIT_LIMIT_MS, "it stays busy: %s",
              file_text(client->err_path));
}
