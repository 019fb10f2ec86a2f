/* The faults of docs/reliability.md, as sequences of events. */
#include "common/base/rng_keys.h"
#include "tests/master/coordinator/grid.h"

static void join(int client)
{
    clients[client].health = WELL;
    happen((qd_event){QD_CLIENT_JOINED, .client = client});
}

static bool anyone_is_busy(void)
{
    return clients[0].busy || clients[1].busy || clients[2].busy;
}

static void an_undisturbed_run_is_one_deployment_and_ships_once_to_a_host(void **state)
{
    begin(10, 3);
    run_to_end();
    assert_true(c.outcome.code == QD_OK && deployment == 1 && !anyone_is_busy());
    assert_int_equal(seals, 4);
    assert_true(clients[0].blobs_received == 1 && clients[2].blobs_received == 1);
    /* The checkpoints were collected while training went on. */
    assert_in_range(now_ms - 1000, 10000, 12000);
    begin(0, 0);
    run_to_end();
    assert_true(c.outcome.code == QD_OK && saved == 0);
}

static void the_timer_costs_under_a_twentieth(void **state)
{
    static const int64_t costs_ms[] = {0, 3000, 60000};
    for (size_t i = 0; i < QD_COUNT(costs_ms); i++) {
        begin(20000, 0);
        seal_cost_ms = costs_ms[i];
        run_for(15000 + seal_cost_ms);
        assert_int_equal(seals, 1);
        run_to_end();
        assert_true(seals * seal_cost_ms * 20 < now_ms);
        assert_true(now_ms / seals < QD_MAX(160000, 30 * seal_cost_ms));
    }
}

static void milestones_are_checkpoints_whenever_the_timer_falls(void **state)
{
    for (int iteration_ms = 0; iteration_ms < 400; iteration_ms += STEP_MS) {
        for (int period = 20; period < 220; period += 3) {
            begin(500, 0);
            c.schedule.milestone_period = period;
            for (int i = 0; i < CLIENTS; i++)
                clients[i].iteration_ms = iteration_ms;
            run_to_end();
            assert_true(c.outcome.code == QD_OK && seals >= (500 + period - 1) / period);
        }
    }
    begin(10, 4);
    c.schedule.milestone_period = 3;
    run_to_end();
    assert_int_equal(seals, 6); /* 3, 4, 6, 8, 9 and 10 */
}

static void a_new_best_mixture_is_collected_before_the_checkpoint_is_sealed(void **state)
{
    begin(9, 3);
    best_parts = 5;
    clients[2].iteration_ms = 3000; /* its owner has long given its cells' parts by then */
    run_to_end();
    assert_true(c.outcome.code == QD_OK && seals == 3);
}

static void each_stage_is_an_deployment(void **state)
{
    begin(10, 0);
    stage_end = 4;
    run_for(6000);
    assert_true(saved == 4 && deployment == 2);
    run_to_end();
    assert_true(c.outcome.code == QD_OK && seals == 2);
}

static void a_dead_clients_cells_move_and_come_back_without_losing_work(void **state)
{
    begin(100, 5);
    run_for(8000);
    clients[2].health = DEAD;
    run_for(2000);
    assert_true(deployment == 2 && c.deal.saved == 5 &&
                client_states[0].cells + client_states[1].cells == CELLS);
    assert_string_equal(c.loss.message, "client c is gone: the reason");
    int begun = clients[0].begun;
    join(2);
    run_for(3000);
    assert_true(deployment == 3 && c.deal.saved >= begun && client_states[2].cells > 0);
    run_to_end();
    assert_int_equal(c.outcome.code, QD_OK);
}

static void a_silent_client_is_lost_at_the_limit_and_no_sooner(void **state)
{
    begin(1000, 5);
    run_for(8000);
    clients[1].health = SILENT;
    run_for(SILENCE_MS - 1000);
    assert_int_equal(deployment, 1);
    run_for(2000);
    assert_true(deployment == 2 && client_states[1].stands == QD_ABSENT);
    /* Its late answer is not taken. */
    happen((qd_event){QD_ANSWERED, .client = 1, .begun = 10, .kept = 10});
    assert_true(c.action_count == 0 && client_states[1].stands == QD_ABSENT);
    join(1);
    run_to_end();
    assert_true(c.outcome.code == QD_OK && deployment == 3);
}

static void a_broken_connection_is_tried_again(void **state)
{
    begin(100, 0);
    for (int i = 0; i < 10; i++) {
        run_for(5000);
        while (!client_states[0].asked) {
            check(now_ms < LONGEST_RUN_MS, "it is never asked");
            now_ms += STEP_MS;
            happen((qd_event){QD_TICK});
        }
        happen((qd_event){QD_UNANSWERED, .client = 0});
    }
    run_to_end();
    assert_true(c.outcome.code == QD_OK && deployment == 1);
}

static void a_slow_client_is_waited_for(void **state)
{
    begin(3, 0);
    clients[1].iteration_ms = 10 * SILENCE_MS;
    run_to_end();
    assert_true(c.outcome.code == QD_OK && deployment == 1 && seals == 3);
}

static void a_client_that_answers_but_stands_still_is_lost(void **state)
{
    begin(1000, 5);
    run_for(8000);
    clients[1].health = HUNG;
    run_for(2 * SILENCE_MS - 1000);
    assert_int_equal(deployment, 1);
    run_for(3000);
    assert_contains(c.loss.message, "client b has stalled");
    assert_true(deployment == 2 && client_states[1].stands == QD_ABSENT);
    /* It comes back with its experiment still hanging, and takes no order. */
    happen((qd_event){QD_CLIENT_JOINED, .client = 1});
    run_to_end();
    assert_true(c.outcome.code == QD_OK && client_states[1].stands == QD_ABSENT);
}

static void a_stall_is_measured_by_the_runs_own_pace(void **state)
{
    begin(6, 0);
    clients[1].slow_steps = true;
    clients[1].iteration_ms = 10 * SILENCE_MS;
    run_to_end();
    assert_true(c.outcome.code == QD_OK && deployment == 1);

    /* One that is slower than any first step may be is lost once, and then given longer. */
    begin(3, 0);
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = (simulated){.slow_steps = true, -1, .iteration_ms = 30 * SILENCE_MS};
    run_to_end();
    assert_true(c.outcome.code == QD_OK && deployment == 2);
}

static void a_job_that_was_suspended_has_not_stalled(void **state)
{
    begin(1000, 5);
    run_for(8000);
    clients[1].health = HUNG;
    now_ms += 100 * SILENCE_MS;
    run_for(1000);
    clients[1].health = WELL;
    run_to_end();
    assert_true(c.outcome.code == QD_OK && deployment == 1);
}

static void damaged_data_costs_the_work_since_the_checkpoint_and_no_client(void **state)
{
    begin(20, 5);
    run_for(8000);
    clients[1].health = DAMAGED;
    for (int step = 0; step < 100 && deployment == 1; step++)
        run_for(STEP_MS);
    clients[1].health = WELL;
    assert_true(deployment == 2 && c.deal.saved == 5 && client_states[1].chosen);
    run_to_end();
    assert_true(c.outcome.code == QD_OK && deployment == 2);

    begin(20, 5);
    clients[1].health = DAMAGED;
    run_to_end();
    assert_contains(c.outcome.message, "keeps being damaged");
}

static void a_client_that_reaches_nobody_is_the_one_that_stays_out(void **state)
{
    begin(1000, 5);
    run_for(8000);
    clients[0].cannot_reach = 1;
    run_for(2000);
    assert_contains(c.loss.message, "client b is cut off");
    clients[0].cannot_reach = 2;
    run_for(2000);
    assert_contains(c.loss.message, "client a is cut off");
    /* Each seems well at once, and gets its chance later. */
    join(0);
    join(1);
    run_for(SILENCE_MS / 2);
    assert_int_equal(deployment, 3);
    while (c.phase != QD_OVER) {
        check(now_ms < LONGEST_RUN_MS, "it never ends");
        run_for(1000);
        join(0);
    }
    assert_true(c.outcome.code == QD_OK && deployment < 12);
}

static void an_accused_client_that_is_silent_costs_the_accuser_nothing(void **state)
{
    begin(1000, 5);
    client_states[0].suspicion = 5;
    run_for(8000);
    clients[1].health = SILENT;
    clients[0].cannot_reach = 1;
    run_for(SILENCE_MS + 2000);
    assert_contains(c.loss.message, "client b is lost");
    assert_true(deployment == 2 && client_states[0].chosen && client_states[2].chosen);
}

static void with_every_client_dead_it_waits_a_while_and_fails(void **state)
{
    for (int may_grow = 0; may_grow < 2; may_grow++) {
        begin(100, 5);
        c.may_grow = may_grow;
        run_for(8000);
        clients[0].health = clients[1].health = clients[2].health = DEAD;
        run_to_end();
        assert_true(c.outcome.code == QD_FAILED && saved == 5);
        assert_contains(c.outcome.message, "no client is left");
        assert_in_range(now_ms - 9000, may_grow * SILENCE_MS, may_grow * SILENCE_MS + 1000);
    }
}

static void without_healing_the_first_loss_ends_the_run(void **state)
{
    begin(100, 5);
    c.heals = false;
    run_for(8000);
    clients[2].health = DEAD;
    run_to_end();
    assert_string_equal(c.outcome.message, "client c is gone: the reason");
    assert_true(c.outcome.code == QD_FAILED && deployment == 1 && !anyone_is_busy());
}

static void a_failure_of_every_client_is_the_runs(void **state)
{
    begin(100, 5);
    clients[0].health = clients[1].health = clients[2].health = BROKEN;
    run_to_end();
    assert_string_equal(c.outcome.message, "client c failed: the reason");
    assert_true(now_ms < 5000 && !anyone_is_busy());
}

static void clients_that_keep_crashing_do_not_keep_a_run_alive(void **state)
{
    begin(100, 50);
    for (int round = 0; c.phase != QD_OVER; round++) {
        check(round < 100, "it goes on for ever");
        run_for(2000);
        for (int i = 0; i < CLIENTS; i++)
            happen((qd_event){QD_CLIENT_GONE, .client = i});
        join(0);
    }
    assert_contains(c.outcome.message, "keep being lost");
}

static void an_interrupt_saves_what_was_begun_if_that_is_soon_done(void **state)
{
    static const int64_t iterations_ms[] = {1000, 60000};
    for (int slow = 0; slow < 2; slow++) {
        begin(100, 5);
        run_for(7500);
        for (int i = 0; i < CLIENTS; i++)
            clients[i].iteration_ms = iterations_ms[slow];
        run_for(1000);
        int begun = clients[0].begun;
        int64_t start_ms = now_ms;
        happen((qd_event){QD_INTERRUPT});
        run_to_end();
        assert_true(c.outcome.code == QD_INTERRUPTED && !anyone_is_busy());
        assert_in_range(saved, slow ? 5 : begun, slow ? 5 : begun + 1);
        assert_true(now_ms - start_ms <= (slow ? QD_INTERRUPT_PATIENCE_MS + 200 : 2000));
    }
    begin(100, 5);
    happen((qd_event){QD_TICK});
    happen((qd_event){QD_INTERRUPT});
    assert_true(c.phase == QD_OVER && c.action_count == 0);
}

static void any_sequence_ends_and_frees_every_client_that_answers(void **state)
{
    int successes = 0, healed = 0;
    for (uint32_t seed = 0; seed < 1500; seed++) {
        begin(30, (int)seed % 4);
        c.schedule.milestone_period = seed % 5 ? 0 : 7;
        stage_end = seed % 3 ? QD_NO_ITERATION : 11;
        for (uint32_t turn = 0; turn < 30 && c.phase != QD_OVER; turn++) {
            qd_key key = {seed, turn};
            int client = qd_draw_below(key, 0, CLIENTS), luck = qd_draw_below(key, 1, 100);
            clients[client].iteration_ms = qd_draw_below(key, 2, 2000);
            if (luck < 12)
                clients[client].health = SILENT + luck % 3;
            else if (luck < 16)
                clients[client].cannot_reach = (client + 1) % CLIENTS;
            else if (luck < 17)
                happen((qd_event){qd_draw_below(key, 3, 2) ? QD_INTERRUPT : QD_ABORT,
                                  .code = QD_FAILED});
            else if (luck < 60 &&
                     (client_states[client].stands == QD_ABSENT || clients[client].health != DEAD))
                join(client);
            run_for(qd_draw_below(key, 4, 3000));
        }
        run_to_end();
        for (int i = 0; i < CLIENTS; i++)
            check(!clients[i].busy || client_states[i].strikes, "seed %u leaves client %d busy",
                  seed, i);
        successes += !c.outcome.code;
        healed += !c.outcome.code && c.loss.code;
    }
    assert_in_range(successes, 500, 1400);
    assert_true(healed > 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_undisturbed_run_is_one_deployment_and_ships_once_to_a_host),
        cmocka_unit_test(the_timer_costs_under_a_twentieth),
        cmocka_unit_test(milestones_are_checkpoints_whenever_the_timer_falls),
        cmocka_unit_test(a_new_best_mixture_is_collected_before_the_checkpoint_is_sealed),
        cmocka_unit_test(each_stage_is_an_deployment),
        cmocka_unit_test(a_dead_clients_cells_move_and_come_back_without_losing_work),
        cmocka_unit_test(a_silent_client_is_lost_at_the_limit_and_no_sooner),
        cmocka_unit_test(a_broken_connection_is_tried_again),
        cmocka_unit_test(a_slow_client_is_waited_for),
        cmocka_unit_test(a_client_that_answers_but_stands_still_is_lost),
        cmocka_unit_test(a_stall_is_measured_by_the_runs_own_pace),
        cmocka_unit_test(a_job_that_was_suspended_has_not_stalled),
        cmocka_unit_test(damaged_data_costs_the_work_since_the_checkpoint_and_no_client),
        cmocka_unit_test(a_client_that_reaches_nobody_is_the_one_that_stays_out),
        cmocka_unit_test(an_accused_client_that_is_silent_costs_the_accuser_nothing),
        cmocka_unit_test(with_every_client_dead_it_waits_a_while_and_fails),
        cmocka_unit_test(without_healing_the_first_loss_ends_the_run),
        cmocka_unit_test(a_failure_of_every_client_is_the_runs),
        cmocka_unit_test(clients_that_keep_crashing_do_not_keep_a_run_alive),
        cmocka_unit_test(an_interrupt_saves_what_was_begun_if_that_is_soon_done),
        cmocka_unit_test(any_sequence_ends_and_frees_every_client_that_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
