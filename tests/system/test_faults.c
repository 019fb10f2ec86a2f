/* However a run ends, the status says so and no client is left busy or running. */
#include "common/base/clock.h"
#include "tests/support/runs.h"

#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

static void each_stop_signal_takes_a_checkpoint(void **state)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGUSR1};
    program clients[] = {start_client(NULL), start_client(NULL)};
    int reached = 0;
    for (size_t i = 0; i < QD_COUNT(signals); i++) {
        program master =
            i ? start_resume("signalled", NULL)
              : start_master("signalled", ARGS(ENDLESS, SET(nodes_setting(clients, 2))));
        await_message(&master, "/1000000");
        kill(master.pid, signals[i]);
        assert_int_equal(await_exit(&master), 130);
        assert_false(is_busy(&clients[0]) || is_busy(&clients[1]));
        int iteration = assert_state("signalled", "interrupted");
        assert_true(iteration > reached);
        assert_true(qd_is_folder(scratch("signalled/checkpoint/iteration-%d", iteration)));
        reached = iteration;
    }
    run_program(0, "master",
                ARGS("generate", "--mixture-source", scratch("signalled"), "-o", scratch("early"),
                     "--sample-size", "1"));
    assert_as_if_undisturbed("signalled");
}

static void a_second_ctrl_c_waits_for_no_checkpoint(void **state)
{
    program client = start_client(NULL);
    program master = start_master("impatient", ARGS(ENDLESS, SET(nodes_setting(&client, 1))));
    await_message(&master, "/1000000");
    kill(client.pid, SIGSTOP);
    kill(master.pid, SIGINT);
    await_message(&master, "stopping, with a checkpoint");
    interrupt(&master, "impatient");
    assert_contains(master.err, "stopping at once");
    assert_contains(master.err, "did not confirm the stop");
}

static void status_and_stop_work_on_a_running_grid(void **state)
{
    const char *folder = scratch("watched");
    program master = start_master("watched", ARGS(ENDLESS));
    await_text(&master, scratch("watched/logs/status.json"), "\"training\"");
    program status = run_program(0, "master", ARGS("status", folder));
    assert_contains(status.out, "state: running\nprogress: iteration ");
    assert_contains(status.out, "training         4  cpu");
    assert_contains(run_resume(2, "watched", NULL).err, "another master is running");
    assert_contains(run_master(2, "watched", ARGS(TINY, "--overwrite")).err, "another master");

    await_message(&master, "/1000000");
    assert_contains(run_program(0, "master", ARGS("stop", folder)).out, "stopped");
    assert_true(assert_state("watched", "interrupted") > 0);
    assert_int_equal(await_exit(&master), 130);
    assert_contains(run_program(0, "master", ARGS("status", folder)).out, "state: interrupted");
    assert_contains(run_program(0, "master", ARGS("stop", folder)).out, "not running");

    master = start_resume("watched", NULL);
    await_message(&master, "/1000000");
    kill(master.pid, SIGKILL);
    await_exit(&master);
    assert_contains(run_program(0, "master", ARGS("status", folder)).out, "state: killed");
    assert_contains(run_program(2, "master", ARGS("status", scratch("none"))).err, "holds no run");
}

/* A limit on the size of files fails a write as a full disk does, and needs no privilege. */
static void a_full_disk_is_an_error_and_spares_the_checkpoints(void **state)
{
    program client = start_client(NULL);
    const char *nodes = nodes_setting(&client, 1);
    run_master(0, "full", ARGS(TINY, SET(nodes), SET("general.checkpoint_period=1")));
    kill(client.pid, SIGSTOP);
    program master = start_resume("full", ARGS(SET("trainer.n_iterations=5")));
    await_message(&master, "resuming");
    assert_int_equal(prlimit(master.pid, RLIMIT_FSIZE, &(struct rlimit){16000, 16000}, NULL), 0);
    kill(client.pid, SIGCONT);
    assert_int_equal(await_exit(&master), 1);
    assert_contains(strstr(master.err, "error: cannot write"), "File too large");
    assert_int_equal(assert_state("full", "failed"), 3);
    assert_true(qd_is_folder(scratch("full/checkpoint/iteration-2")));
    assert_false(qd_is_folder(scratch("full/checkpoint/next.part")));
    assert_as_if_undisturbed("full");
}

static void a_grid_that_is_all_nan_fails_with_advice(void **state)
{
    program master =
        run_master(1, "wild", ARGS(ENDLESS, SET("trainer.params.default_adam_learning_rate=1e38")));
    assert_contains(strstr(master.err, "error: every cell"), "default_adam_learning_rate");
    assert_state("wild", "failed");
}

static pid_t only_child(const program *parent)
{
    glob_t processes;
    pid_t child = 0;
    assert_int_equal(glob("/proc/[0-9]*/stat", 0, NULL, &processes), 0);
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        char line[512] = "";
        FILE *file = fopen(processes.gl_pathv[i], "r");
        const char *name_end = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
        if (name_end && strtol(name_end + strlen(") S "), NULL, 10) == parent->pid)
            child = (pid_t)strtol(line, NULL, 10);
        if (file)
            fclose(file);
    }
    globfree(&processes);
    check(child > 0, "the master has no child");
    return child;
}

static bool has_ended(pid_t pid)
{
    char path[64], line[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    bool ended = !file || !fgets(line, sizeof line, file) || strstr(line, ") Z ");
    if (file)
        fclose(file);
    return ended;
}

static void local_clients_end_with_their_master(void **state)
{
    static const int signals[] = {SIGTERM, SIGKILL};
    for (size_t i = 0; i < QD_COUNT(signals); i++) {
        program master = start_master(i ? "killed" : "terminated", ARGS(ENDLESS));
        await_message(&master, "iteration 1/");
        pid_t client = only_child(&master);
        kill(master.pid, signals[i]);
        assert_int_equal(await_exit(&master), i ? 128 + SIGKILL : 130);
        for (int waits = 0; !has_ended(client); waits++, qd_sleep_ms(10))
            check(i && waits < 6000, "the client lives on");
    }
}

static void a_local_client_that_dies_or_freezes_is_restarted(void **state)
{
    static const int signals[] = {SIGKILL, SIGSTOP};
    for (size_t i = 0; i < QD_COUNT(signals); i++) {
        const char *out = i ? "frozen" : "crashed";
        program master = start_master(
            out, ARGS(ENDLESS, SET("general.checkpoint_period=40"),
                      SET(number_setting(MASTER_NODE "client_timeout_seconds", i ? 4 : 60))));
        await_message(&master, "checkpoint of iteration 40");
        pid_t client = only_child(&master);
        kill(client, signals[i]);
        await_message(&master, "going on from");
        assert_true(has_ended(client));
        await_progress(&master, out);
        interrupt(&master, out);
        assert_contains(master.err, i ? "no answer for 4 s" : "signal 9");
        assert_as_if_undisturbed(out);
    }
}

static void a_local_client_that_always_dies_ends_the_run_with_its_reason(void **state)
{
    program master = start_master("doomed", ARGS(ENDLESS, SET("general.checkpoint_period=999999")));
    for (int restarts = 0; restarts <= 3; restarts++) {
        char line[32] = "iteration 1/";
        if (restarts)
            snprintf(line, sizeof line, "again (%d of 3)", restarts);
        await_message(&master, line);
        await_true(strstr(strstr(file_text(master.err_path), line), restarts ? "going on" : ""));
        kill(only_child(&master), SIGKILL);
    }
    assert_int_equal(await_exit(&master), 1);
    assert_contains(strstr(master.err, "error: no client is left"), "signal 9");
    assert_state("doomed", "failed");
}

static void without_healing_a_local_client_is_not_restarted(void **state)
{
    program master =
        start_master("strict", ARGS(ENDLESS, SET(MASTER_NODE "exit_clients_on_disconnect=true")));
    await_message(&master, "iteration 1/");
    kill(only_child(&master), SIGKILL);
    assert_int_equal(await_exit(&master), 1);
    assert_contains(master.err, "signal 9");
    assert_null(strstr(master.err, "starting local client"));
}

static void bad_input_is_refused_before_any_client_starts(void **state)
{
    const char *typo = scratch_file("typo.yml", "trainer:\n  n_iteration: 3\n");
    program master = run_program(2, "master", ARGS("--config", typo, "--out", scratch("typo")));
    assert_contains(master.err, "typo.yml:2: trainer.n_iteration");
    assert_contains(master.err, "n_iterations");
    assert_false(qd_is_folder(scratch("typo")));

    static const char *const keys[] = {"dataloader.path", "trainer.params.score.features"};
    const char *junk = scratch_file("junk.safetensors", "neither images nor weights");
    for (size_t i = 0; i < QD_COUNT(keys); i++) {
        char setting[PATH_MAX + 64];
        snprintf(setting, sizeof setting, "%s=%s", keys[i], junk);
        assert_contains(run_master(2, "junk", ARGS("--set", setting)).err, junk);
        assert_false(qd_is_folder(scratch("junk")));
    }

    scratch_file("taken/logs/notes.txt", "mine");
    scratch_file("taken/config.yml", "grid: {size: 1}");
    assert_contains(run_master(2, "taken", NULL).err, "not empty");
    assert_contains(run_master(2, "taken", ARGS("--overwrite")).err, "not empty");
    assert_contains(run_resume(2, "taken", NULL).err, "holds no run");
    assert_contains(run_program(2, "master", ARGS("--confg", "x")).err, "did you mean --config?");
    assert_contains(run_program(2, "master", ARGS("genrate")).err, "did you mean generate?");
    assert_contains(run_program(2, "client", ARGS("--listen", "0.0.0.0:0")).err, "--no-auth");
    assert_contains(run_program(2, "client", ARGS("--listen", "5000")).err, "HOST[:PORT]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_stop_signal_takes_a_checkpoint, end_programs),
        cmocka_unit_test_teardown(a_second_ctrl_c_waits_for_no_checkpoint, end_programs),
        cmocka_unit_test_teardown(status_and_stop_work_on_a_running_grid, end_programs),
        cmocka_unit_test_teardown(a_full_disk_is_an_error_and_spares_the_checkpoints, end_programs),
        cmocka_unit_test_teardown(a_grid_that_is_all_nan_fails_with_advice, end_programs),
        cmocka_unit_test_teardown(local_clients_end_with_their_master, end_programs),
        cmocka_unit_test_teardown(a_local_client_that_dies_or_freezes_is_restarted, end_programs),
        cmocka_unit_test_teardown(a_local_client_that_always_dies_ends_the_run_with_its_reason,
                                  end_programs),
        cmocka_unit_test_teardown(without_healing_a_local_client_is_not_restarted, end_programs),
        cmocka_unit_test_teardown(bad_input_is_refused_before_any_client_starts, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
