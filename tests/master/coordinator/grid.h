/* A coordinator, and clients that are simulated as far as it can see them. */
#pragma once

#include "master/coordinator/coordinator.h"
#include "tests/support/check.h"

#include <stdio.h>

enum { CLIENTS = 3, CELLS = 4, PARTS = 2, SILENCE_MS = 30000, HEARTBEAT_MS = 200, STEP_MS = 50 };
enum { LONGEST_RUN_MS = 24 * 3600 * 1000 };

typedef struct {
    enum { WELL, SILENT, DEAD, BROKEN, HUNG, DAMAGED } health;
    bool slow_steps;  /* an iteration shows no progress until it is over */
    int cannot_reach; /* a client, or -1 */
    int64_t iteration_ms;

    bool asked, busy;
    qd_action request;
    qd_grant sent, grant;
    int64_t asked_ms, done_ms;
    int deployment, restored, begun, done, kept, blobs_received, shown;
} simulated;

static qd_client client_states[CLIENTS];
static qd_action actions[CLIENTS];
static simulated clients[CLIENTS];
static qd_coordinator c;
static int64_t now_ms, seal_cost_ms;
static int deployment, saved, seals, collected, stage_end, best_parts;

static void happen(qd_event event);

static void deal(void)
{
    int chosen = 0;
    for (int i = 0; i < CLIENTS; i++) {
        check(!client_states[i].chosen || client_states[i].stands == QD_SPARE,
              "client %d is not free", i);
        chosen += client_states[i].chosen;
    }
    for (int i = 0, place = 0; i < CLIENTS; i++) {
        client_states[i].cells = client_states[i].chosen ? (CELLS + place++) / chosen : 0;
        client_states[i].host = i == 1 && client_states[0].chosen ? 0 : i; /* a and b share one */
    }
    deployment++;
    collected = 0;
    int goal = saved < stage_end ? stage_end : c.iterations;
    happen((qd_event){QD_DEALT, .deal = {saved, goal, saved != QD_NO_ITERATION}});
}

static void seal(void)
{
    assert_int_equal(collected, CELLS * PARTS + best_parts);
    assert_true(c.schedule.grant.keep > saved);
    int period = c.schedule.milestone_period;
    check(!period || c.schedule.grant.keep <= (QD_MAX(saved, 0) / period + 1) * period,
          "a milestone between %d and %d was passed over", saved, c.schedule.grant.keep);
    saved = c.schedule.grant.keep;
    seals++;
    collected = 0;
    now_ms += seal_cost_ms;
    happen((qd_event){QD_SEALED});
}

static void happen(qd_event event)
{
    event.now_ms = now_ms;
    event.reason = "the reason";
    /* The best mixture is known once every client has reported the checkpoint's iteration. */
    c.best_owner = 1;
    c.best_parts = best_parts;
    for (int i = 0; i < CLIENTS; i++) {
        bool reports = event.kind == QD_ANSWERED && event.client == i &&
                       client_states[i].request.command == QD_POLL;
        if ((reports ? event.kept : client_states[i].kept) != c.schedule.grant.keep)
            c.best_owner = -1;
    }
    qd_coordinator_step(&c, event);
    for (int i = 0; i < c.action_count; i++) {
        simulated *client = &clients[actions[i].client];
        client->asked = actions[i].command != QD_DROP;
        client->request = actions[i];
        client->sent = c.schedule.grant;
        client->asked_ms = now_ms;
    }
    int collecting = 0;
    for (int i = 0; i < CLIENTS; i++)
        collecting += client_states[i].asked && clients[i].request.command == QD_COLLECT;
    check(collecting <= c.most_collecting, "it collects from %d clients at once", collecting);
    if (c.pending == QD_DEAL)
        deal();
    else if (c.pending == QD_SEAL)
        seal();
}

static void begin(int iterations, int period)
{
    for (int i = 0; i < CLIENTS; i++) {
        client_states[i] = (qd_client){.name = {(char)('a' + i)}, .stands = QD_SPARE};
        clients[i] = (simulated){.cannot_reach = -1, .iteration_ms = 1000};
    }
    c = (qd_coordinator){client_states,
                         CLIENTS,
                         actions,
                         CELLS,
                         PARTS,
                         1,
                         iterations,
                         SILENCE_MS,
                         HEARTBEAT_MS,
                         true,
                         true,
                         .schedule = {period},
                         .most_collecting = CLIENTS - 1};
    deployment = seals = best_parts = 0;
    seal_cost_ms = 0;
    saved = stage_end = QD_NO_ITERATION;
    now_ms = 1000;
}

/* As client/run_control.c does, in step with the others of its deployment. */
static void train(simulated *client, int cells)
{
    if (!client->busy || (c.deal.restores && client->restored < cells))
        return;
    if (now_ms >= client->done_ms)
        client->done = client->begun;
    for (const simulated *other = clients; other < clients + CLIENTS; other++)
        if (client_states[other - clients].chosen &&
            (other->deployment != client->deployment || other->done < client->begun))
            return;
    if (client->grant.keep == client->done)
        client->kept = client->done;
    if (client->grant.until > client->done) {
        client->begun++;
        client->done_ms = now_ms + client->iteration_ms;
    }
}

static qd_event answer(simulated *client)
{
    qd_event event = {QD_ANSWERED, .client = (int)(client - clients)};
    if (client->health == HUNG && client->request.command == QD_START)
        return (qd_event){QD_NOT_YET, .client = event.client};
    simulated *cache = client == &clients[1] ? &clients[0] : client;
    int other = client->cannot_reach, start = QD_MAX(saved, 0);
    switch (client->request.command) {
    case QD_SEND_BLOB:
        cache->blobs_received++;
        /* fall through */
    case QD_ASK_FOR_BLOB:
        event.has_blob = cache->blobs_received;
        break;
    case QD_START:
        client->busy = true;
        client->deployment = deployment;
        client->restored = 0;
        client->begun = client->done = start;
        client->grant = (qd_grant){0, QD_NO_ITERATION, QD_NO_ITERATION};
        client->kept = QD_NO_ITERATION;
        break;
    case QD_RESTORE:
        assert_int_equal(client->request.item, client->restored++);
        break;
    case QD_POLL:
        client->grant = client->sent;
        check(client->begun <= client->grant.keep || client->kept == client->grant.keep,
              "it is to keep iteration %d, which it has passed", client->grant.keep);
        event.begun = client->begun;
        event.kept = client->kept;
        event.stood_still =
            client->health == HUNG ||
            (client->slow_steps && client->done < client->begun && client->shown == client->done);
        client->shown = client->done;
        if (client->health == DAMAGED)
            event.kind = QD_DATA_DAMAGED;
        if (other >= 0 && client_states[other].chosen)
            event = (qd_event){QD_CLIENT_CUT_OFF, .client = event.client, .other = other};
        break;
    case QD_COLLECT:
        assert_int_equal(client->deployment, deployment);
        assert_int_equal(client->kept, c.schedule.grant.keep);
        collected++;
        break;
    default:
        client->busy = false;
    }
    return event;
}

static void run_for(int64_t duration_ms)
{
    for (int64_t end_ms = now_ms + duration_ms; now_ms < end_ms && c.phase != QD_OVER;) {
        now_ms += STEP_MS;
        happen((qd_event){QD_TICK});
        for (int i = 0; i < CLIENTS; i++) {
            simulated *client = &clients[i];
            if (client->health == WELL && client->deployment == deployment)
                train(client, client_states[i].cells);
            bool waits = client->health == SILENT && now_ms - client->asked_ms < SILENCE_MS;
            if (!client->asked || !client_states[i].asked || waits)
                continue;
            client->asked = false;
            client->busy &= client->health != DEAD;
            if (client->health == SILENT)
                happen((qd_event){QD_UNANSWERED, .client = i, .silent_ms = SILENCE_MS});
            else if (client->health == DEAD)
                happen((qd_event){QD_CLIENT_GONE, .client = i});
            else if (client->health == BROKEN && client->request.command == QD_POLL)
                happen((qd_event){QD_CLIENT_FAILED, .client = i});
            else
                happen(answer(client));
        }
    }
}

static void run_to_end(void)
{
    run_for(LONGEST_RUN_MS);
    check(c.phase == QD_OVER, "it never ends");
    check(c.outcome.code || saved == c.iterations, "it passes for a success");
}
