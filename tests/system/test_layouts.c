/* A synchronous run depends on its config and seed, and not on where its cells are. */
#include "tests/support/runs.h"

#include <signal.h>
#include <sys/wait.h>

static void one_client_and_four_write_the_same_networks(void **state)
{
    program clients[4];
    for (int i = 0; i < 4; i++) {
        /* With a cache each, every blob has to travel. */
        setenv("QUADRILLE_CACHE", scratch("cache-%d", i), 1);
        clients[i] = start_client(NULL);
    }
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    run_master(0, "one", ARGS("--threads", "2"));
    program four = run_master(0, "four", ARGS("--set", nodes_setting(clients, 4)));
    assert_true(same_networks("one", "four", 2));
    assert_true(
        same_bytes(scratch("one/ensemble/mixture.yml"), scratch("four/ensemble/mixture.yml")));
    for (int i = 0; i < 4; i++)
        assert_contains(four.out, clients[i].address.text);

    /* The clients stay up, and the comparison can fail. */
    run_master(0, "reseeded", ARGS("--set", nodes_setting(clients, 4), "--set", "general.seed=2"));
    assert_false(same_networks("one", "reseeded", 2));
    for (int i = 0; i < 4; i++) {
        assert_false(is_busy(&clients[i]));
        kill(clients[i].pid, SIGTERM);
    }
    for (int i = 0; i < 4; i++)
        assert_int_equal(await_exit(&clients[i]), 0);
}

#define POPULOUS                                                                                   \
    "--set", "grid.size=3", "--set", "trainer.n_iterations=2", "--set", "dataloader.n_batches=2",  \
        "--set", "trainer.params={population_size: 2, n_replacements: 2, tournament_size: 99}"

static void uneven_blocks_of_larger_populations_do_too(void **state)
{
    setenv(QD_TOKEN_VARIABLE, "open-sesame", 1);
    program clients[] = {start_client(NULL), start_client(ARGS("--threads", "7"))};
    run_master(0, "whole", ARGS(POPULOUS, "--threads", "1"));
    run_master(0, "split", ARGS(POPULOUS, "--set", nodes_setting(clients, 2)));
    unsetenv(QD_TOKEN_VARIABLE);
    assert_true(same_networks("whole", "split", 3));
}

static void a_run_repeats_from_its_own_config(void **state)
{
    run_master(0, "first", ARGS("--set", "trainer.name=lipizzaner_gan"));
    program again = run_program(0, "master",
                                ARGS("--config", scratch("first/config.yml"), "--device", "cpu",
                                     "--out", scratch("again")));
    assert_null(strstr(again.err, "warning"));
    assert_true(same_networks("first", "again", 2));
    assert_true(same_bytes(scratch("first/config.yml"), scratch("again/config.yml")));
}

static double iteration_of(const program *client)
{
    cJSON *status = get_json(client, "/status");
    assert_null(qd_json_text(status, "error"));
    double iteration = qd_json_number(status, "iteration");
    cJSON_Delete(status);
    return iteration;
}

/* The run cannot end, take a checkpoint or lose the neighbour, so only not waiting gets it on. */
static void an_asynchronous_client_does_not_wait_for_a_frozen_neighbour(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL)};
    program master =
        start_master("async", ARGS(ENDLESS, SET(nodes_setting(clients, 2)),
                                   SET("general.checkpoint_period=1000000"),
                                   SET(MASTER_NODE "client_timeout_seconds=600"),
                                   SET("grid={size: 2, topology: ring, synchronous: false}")));
    await_progress(&master, "async");
    kill(clients[1].pid, SIGSTOP);
    await_true(waitpid(clients[1].pid, NULL, WUNTRACED | WNOHANG) == clients[1].pid);
    /* A synchronous client could finish two: the one under way, and one on what it then has. */
    double frozen_at = iteration_of(&clients[0]);
    await_true(iteration_of(&clients[0]) >= frozen_at + 3);
    kill(clients[1].pid, SIGCONT);
    int iterations = interrupt(&master, "async");
    assert_true(iterations >= frozen_at + 3);
    assert_null(strstr(master.err, "warning: client"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(one_client_and_four_write_the_same_networks, end_programs),
        cmocka_unit_test_teardown(uneven_blocks_of_larger_populations_do_too, end_programs),
        cmocka_unit_test_teardown(a_run_repeats_from_its_own_config, end_programs),
        cmocka_unit_test_teardown(an_asynchronous_client_does_not_wait_for_a_frozen_neighbour,
                                  end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
