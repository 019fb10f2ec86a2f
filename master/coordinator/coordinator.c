#include "master/coordinator/coordinator.h"

enum { RETRY_MS = 250, STOP_PATIENCE_MS = 8000 };

static void plan(qd_follower *client, qd_command command, int item, int64_t due_ms)
{
    client->next.command = command;
    client->next.item = item;
    client->due_ms = due_ms;
    client->asked = false;
    client->waiting_since_ms = -1;
}

static bool all_at(const qd_coordinator *c, int stage)
{
    for (int i = 0; i < c->count; i++)
        if ((int)c->clients[i].stage != stage)
            return false;
    return true;
}

static void stop_all(qd_coordinator *c)
{
    for (qd_follower *client = c->clients; client < c->clients + c->count; client++) {
        if (client->stage >= QD_STOPPING)
            continue;
        client->stage = client->maybe_busy ? QD_STOPPING : QD_RELEASED;
        plan(client, QD_STOP, 0, 0);
    }
}

static void fail(qd_coordinator *c, const qd_follower *client, const char *verb, const char *reason)
{
    if (!c->outcome.code)
        qd_error_set(&c->outcome, QD_FAILED, "client %s %s: %s", client->name, verb, reason);
    stop_all(c);
}

static void take_answer(const qd_coordinator *c, qd_follower *client, qd_event event)
{
    qd_command command = client->next.command;
    int following = client->next.item + 1;
    if (command == QD_ASK_FOR_BLOB && !event.yes)
        plan(client, QD_SEND_BLOB, client->next.item, 0);
    else if (command == QD_ASK_FOR_BLOB || command == QD_SEND_BLOB) {
        plan(client, QD_ASK_FOR_BLOB, following, 0);
        client->stage = following < c->blobs ? QD_SHIPPING : QD_SHIPPED;
    } else if (command == QD_POLL && event.yes)
        plan(client, QD_COLLECT, 0, 0);
    else if (command == QD_START || command == QD_POLL)
        plan(client, QD_POLL, 0, event.now_ms + c->heartbeat_ms);
    else {
        plan(client, QD_COLLECT, following, 0);
        client->stage = following < client->results ? QD_WORKING : QD_COLLECTED;
    }
}

/* Every request is idempotent, so one without an answer is simply made again. */
static bool retry(qd_follower *client, int64_t now_ms, int64_t patience_ms)
{
    client->asked = false;
    client->due_ms = now_ms + RETRY_MS;
    return now_ms - client->waiting_since_ms < patience_ms;
}

static void take_stop_result(qd_follower *client, qd_event event)
{
    if (event.kind == QD_UNANSWERED && !client->lost &&
        retry(client, event.now_ms, STOP_PATIENCE_MS))
        return;
    client->stage = QD_RELEASED;
    client->maybe_busy = event.kind == QD_UNANSWERED;
}

static void take_client_event(qd_coordinator *c, qd_event event)
{
    qd_follower *client = &c->clients[event.client];
    if (client->stage == QD_RELEASED || (!client->asked && event.kind != QD_CLIENT_GONE))
        return;
    if (client->stage == QD_STOPPING) {
        take_stop_result(client, event);
    } else if (event.kind == QD_ANSWERED) {
        take_answer(c, client, event);
    } else if (event.kind == QD_CLIENT_FAILED) {
        fail(c, client, "failed", event.reason);
    } else if (event.kind == QD_CLIENT_GONE) {
        client->maybe_busy = false;
        fail(c, client, "died", event.reason);
    } else if (!retry(client, event.now_ms, c->silence_limit_ms)) {
        client->lost = true;
        fail(c, client, "is lost", event.reason);
    }
}

static bool has_request(const qd_coordinator *c, const qd_follower *client)
{
    /* The first client on a host goes ahead, so that the others find the blobs in its cache. */
    const qd_follower *leader = &c->clients[client->host];
    if (client->stage == QD_SHIPPING)
        return leader == client || leader->stage != QD_SHIPPING;
    return client->stage == QD_WORKING || client->stage == QD_STOPPING;
}

void qd_coordinator_step(qd_coordinator *coordinator, qd_event event)
{
    qd_coordinator *c = coordinator;
    for (int i = 0; !c->begun && i < c->count; i++) {
        c->clients[i].next.client = i;
        plan(&c->clients[i], QD_ASK_FOR_BLOB, 0, 0);
    }
    c->begun = true;

    if (event.kind == QD_ABORT) {
        if (!c->outcome.code)
            qd_error_set(&c->outcome, event.code, "%s", event.reason);
        stop_all(c);
    } else if (event.kind != QD_TICK) {
        take_client_event(c, event);
    }
    /* All start together, since a neighbour waits only so long for a client with no experiment.
     * All stop together, since a neighbour may still need a finished client's last version. */
    if (all_at(c, QD_SHIPPED)) {
        for (int i = 0; i < c->count; i++) {
            c->clients[i].stage = QD_WORKING;
            c->clients[i].maybe_busy = true;
            plan(&c->clients[i], QD_START, 0, 0);
        }
    } else if (all_at(c, QD_COLLECTED)) {
        stop_all(c);
    }

    c->action_count = 0;
    for (qd_follower *client = c->clients; client < c->clients + c->count; client++) {
        if (client->asked || client->due_ms > event.now_ms || !has_request(c, client))
            continue;
        client->asked = true;
        if (client->waiting_since_ms < 0)
            client->waiting_since_ms = event.now_ms;
        c->actions[c->action_count++] = client->next;
    }
}

bool qd_coordinator_done(const qd_coordinator *coordinator)
{
    return all_at(coordinator, QD_RELEASED);
}
