#include "master/coordinator/driver.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/wire/blob.h"
#include "common/wire/http.h"
#include "common/wire/json.h"
#include "master/coordinator/coordinator.h"

#include <stdlib.h>
#include <string.h>

enum { TICK_MS = 50, STOP_SILENCE_MS = 4000 };

typedef struct {
    int cell_count;
    int recorded;   /* the last iteration whose records have come */
    qd_bytes order; /* the body of its start */
} ledger;

typedef struct {
    const qd_config *config;
    qd_roster *roster;
    qd_harvest *harvest;
    qd_order order;
    qd_mapping blobs[QD_BLOB_COUNT];
    ledger *ledgers;
    qd_coordinator coordinator;
    qd_http *http;
} driver;

static int first_on_same_host(const qd_roster *roster, int client)
{
    const char *address = roster->members[client].address.text;
    int first = 0;
    while (strncmp(roster->members[first].address.text, address, strcspn(address, ":") + 1) != 0)
        first++;
    return first;
}

static bool driver_init(driver *d, const qd_digest *blobs, qd_error *err)
{
    int count = d->roster->count;
    qd_coordinator *c = &d->coordinator;
    *c = (qd_coordinator){
        .clients = qd_alloc(count, sizeof *c->clients, err),
        .count = count,
        .blobs = d->config->score.enabled ? QD_BLOB_COUNT : 1,
        .silence_limit_ms = (int64_t)1000 * d->config->distribution.client_timeout_seconds,
        .heartbeat_ms = QD_MIN(3000, 200 + 5 * count),
        .actions = qd_alloc(count, sizeof *c->actions, err),
    };
    d->order = (qd_order){.epoch = 1,
                          .clients = qd_alloc(count, sizeof(qd_peer), err),
                          .client_count = count,
                          .owners = d->harvest->owners};
    d->ledgers = qd_alloc(count, sizeof *d->ledgers, err);
    d->http = qd_http_new(err);
    if (!c->clients || !c->actions || !d->order.clients || !d->ledgers || !d->http ||
        !qd_id_make(&d->order.run, err))
        return false;
    for (int blob = 0; blob < c->blobs; blob++) {
        d->order.blobs[blob] = blobs[blob];
        if (!qd_blob_map(&d->blobs[blob], &blobs[blob], err))
            return false;
    }
    for (int cell = 0; cell < d->harvest->grid.cells; cell++)
        d->ledgers[d->order.owners[cell]].cell_count++;
    for (int i = 0; i < count; i++) {
        const qd_member *member = &d->roster->members[i];
        d->order.clients[i] = (qd_peer){member->address, member->wants_token};
        c->clients[i] = (qd_follower){.name = member->address.text,
                                      .host = first_on_same_host(d->roster, i),
                                      .results = d->ledgers[i].cell_count * QD_PART_COUNT};
    }
    return true;
}

static void driver_release(driver *d)
{
    qd_http_free(d->http);
    for (int i = 0; d->ledgers && i < d->roster->count; i++)
        qd_bytes_release(&d->ledgers[i].order);
    for (int blob = 0; blob < QD_BLOB_COUNT; blob++)
        qd_mapping_release(&d->blobs[blob]);
    free(d->ledgers);
    free(d->order.clients);
    free(d->coordinator.clients);
    free(d->coordinator.actions);
}

/* The cell that a QD_COLLECT is about. */
static int cell_of(const driver *d, qd_action action)
{
    int cell = 0;
    for (int skip = action.item / QD_PART_COUNT; d->order.owners[cell] != action.client || skip--;)
        cell++;
    return cell;
}

static bool perform(driver *d, qd_action action, qd_error *err)
{
    const qd_member *member = &d->roster->members[action.client];
    ledger *book = &d->ledgers[action.client];
    char path[256], ticket[64];
    snprintf(ticket, sizeof ticket, "run=%s&epoch=%d", d->order.run.text, d->order.epoch);
    qd_request request = {.tag = action.client,
                          .address = member->address.text,
                          .path = path,
                          .token = member->wants_token ? &d->roster->token : NULL,
                          .silence_ms = (int)d->coordinator.silence_limit_ms};
    switch (action.command) {
    case QD_SEND_BLOB:
        request.method = "PUT";
        request.body = d->blobs[action.item].data;
        request.body_size = d->blobs[action.item].size;
        qd_debug("sending %.1f MB to %s", request.body_size / 1e6, request.address);
        /* fall through */
    case QD_ASK_FOR_BLOB:
        snprintf(path, sizeof path, "/blobs/%s", d->order.blobs[action.item].text);
        /* The client reads the whole blob before it answers. Allow for 20 MB/s. */
        request.silence_ms += (int)QD_MIN(d->blobs[action.item].size / 20000, (size_t)3600000);
        break;
    case QD_START:
        snprintf(path, sizeof path, "/experiments");
        d->order.self = action.client;
        if (!book->order.size)
            qd_json_emit(qd_order_to_json(&d->order, d->config), &book->order);
        request.method = "POST";
        request.body = book->order.data;
        request.body_size = book->order.size;
        break;
    case QD_POLL:
        qd_bytes_release(&book->order);
        snprintf(path, sizeof path, "/progress?%s&after=%d", ticket, book->recorded);
        break;
    case QD_COLLECT:
        snprintf(path, sizeof path, "/cells/%d/%s?%s", cell_of(d, action),
                 qd_part_names[action.item % QD_PART_COUNT], ticket);
        request.reply_limit = d->harvest->part_size_limit;
        break;
    case QD_STOP:
        qd_http_cancel(d->http, action.client);
        qd_bytes_release(&book->order);
        snprintf(path, sizeof path, "/experiments?%s", ticket);
        request.method = "DELETE";
        request.silence_ms = STOP_SILENCE_MS;
        break;
    }
    return qd_bytes_check(&book->order, err) && qd_http_send(d->http, &request, err);
}

/* A request that cannot be made counts as the client's failure, so that the run still winds up. */
static void step(driver *d, qd_event event)
{
    qd_coordinator *c = &d->coordinator;
    qd_error err;
    event.now_ms = qd_now_ms();
    qd_coordinator_step(c, event);
    int unsent = -1;
    for (int i = 0; i < c->action_count; i++)
        if (!perform(d, c->actions[i], &err))
            unsent = i;
    if (unsent >= 0)
        step(d, (qd_event){.kind = QD_CLIENT_FAILED,
                           .client = c->actions[unsent].client,
                           .reason = err.message});
}

/* What the client got wrong is bad input; any other error is the master's own. */
static bool take_progress(driver *d, int client, const cJSON *json, bool *finished, qd_error *err)
{
    ledger *book = &d->ledgers[client];
    const cJSON *records = qd_json_item(json, "records");
    int taken = 0;
    for (const cJSON *item = records ? records->child : NULL; item; item = item->next) {
        qd_record record;
        if (!qd_record_from_json(&record, item, d->harvest->grid.cells, err))
            return false;
        if (d->order.owners[record.cell] != client || record.iteration != book->recorded + 1 ||
            record.iteration > d->config->trainer.n_iterations)
            return qd_reject(err, "it sent a record out of turn");
        if (!qd_harvest_record(d->harvest, &record, err))
            return false;
        book->recorded += ++taken % book->cell_count == 0;
    }
    const char *failure = qd_json_text(json, "error");
    *finished = qd_json_flag(json, "finished") && book->recorded == d->config->trainer.n_iterations;
    if (qd_json_flag(json, "finished") && !*finished && !taken)
        return qd_reject(err, "it has lost some of its records");
    return !failure || qd_reject(err, "%s", failure);
}

static bool take_body(driver *d, qd_action action, const qd_bytes *body, bool *yes, qd_error *err)
{
    if (action.command == QD_COLLECT)
        return qd_harvest_part(d->harvest, cell_of(d, action), action.item % QD_PART_COUNT, body,
                               err);
    cJSON *json = qd_json_parse(qd_bytes_text(body), body->size, err);
    *yes = qd_json_flag(json, "present");
    bool ok =
        json && (action.command != QD_POLL || take_progress(d, action.client, json, yes, err));
    cJSON_Delete(json);
    return ok;
}

static void take_reply(driver *d, const qd_reply *reply)
{
    const qd_follower *client = &d->coordinator.clients[reply->tag];
    qd_event event = {.kind = QD_ANSWERED, .client = reply->tag, .reason = reply->problem};
    qd_error err;
    if (client->stage == QD_RELEASED)
        return;
    if (reply->status == 0) {
        /* A local client's exit status says more than the refusal does, and is about to come. */
        event.kind = reply->refused && !d->roster->local ? QD_CLIENT_GONE : QD_UNANSWERED;
    } else if (reply->status != 200) {
        event.kind = QD_CLIENT_FAILED;
    } else if (!take_body(d, client->next, &reply->body, &event.yes, &err)) {
        event.kind = err.code == QD_BAD_INPUT ? QD_CLIENT_FAILED : QD_ABORT;
        event.code = err.code;
        event.reason = err.message;
    }
    step(d, event);
}

static void look_around(driver *d)
{
    char how[1536];
    if (qd_interrupted() && !d->coordinator.outcome.code) {
        qd_info("stopping the clients");
        step(d, (qd_event){.kind = QD_ABORT, .code = QD_INTERRUPTED, .reason = "interrupted"});
    }
    for (int i = 0; d->roster->local && i < d->roster->count; i++)
        if (d->coordinator.clients[i].stage != QD_RELEASED &&
            qd_roster_member_ended(d->roster, i, how, sizeof how))
            step(d, (qd_event){.kind = QD_CLIENT_GONE, .client = i, .reason = how});
    step(d, (qd_event){.kind = QD_TICK});
    qd_progress_show(&d->harvest->progress, qd_now_ms());
}

bool qd_drive(const qd_config *config, qd_roster *roster, const qd_digest blobs[QD_BLOB_COUNT],
              qd_harvest *harvest, qd_error *err)
{
    driver d = {.config = config, .roster = roster, .harvest = harvest};
    bool ok = driver_init(&d, blobs, err);
    for (int64_t looked_ms = 0; ok && !qd_coordinator_done(&d.coordinator);) {
        if (qd_now_ms() - looked_ms >= TICK_MS) {
            looked_ms = qd_now_ms();
            look_around(&d);
        }
        qd_reply reply;
        if (qd_http_next(d.http, TICK_MS, &reply)) {
            take_reply(&d, &reply);
            qd_bytes_release(&reply.body);
        }
    }
    qd_log_status("");
    for (int i = 0; ok && !roster->local && i < roster->count; i++)
        if (d.coordinator.clients[i].maybe_busy)
            qd_warn("%s did not confirm the stop; if it stays busy: curl -X DELETE%s "
                    "http://%s/experiments",
                    roster->members[i].address.text,
                    roster->members[i].wants_token
                        ? " -H \"Authorization: Bearer $" QD_TOKEN_VARIABLE "\""
                        : "",
                    roster->members[i].address.text);
    if (ok && d.coordinator.outcome.code) {
        *err = d.coordinator.outcome;
        ok = false;
    }
    driver_release(&d);
    return ok;
}
