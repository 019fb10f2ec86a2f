/* A run outlives its clients, and ends with the networks that it would have had anyway. */
#include "common/base/clock.h"
#include "tests/support/relay.h"
#include "tests/support/runs.h"

#include <signal.h>

/* Only a test that waits for the timeout has a short one, which a loaded machine may hit too. */
enum { HASTY = 2, UNHURRIED = 6, PATIENT = 60 };

static program clients[3];

static program start_on(int count, const char *out, int timeout_seconds, const char *extra)
{
    program master = start_master(
        out,
        ARGS(ENDLESS, SET(number_setting(MASTER_NODE "client_timeout_seconds", timeout_seconds)),
             SET("general.checkpoint_period=40"), SET(nodes_setting(clients, count)),
             SET(extra ? extra : "format=1")));
    await_message(&master, "checkpoint of iteration 40");
    return master;
}

static void start_clients(int count, bool relayed)
{
    for (int i = 0; i < count; i++)
        clients[i] = start_client(NULL);
    if (relayed)
        clients[count - 1] = start_relay(&clients[count - 1]);
}

static const char *about(const program *client, const char *verb)
{
    static char text[400];
    snprintf(text, sizeof text, "client %s %s", client->address.text, verb);
    return text;
}

/* Both clients must be training again. */
static void finish_with_both(program *master, const char *out)
{
    await_message(master, "with 2 clients");
    await_progress(master, out);
    assert_true(is_busy(&clients[0]) && is_busy(&clients[1]));
    interrupt(master, out);
    assert_false(is_busy(&clients[0]) || is_busy(&clients[1]));
    assert_as_if_undisturbed(out);
}

static void a_dead_clients_cells_move_and_its_replacement_is_used(void **state)
{
    start_clients(2, false);
    program master = start_on(2, "dead", PATIENT, NULL);
    kill(clients[1].pid, SIGKILL);
    await_exit(&clients[1]);
    await_message(&master, about(&clients[1], "is gone"));
    await_message(&master, "with 1 client\n");
    await_progress(&master, "dead");
    clients[1] = start_client(ARGS("--listen", clients[1].address.text));
    finish_with_both(&master, "dead");
}

static void a_frozen_client_is_lost_and_used_again_when_it_thaws(void **state)
{
    start_clients(2, false);
    program master = start_on(2, "frozen", HASTY, NULL);
    kill(clients[1].pid, SIGSTOP);
    await_message(&master, about(&clients[1], "is lost: no answer for 2 s"));
    await_message(&master, "with 1 client\n");
    await_progress(&master, "frozen");
    kill(clients[1].pid, SIGCONT);
    finish_with_both(&master, "frozen");
}

static void a_client_cut_off_from_the_master_comes_back(void **state)
{
    start_clients(2, true);
    program master = start_on(2, "unheard", HASTY, NULL);
    set_relay(RELAY_NOT_MASTER);
    await_message(&master, about(&clients[1], "is lost"));
    await_message(&master, "with 1 client\n");
    set_relay(RELAY_ALL);
    finish_with_both(&master, "unheard");
}

static void a_client_cut_off_from_its_neighbour_comes_back(void **state)
{
    start_clients(2, true);
    program master = start_on(2, "parted", HASTY, NULL);
    set_relay(RELAY_NOT_NEIGHBOURS);
    await_message(&master, about(&clients[1], "is cut off"));
    await_message(&master, "with 1 client\n");
    set_relay(RELAY_ALL);
    finish_with_both(&master, "parted");
}

static void a_slow_client_is_waited_for(void **state)
{
    start_clients(2, true);
    program master = start_on(2, "slow", UNHURRIED, MASTER_NODE "exit_clients_on_disconnect=true");
    set_relay(RELAY_SLOWLY);
    qd_sleep_ms(1000L * (UNHURRIED + 1));
    set_relay(RELAY_ALL);
    await_progress(&master, "slow");
    interrupt(&master, "slow");
    assert_null(strstr(master.err, "warning: client"));
}

static void a_neighbour_that_answers_late_is_not_cut_off(void **state)
{
    start_clients(2, true);
    set_relay(RELAY_LATE);
    /* Each iteration gives up on it after a second, which in all is longer than the timeout. */
    program master =
        run_master(0, "late",
                   ARGS(TINY, SET("grid={size: 2, topology: ring, synchronous: false}"),
                        SET("trainer.n_iterations=7"), SET(nodes_setting(clients, 2)),
                        SET(number_setting(MASTER_NODE "client_timeout_seconds", UNHURRIED))));
    check(!strstr(master.err, "warning: client"), "%s", master.err);
}

static void a_suspended_master_goes_on_with_clients_that_gave_it_up(void **state)
{
    program master = start_master("suspended", ARGS(ENDLESS, SET("general.checkpoint_period=40"),
                                                    SET(MASTER_NODE "client_timeout_seconds=1")));
    await_message(&master, "checkpoint of iteration 40");
    kill(master.pid, SIGSTOP);
    await_text(&master, scratch("suspended/logs/client-0.log"), "free again");
    kill(master.pid, SIGCONT);
    await_message(&master, "going on from");
    await_progress(&master, "suspended");
    interrupt(&master, "suspended");
}

static void an_asynchronous_run_heals_too(void **state)
{
    start_clients(3, false);
    program master = start_on(3, "loose", PATIENT, "grid.synchronous=false");
    kill(clients[0].pid, SIGKILL);
    await_message(&master, "with 2 clients");
    await_progress(&master, "loose");
    int iterations = interrupt(&master, "loose") + 1, rows = 0;
    run_resume(0, "loose",
               ARGS(SET(number_setting("trainer.n_iterations", iterations)), "--local"));
    for (const char *c = file_text(scratch("loose/metrics.csv")); *c; c++)
        rows += *c == '\n';
    assert_int_equal(rows, 1 + 4 * iterations);
}

static void without_healing_one_loss_stops_everything(void **state)
{
    start_clients(2, false);
    program master = start_on(2, "strict", PATIENT, MASTER_NODE "exit_clients_on_disconnect=true");
    kill(clients[1].pid, SIGKILL);
    assert_int_equal(await_exit(&master), 1);
    assert_contains(strstr(master.err, "error: "), about(&clients[1], "is gone"));
    assert_false(is_busy(&clients[0]));
    assert_true(assert_state("strict", "failed") >= 40);
    assert_as_if_undisturbed("strict");
}

static void with_every_client_dead_the_run_fails_and_can_be_resumed(void **state)
{
    start_clients(2, false);
    program master = start_on(2, "deserted", HASTY, NULL);
    kill(clients[0].pid, SIGKILL);
    kill(clients[1].pid, SIGKILL);
    assert_int_equal(await_exit(&master), 1);
    assert_contains(master.err, "error: no client is left");
    assert_contains(master.err, "master --resume");
    assert_true(assert_state("deserted", "failed") >= 40);
    assert_as_if_undisturbed("deserted");
}

static void a_client_frees_itself_when_its_master_is_killed(void **state)
{
    start_clients(1, false);
    program master = start_on(1, "orphaned", HASTY, NULL);
    kill(master.pid, SIGKILL);
    await_free(&clients[0]);
    assert_contains(file_text(clients[0].err_path), "no word from the master for 4 s");
}

static void a_second_master_is_told_that_the_client_is_busy(void **state)
{
    start_clients(1, true);
    program master = start_on(1, "first", PATIENT, MASTER_NODE "exit_clients_on_disconnect=true");
    const char *const *args = ARGS(ENDLESS, SET(nodes_setting(clients, 1)));
    assert_contains(run_master(1, "second", args).err, "busy");
    /* The same when both found it free. The folder of a run that never began can be used again. */
    set_relay(RELAY_AS_FREE);
    assert_contains(run_master(1, "second", args).err, "failed: it is busy with another run");
    await_progress(&master, "first");
    interrupt(&master, "first");
}

static void another_protocol_is_refused_with_both_versions(void **state)
{
    start_clients(1, true);
    set_relay(RELAY_AS_NEWER);
    program master = run_master(1, "older", ARGS(TINY, SET(nodes_setting(clients, 1))));
    assert_contains(master.err, "protocol 7");
    assert_contains(master.err, "protocol 2");
}

static void a_client_that_cannot_store_the_data_is_left_out(void **state)
{
    setenv("QUADRILLE_CACHE", scratch_file("not-a-folder", "x"), 1);
    clients[0] = start_client(NULL);
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    clients[1] = start_client(NULL);
    program alone = run_master(1, "unstored", ARGS(TINY, SET(nodes_setting(clients, 1))));
    assert_contains(strstr(alone.err, "error: "), "QUADRILLE_CACHE");
    program helped = run_master(0, "stored", ARGS(TINY, SET(nodes_setting(clients, 2))));
    assert_contains(helped.err, about(&clients[0], "failed"));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, end_relay)
    const struct CMUnitTest tests[] = {
        TEST(a_dead_clients_cells_move_and_its_replacement_is_used),
        TEST(a_frozen_client_is_lost_and_used_again_when_it_thaws),
        TEST(a_client_cut_off_from_the_master_comes_back),
        TEST(a_client_cut_off_from_its_neighbour_comes_back),
        TEST(a_slow_client_is_waited_for),
        TEST(a_neighbour_that_answers_late_is_not_cut_off),
        TEST(a_suspended_master_goes_on_with_clients_that_gave_it_up),
        TEST(an_asynchronous_run_heals_too),
        TEST(without_healing_one_loss_stops_everything),
        TEST(with_every_client_dead_the_run_fails_and_can_be_resumed),
        TEST(a_client_frees_itself_when_its_master_is_killed),
        TEST(a_second_master_is_told_that_the_client_is_busy),
        TEST(another_protocol_is_refused_with_both_versions),
        TEST(a_client_that_cannot_store_the_data_is_left_out),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
