/* However a run ends, the status says so and no client is left busy or running. */
#include "common/base/clock.h"
#include "tests/support/programs.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>

#define ENDLESS "--set", "trainer.n_iterations=1000000", "--set", "grid.size=2"

static void assert_state(const char *out, const char *state)
{
    cJSON *scores = read_json_file(scratch("%s/scores.json", out));
    assert_string_equal(qd_json_text(scores, "state"), state);
    cJSON_Delete(scores);
}

static program start_endless(const char *out, program clients[2])
{
    clients[0] = start_client(NULL);
    clients[1] = start_client(NULL);
    program master =
        start_master(out, ARGS(ENDLESS, "--set", nodes_setting(clients, 2), "--set",
                               "general.distribution.master_node.client_timeout_seconds=3"));
    await_message(&master, "iteration 1/");
    return master;
}

static void ctrl_c_frees_every_client(void **state)
{
    program clients[2], master = start_endless("interrupted", clients);
    assert_true(is_busy(&clients[0]) && is_busy(&clients[1]));
    program second = run_master(1, "second", ARGS(ENDLESS, "--set", nodes_setting(clients, 2)));
    assert_contains(second.err, "busy");
    assert_true(is_busy(&clients[0]) && is_busy(&clients[1]));

    kill(master.pid, SIGINT);
    assert_int_equal(await_exit(&master), 130);
    assert_false(is_busy(&clients[0]) || is_busy(&clients[1]));
    assert_state("interrupted", "interrupted");
    /* The folder of a run that never began can be used again. */
    run_master(0, "second", ARGS("--set", "grid.size=2", "--set", nodes_setting(clients, 2)));
    program refused = run_program(2, "master",
                                  ARGS("generate", "--mixture-source", scratch("interrupted"), "-o",
                                       scratch("none"), "--sample-size", "1"));
    assert_contains(refused.err, "'interrupted', so it has no mixture");
}

static void a_dead_client_fails_the_run(void **state)
{
    program clients[2], master = start_endless("dead", clients);
    kill(clients[1].pid, SIGKILL);
    assert_int_equal(await_exit(&master), 1);
    assert_contains(strstr(master.err, "error: client"), clients[1].address.text);
    assert_contains(master.err, "died");
    assert_false(is_busy(&clients[0]));
    assert_state("dead", "failed");
}

static void a_frozen_client_fails_the_run_and_is_free_when_it_thaws(void **state)
{
    program clients[2], master = start_endless("frozen", clients);
    kill(clients[1].pid, SIGSTOP);
    assert_int_equal(await_exit(&master), 1);
    assert_contains(strstr(master.err, "error: client"), clients[1].address.text);
    assert_contains(master.err, "no answer for 3 s");
    assert_contains(master.err, "curl -X DELETE");
    assert_false(is_busy(&clients[0]));
    kill(clients[1].pid, SIGCONT);
    while (is_busy(&clients[1]))
        qd_sleep_ms(20);
}

static void a_client_stopped_by_hand_fails_the_run(void **state)
{
    program clients[2], master = start_endless("stopped", clients);
    qd_reply reply = request(&clients[0], "DELETE", "/experiments", NULL, NULL);
    assert_int_equal(reply.status, 200);
    qd_bytes_release(&reply.body);
    assert_int_equal(await_exit(&master), 1);
    assert_contains(master.err, "it has no experiment");
    assert_false(is_busy(&clients[1]));
}

static void a_client_that_cannot_store_the_data_gives_its_reason(void **state)
{
    setenv("QUADRILLE_CACHE", scratch_file("not-a-folder", "x"), 1);
    program client = start_client(NULL);
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    program master = run_master(1, "unstored", ARGS("--set", nodes_setting(&client, 1)));
    assert_contains(master.err, client.address.text);
    assert_false(is_busy(&client));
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

static void local_clients_end_with_their_master(void **state)
{
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < QD_COUNT(signals); i++) {
        program master = start_master(i ? "terminated" : "cancelled", ARGS(ENDLESS));
        await_message(&master, "iteration 1/");
        pid_t client = only_child(&master);
        kill(master.pid, signals[i]);
        assert_int_equal(await_exit(&master), 130);
        assert_true(kill(client, 0) != 0 && errno == ESRCH);
    }
}

static void a_dead_local_client_is_reported_with_its_signal(void **state)
{
    program master = start_master("crashed", ARGS(ENDLESS));
    await_message(&master, "iteration 1/");
    kill(only_child(&master), SIGKILL);
    assert_int_equal(await_exit(&master), 1);
    assert_contains(master.err, "signal 9");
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

    scratch_file("taken/notes.txt", "mine");
    assert_contains(run_master(2, "taken", NULL).err, "not empty");
    assert_contains(run_program(2, "master", ARGS("--confg", "x")).err, "did you mean --config?");
    assert_contains(run_program(2, "master", ARGS("genrate")).err, "did you mean generate?");
    assert_contains(run_program(2, "client", ARGS("--listen", "0.0.0.0:0")).err, "--no-auth");
    assert_contains(run_program(2, "client", ARGS("--listen", "5000")).err, "HOST[:PORT]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(ctrl_c_frees_every_client, end_programs),
        cmocka_unit_test_teardown(a_dead_client_fails_the_run, end_programs),
        cmocka_unit_test_teardown(a_frozen_client_fails_the_run_and_is_free_when_it_thaws,
                                  end_programs),
        cmocka_unit_test_teardown(a_client_stopped_by_hand_fails_the_run, end_programs),
        cmocka_unit_test_teardown(a_client_that_cannot_store_the_data_gives_its_reason,
                                  end_programs),
        cmocka_unit_test_teardown(local_clients_end_with_their_master, end_programs),
        cmocka_unit_test_teardown(a_dead_local_client_is_reported_with_its_signal, end_programs),
        cmocka_unit_test_teardown(bad_input_is_refused_before_any_client_starts, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
