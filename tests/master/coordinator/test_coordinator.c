#include "common/base/keys.h"
#include "master/coordinator/coordinator.h"
#include "tests/support/check.h"

enum { CLIENTS = 3, SILENCE_MS = 30000, HEARTBEAT_MS = 200 };

static qd_follower followers[CLIENTS];
static qd_action actions[CLIENTS];
static qd_coordinator c;
static int64_t now_ms;

static void happen(qd_event_kind kind, int client, bool yes)
{
    qd_coordinator_step(&c, (qd_event){kind, now_ms, client, yes, QD_INTERRUPTED, "the reason"});
}

static void wait_ms(int64_t duration_ms)
{
    now_ms += duration_ms;
    happen(QD_TICK, 0, false);
}

static bool asks(int client, qd_command command)
{
    for (int i = 0; i < c.action_count; i++)
        if (actions[i].client == client && actions[i].command == command)
            return true;
    return false;
}

/* Clients a and b share a host. There is one blob, and each has two results. */
static void begin(void)
{
    static const char *const names[] = {"a", "b", "c"};
    for (int i = 0; i < CLIENTS; i++)
        followers[i] = (qd_follower){.name = names[i], .host = i == 1 ? 0 : i, .results = 2};
    c = (qd_coordinator){followers, CLIENTS, 1, SILENCE_MS, HEARTBEAT_MS, actions, .begun = false};
    wait_ms(1000);
}

/* Ends with a poll open to every client. */
static void begin_training(void)
{
    begin();
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < CLIENTS; i++)
            happen(QD_ANSWERED, i, true);
    wait_ms(HEARTBEAT_MS);
    assert_true(asks(0, QD_POLL) && asks(1, QD_POLL) && asks(2, QD_POLL));
}

static void a_blob_goes_once_to_a_host_and_all_start_together(void **state)
{
    begin();
    assert_true(c.action_count == 2 && asks(0, QD_ASK_FOR_BLOB) && asks(2, QD_ASK_FOR_BLOB));
    happen(QD_ANSWERED, 2, true);
    assert_int_equal(c.action_count, 0);
    happen(QD_ANSWERED, 0, false);
    assert_true(c.action_count == 1 && asks(0, QD_SEND_BLOB));
    happen(QD_ANSWERED, 0, false);
    assert_true(c.action_count == 1 && asks(1, QD_ASK_FOR_BLOB));
    happen(QD_ANSWERED, 1, true);
    assert_true(asks(0, QD_START) && asks(1, QD_START) && asks(2, QD_START));
}

static void nobody_is_stopped_until_everything_is_collected(void **state)
{
    begin_training();
    for (int i = 0; i < CLIENTS; i++) {
        for (int item = 0; item < 2; item++) {
            happen(QD_ANSWERED, i, true);
            assert_true(c.action_count == 1 && asks(i, QD_COLLECT) && actions[0].item == item);
        }
        happen(QD_ANSWERED, i, false);
        assert_int_equal(c.action_count, i == CLIENTS - 1 ? CLIENTS : 0);
    }
    for (int i = 0; i < CLIENTS; i++) {
        assert_false(qd_coordinator_done(&c));
        happen(QD_ANSWERED, i, false);
    }
    assert_true(qd_coordinator_done(&c) && c.outcome.code == QD_OK);
}

static void silence_is_retried_until_the_limit(void **state)
{
    begin_training();
    for (int round = 0; round < 2; round++) {
        wait_ms(SILENCE_MS - 1);
        happen(QD_UNANSWERED, 1, false);
        wait_ms(1000);
        assert_true(c.outcome.code == QD_OK && asks(1, QD_POLL));
        happen(round ? QD_UNANSWERED : QD_ANSWERED, 1, false);
        if (!round)
            wait_ms(HEARTBEAT_MS);
    }
    assert_string_equal(c.outcome.message, "client b is lost: the reason");
    assert_true(asks(0, QD_STOP) && asks(1, QD_STOP) && asks(2, QD_STOP));
    happen(QD_UNANSWERED, 1, false);
    assert_true(followers[1].stage == QD_RELEASED && followers[1].maybe_busy);
}

static void the_first_failure_is_the_one_reported(void **state)
{
    begin_training();
    happen(QD_CLIENT_GONE, 2, false);
    assert_true(asks(0, QD_STOP) && asks(1, QD_STOP) && !asks(2, QD_STOP));
    happen(QD_ABORT, 0, false);
    happen(QD_CLIENT_FAILED, 0, false);
    happen(QD_ANSWERED, 1, false);
    assert_true(qd_coordinator_done(&c) && c.outcome.code == QD_FAILED);
    assert_string_equal(c.outcome.message, "client c died: the reason");
}

static void an_interrupt_before_the_start_leaves_the_clients_alone(void **state)
{
    begin();
    happen(QD_ABORT, 0, false);
    assert_true(qd_coordinator_done(&c) && c.action_count == 0 && c.outcome.code == QD_INTERRUPTED);
}

static void any_sequence_ends_with_each_started_client_told_to_stop(void **state)
{
    int successes = 0;
    for (uint32_t seed = 0; seed < 3000; seed++) {
        bool busy[CLIENTS] = {0};
        int collected = 0;
        begin();
        for (uint32_t turn = 0; !qd_coordinator_done(&c); turn++) {
            check(turn < 5000, "seed %u never ends", seed);
            qd_key key = {seed, turn};
            int client = qd_draw_below(key, 0, CLIENTS), luck = qd_draw_below(key, 1, 300);
            qd_event_kind kind = luck < 200   ? QD_ANSWERED
                                 : luck < 270 ? QD_TICK
                                 : luck < 297 ? QD_UNANSWERED
                                              : (qd_event_kind)(QD_CLIENT_FAILED + luck - 297);
            collected += kind == QD_ANSWERED && followers[client].asked &&
                         followers[client].next.command == QD_COLLECT;
            busy[client] &= kind != QD_CLIENT_GONE;
            now_ms += qd_draw_below(key, 2, 2000);
            happen(kind, client, qd_draw_below(key, 3, 2));
            for (int i = 0; i < CLIENTS; i++)
                busy[i] = (busy[i] || asks(i, QD_START)) && !asks(i, QD_STOP);
        }
        check(!busy[0] && !busy[1] && !busy[2], "seed %u leaves a client busy", seed);
        check(c.outcome.code || collected == 2 * CLIENTS, "seed %u passes for a success", seed);
        successes += !c.outcome.code;
    }
    assert_in_range(successes, 300, 2700);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blob_goes_once_to_a_host_and_all_start_together),
        cmocka_unit_test(nobody_is_stopped_until_everything_is_collected),
        cmocka_unit_test(silence_is_retried_until_the_limit),
        cmocka_unit_test(the_first_failure_is_the_one_reported),
        cmocka_unit_test(an_interrupt_before_the_start_leaves_the_clients_alone),
        cmocka_unit_test(any_sequence_ends_with_each_started_client_told_to_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
