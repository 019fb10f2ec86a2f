#include "master/coordinator/coordinator.h"

#include <stdio.h>

enum {
    RETRY_MS = 100,
    QUICKEST_POLL_MS = 5,
    STOP_PATIENCE_MS = 8000,
    MOST_FAILURES = 3,   /* a failure that goes with the cells from client to client is the run's */
    SPARE_SETBACKS = 10, /* beyond one for each client */
    MOST_STRIKES = 10,
    STALL_PACES = 20,    /* times the longest that a client has gone without progress before */
    STALL_TIMEOUTS = 2,  /* but no less than this */
    START_TIMEOUTS = 20, /* until it has a pace; a GPU may be compiling its kernels */
};

static bool in_deployment(const qd_client *client)
{
    return client->stands >= QD_SHIPPING && client->stands <= QD_WORKING;
}

static bool is_eligible(const qd_client *client, int64_t now_ms)
{
    return client->stands != QD_ABSENT && !client->to_drop && client->barred_until_ms <= now_ms;
}

static int count_at(const qd_coordinator *c, qd_client_state first, qd_client_state last)
{
    int count = 0;
    for (qd_client *client = c->clients; client < c->clients + c->count; client++)
        count += client->stands >= first && client->stands <= last;
    return count;
}

static void move_to(qd_client *client, qd_client_state state)
{
    client->stands = state;
    client->asked = client->lacks_blob = false;
    client->item = 0;
    client->due_ms = client->heard_ms = client->still_ms = 0;
    client->failing_since_ms = -1;
}

static void end_deployment(qd_coordinator *c)
{
    for (qd_client *client = c->clients; client < c->clients + c->count; client++) {
        if (in_deployment(client))
            move_to(client, client->maybe_busy ? QD_STOPPING : QD_SPARE);
    }
    if (c->phase == QD_IN_DEPLOYMENT)
        c->phase = QD_BETWEEN_DEPLOYMENTS;
}

static void end_run(qd_coordinator *c, qd_code code, const char *preface, const char *reason)
{
    if (!c->outcome.code)
        qd_error_set(&c->outcome, code, "%s%s", preface, reason);
    end_deployment(c);
}

static bool is_ending(const qd_coordinator *c)
{
    return c->outcome.code || c->trained;
}

/* One that still answers would be back at once, so it counts double. */
static void lose(qd_coordinator *c, qd_client *client, bool answers, const char *verb,
                 const qd_event *event)
{
    bool mattered = in_deployment(client);
    if (!answers || !client->maybe_busy)
        move_to(client, QD_SPARE);
    client->to_drop = true;
    client->strikes = QD_MIN(client->strikes + 1 + answers, MOST_STRIKES);
    client->barred_until_ms =
        event->now_ms + c->silence_limit_ms * ((1 << (client->strikes - 1)) - 1);
    if (is_ending(c) && !mattered)
        return;
    qd_error_set(&c->loss, QD_FAILED, "client %s %s: %s", client->name, verb, event->reason);
    c->lost_one = true;
    if (!c->heals && client->chosen)
        end_run(c, QD_FAILED, "", c->loss.message);
    else if (mattered && ++c->setbacks > c->most_chosen + SPARE_SETBACKS)
        end_run(c, QD_FAILED, "clients keep being lost before any checkpoint; ", c->loss.message);
    else if (mattered)
        end_deployment(c);
}

static void take_failure(qd_coordinator *c, qd_client *client, const qd_event *event)
{
    c->failures += client->stands >= QD_STARTING;
    lose(c, client, true, "failed", event);
    bool others = false;
    for (qd_client *other = c->clients; other < c->clients + c->count; other++)
        others |= is_eligible(other, event->now_ms);
    if (!others || c->failures > MOST_FAILURES)
        end_run(c, QD_FAILED, "", c->loss.message);
}

static void take_damage(qd_coordinator *c, const qd_client *client, const qd_event *event)
{
    qd_error_set(&c->loss, QD_FAILED, "client %s: %s", client->name, event->reason);
    c->lost_one = true;
    if (++c->failures > MOST_FAILURES)
        end_run(c, QD_FAILED, "the cache keeps being damaged (QUADRILLE_CACHE moves it); ",
                c->loss.message);
    end_deployment(c);
}

static int64_t stall_limit_ms(const qd_coordinator *c, const qd_client *client)
{
    bool has_pace = client->stands == QD_STARTING || /* its last experiment is still stopping */
                    (client->stands == QD_WORKING && client->begun > c->schedule.first + 1);
    int64_t least_ms = c->silence_limit_ms * (has_pace ? STALL_TIMEOUTS : START_TIMEOUTS);
    return QD_MAX(least_ms, STALL_PACES * c->longest_still_ms) << c->stalls;
}

/* Only time in which the client was heard counts, so that a job that was suspended as a whole is
 * not taken for stalled. */
static bool has_stalled(qd_coordinator *c, qd_client *client, qd_event event)
{
    int64_t since_ms = client->heard_ms ? event.now_ms - client->heard_ms : 0;
    client->heard_ms = event.now_ms;
    if (!event.stood_still && event.kind != QD_NOT_YET) {
        if (client->stands == QD_WORKING)
            c->longest_still_ms = QD_MAX(c->longest_still_ms, client->still_ms);
        client->still_ms = 0;
        return false;
    }
    client->still_ms += QD_MIN(since_ms, 2 * c->heartbeat_ms);
    if (client->still_ms <= stall_limit_ms(c, client))
        return false;
    char reason[96];
    snprintf(reason, sizeof reason, "it answers, but has made no progress for %d s",
             (int)(client->still_ms / 1000));
    event.reason = reason;
    c->stalls = QD_MIN(c->stalls + 1, MOST_STRIKES);
    lose(c, client, true, "has stalled", &event);
    return true;
}

/* A client that is accused, and yet answers the master afterwards, shows a partition. Of the two,
 * the one that has been a party to more of them goes. */
static void judge_partitions(qd_coordinator *c, qd_client *accused, qd_event event)
{
    for (qd_client *accuser = c->clients; accuser < c->clients + c->count; accuser++) {
        if (!in_deployment(accuser) || accuser->accuses != accused - c->clients ||
            accuser->accused_ms >= accused->asked_ms)
            continue;
        bool accuser_goes = accuser->suspicion++ > accused->suspicion++;
        char reason[sizeof accuser->name + 64];
        snprintf(reason, sizeof reason, "the master reaches it, but it has no link to %s",
                 accuser_goes ? accused->name : accuser->name);
        event.reason = reason;
        lose(c, accuser_goes ? accuser : accused, true, "is cut off", &event);
        return;
    }
}

static void take_poll(const qd_coordinator *c, qd_client *client, const qd_event *event)
{
    client->turn = client->asked_turn;
    client->begun = event->begun;
    client->kept = event->kept;
    client->check_ms = event->check_ms;
    /* Quickly after a new grant, since a short run or period is soon through it. */
    int64_t pause_ms = (event->now_ms - c->schedule.granted_ms) / 8;
    client->due_ms = event->now_ms + QD_MAX(QUICKEST_POLL_MS, QD_MIN(pause_ms, c->heartbeat_ms));
}

static void take_answer(const qd_coordinator *c, qd_client *client, const qd_event *event)
{
    switch (client->request.command) {
    case QD_ASK_FOR_BLOB:
    case QD_SEND_BLOB:
        client->lacks_blob = client->request.command == QD_ASK_FOR_BLOB && !event->has_blob;
        if (!client->lacks_blob && ++client->item == c->blobs)
            move_to(client, QD_SHIPPED);
        break;
    case QD_START:
        move_to(client, c->deal.restores ? QD_RESTORING : QD_WORKING);
        break;
    case QD_RESTORE:
        if (++client->item == client->cells)
            move_to(client, QD_WORKING);
        break;
    case QD_POLL:
        take_poll(c, client, event);
        break;
    default:
        client->item++;
    }
}

/* Every request is idempotent, so one without an answer is simply made again. */
static bool retry(qd_client *client, const qd_event *event, int64_t patience_ms)
{
    if (client->failing_since_ms < 0)
        client->failing_since_ms = QD_MAX(event->now_ms - event->silent_ms, 0);
    client->due_ms = event->now_ms + RETRY_MS;
    return event->now_ms - client->failing_since_ms < patience_ms;
}

static void take_stop_result(qd_coordinator *c, qd_client *client, const qd_event *event)
{
    bool needed = !is_ending(c) && !client->to_drop;
    if (event->kind == QD_UNANSWERED) {
        if (!retry(client, event, needed ? c->silence_limit_ms : STOP_PATIENCE_MS))
            lose(c, client, false, "is lost", event);
        return;
    }
    /* One that is still stopping says so to its next order too. */
    client->maybe_busy = false;
    move_to(client, QD_SPARE);
}

static void take_result(qd_coordinator *c, qd_client *client, const qd_event *event)
{
    client->asked = false;
    if (client->stands == QD_STOPPING) {
        take_stop_result(c, client, event);
        return;
    }
    if (event->kind == QD_UNANSWERED) {
        if (!retry(client, event, c->silence_limit_ms))
            lose(c, client, false, "is lost", event);
        return;
    }
    client->failing_since_ms = -1;
    if (event->kind == QD_CLIENT_FAILED) {
        take_failure(c, client, event);
        return;
    }
    if (event->kind == QD_DATA_DAMAGED) {
        take_damage(c, client, event);
        return;
    }
    if (has_stalled(c, client, *event))
        return;
    if (event->kind == QD_CLIENT_CUT_OFF && client->accuses < 0) {
        client->accuses = event->other;
        client->accused_ms = event->now_ms;
    }
    if (event->kind == QD_ANSWERED)
        take_answer(c, client, event);
    else
        client->due_ms = event->now_ms + RETRY_MS;
    judge_partitions(c, client, *event);
}

static void begin_deployment(qd_coordinator *c, const qd_event *event)
{
    c->phase = QD_IN_DEPLOYMENT;
    c->deal = event->deal;
    c->closing = false;
    c->collecting_ms = 0;
    qd_schedule_begin(&c->schedule, c->deal.saved, c->deal.goal, event->now_ms);
    for (qd_client *client = c->clients; client < c->clients + c->count; client++) {
        if (!client->chosen)
            continue;
        move_to(client, QD_SHIPPING);
        client->turn = client->begun = 0;
        client->kept = QD_NO_ITERATION;
        client->accuses = -1;
    }
    c->most_chosen = QD_MAX(c->most_chosen, count_at(c, QD_SHIPPING, QD_SHIPPING));
}

static void take_seal(qd_coordinator *c, int64_t now_ms)
{
    int check_ms = 0;
    for (qd_client *client = c->clients; client < c->clients + c->count; client++)
        check_ms = QD_MAX(check_ms, in_deployment(client) ? client->check_ms : 0);
    if (!c->deal.measures) {
        qd_schedule_sealed(&c->schedule, check_ms + now_ms - c->collecting_ms, now_ms);
        c->trained = c->schedule.saved == c->iterations;
        c->setbacks = c->failures = c->stalls = 0;
        c->collecting_ms = 0;
    }
    for (qd_client *client = c->clients; client < c->clients + c->count; client++)
        client->item = 0;
    /* All stop together, since a neighbour may need a client's last version until now. */
    if (c->deal.measures || c->schedule.saved == c->schedule.goal)
        end_deployment(c);
}

static void take_event(qd_coordinator *c, const qd_event *event)
{
    qd_client *client = &c->clients[event->client];
    switch (event->kind) {
    case QD_TICK:
        break;
    case QD_CLIENT_GONE:
        client->maybe_busy = false;
        if (client->stands != QD_ABSENT)
            lose(c, client, false, "is gone", event);
        break;
    case QD_CLIENT_JOINED:
        if (client->stands == QD_ABSENT)
            move_to(client, QD_SPARE);
        break;
    case QD_INTERRUPT:
        if (!c->outcome.code) {
            qd_error_set(&c->outcome, QD_INTERRUPTED, "interrupted");
            c->deadline_ms = event->now_ms + QD_INTERRUPT_PATIENCE_MS;
        }
        break;
    case QD_ABORT:
        /* A checkpoint that cannot be written must not pass for a clean stop. */
        if (c->outcome.code == QD_INTERRUPTED)
            c->outcome.code = QD_OK;
        end_run(c, event->code, "", event->reason);
        break;
    case QD_DEALT:
        begin_deployment(c, event);
        break;
    case QD_SEALED:
        take_seal(c, event->now_ms);
        break;
    default:
        if (client->asked)
            take_result(c, client, event);
    }
}

static int parts_of(const qd_coordinator *c, const qd_client *client)
{
    int of_best = client - c->clients == c->best_owner ? c->best_parts : 0;
    return c->deal.measures ? 0 : client->cells * c->parts + of_best;
}

static bool keeps_checkpoint(const qd_coordinator *c, const qd_client *client)
{
    return client->stands == QD_WORKING && client->kept == c->schedule.grant.keep;
}

static void steer_deployment(qd_coordinator *c, int64_t now_ms)
{
    qd_schedule *schedule = &c->schedule;
    int active = 0, working = 0, held = 0, collected = 0, newcomers = 0, begun = 0;
    for (qd_client *client = c->clients; client < c->clients + c->count; client++) {
        active += in_deployment(client);
        working += client->stands == QD_WORKING;
        newcomers += client->stands == QD_SPARE && is_eligible(client, now_ms);
        collected += keeps_checkpoint(c, client) && client->item == parts_of(c, client);
        if (client->stands == QD_WORKING && client->turn >= schedule->hold_turn) {
            held++;
            begun = QD_MAX(begun, client->begun);
        }
    }
    bool trains = working && !c->deal.measures;
    if (collected == active) {
        c->pending = QD_SEAL;
    } else if (c->outcome.code && (!trains || now_ms >= c->deadline_ms)) {
        end_deployment(c);
    } else if (count_at(c, QD_SHIPPED, QD_SHIPPED) == active) {
        /* Together, since a neighbour waits only so long for a client with no experiment. */
        for (qd_client *client = c->clients; client < c->clients + c->count; client++) {
            if (client->stands == QD_SHIPPED) {
                move_to(client, QD_STARTING);
                client->maybe_busy = true;
            }
        }
    } else if (trains && !c->closing && (c->outcome.code || (newcomers && active < c->cells))) {
        c->closing = true;
        qd_schedule_hold(schedule, now_ms);
    } else if (schedule->hold_turn && held == active) {
        if (!qd_schedule_settle(schedule, begun, c->closing, now_ms))
            end_deployment(c);
    } else if (trains && !c->closing && qd_schedule_is_due(schedule, now_ms)) {
        qd_schedule_hold(schedule, now_ms);
    }
}

/* A client that is barred is still better than none. */
static int choose_clients(qd_coordinator *c, int64_t now_ms)
{
    int chosen = 0;
    for (int desperate = 0; desperate < 2 && !chosen; desperate++) {
        for (qd_client *client = c->clients; client < c->clients + c->count; client++) {
            client->chosen = chosen < c->cells && client->stands == QD_SPARE &&
                             (desperate || is_eligible(client, now_ms));
            chosen += client->chosen;
        }
    }
    return chosen;
}

static void steer_between_deployments(qd_coordinator *c, int64_t now_ms)
{
    if (count_at(c, QD_STOPPING, QD_STOPPING))
        return;
    if (!is_ending(c) && choose_clients(c, now_ms)) {
        c->deadline_ms = 0;
        c->pending = QD_DEAL;
        return;
    }
    if (!c->deadline_ms)
        c->deadline_ms = now_ms + c->silence_limit_ms;
    /* `may_grow` does not know yet of a client that this step drops. */
    bool overdue = now_ms >= c->deadline_ms && !c->restarts;
    if (!is_ending(c) && ((!c->may_grow && !c->action_count) || overdue))
        end_run(c, QD_FAILED, "no client is left; ", c->loss.message);
    if (is_ending(c))
        c->phase = QD_OVER;
}

static bool is_collecting(const qd_client *client)
{
    return client->asked && client->request.command == QD_COLLECT;
}

static bool plan_request(const qd_coordinator *c, qd_client *client, bool may_collect,
                         int64_t now_ms)
{
    const qd_client *leader = &c->clients[client->host];
    bool due = client->due_ms <= now_ms, informed = client->turn == c->schedule.grant.turn;
    bool steady = client->failing_since_ms < 0 && client->accuses < 0;
    qd_command *command = &client->request.command;
    client->request.item = client->item;
    switch (client->stands) {
    case QD_SHIPPING:
        *command = client->lacks_blob ? QD_SEND_BLOB : QD_ASK_FOR_BLOB;
        /* The first client on a host goes ahead, so that the others find the blobs in its cache. */
        return due && (leader == client || leader->stands != QD_SHIPPING);
    case QD_STARTING:
        *command = QD_START;
        return due;
    case QD_RESTORING:
        *command = QD_RESTORE;
        return due;
    case QD_WORKING:
        *command = may_collect && informed && keeps_checkpoint(c, client) &&
                           client->item < parts_of(c, client)
                       ? QD_COLLECT
                       : QD_POLL;
        return due || (steady && (!informed || *command == QD_COLLECT));
    case QD_STOPPING:
        *command = QD_STOP;
        return due;
    default:
        return false;
    }
}

static void drop_the_lost(qd_coordinator *c)
{
    for (qd_client *client = c->clients; client < c->clients + c->count; client++) {
        if (client->to_drop && client->stands == QD_SPARE) {
            client->to_drop = false;
            client->stands = QD_ABSENT;
            c->actions[c->action_count++] = (qd_action){(int)(client - c->clients), QD_DROP, 0};
        }
    }
}

void qd_coordinator_step(qd_coordinator *coordinator, qd_event event)
{
    qd_coordinator *c = coordinator;
    c->action_count = 0;
    c->pending = QD_NOTHING_PENDING;
    c->lost_one = false;
    take_event(c, &event);
    if (c->phase == QD_IN_DEPLOYMENT)
        steer_deployment(c, event.now_ms);
    drop_the_lost(c);
    if (c->phase == QD_BETWEEN_DEPLOYMENTS)
        steer_between_deployments(c, event.now_ms);

    int collecting = 0;
    for (qd_client *client = c->clients; client < c->clients + c->count; client++)
        collecting += is_collecting(client);
    for (qd_client *client = c->clients; client < c->clients + c->count; client++) {
        if (client->asked ||
            !plan_request(c, client, collecting < c->most_collecting, event.now_ms))
            continue;
        client->asked = true;
        collecting += is_collecting(client);
        client->asked_ms = event.now_ms;
        client->asked_turn = c->schedule.grant.turn;
        client->request.client = (int)(client - c->clients);
        c->actions[c->action_count++] = client->request;
        if (client->request.command == QD_COLLECT && !c->collecting_ms)
            c->collecting_ms = event.now_ms;
    }
}
