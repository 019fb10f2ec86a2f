#include "master/run/deployment.h"

#include "common/base/blob.h"
#include "common/base/json.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { STOP_SILENCE_MS = 4000, HASHED_BYTES_PER_MS = 20000, LONGEST_HASH_MS = 3600000 };

static bool is_sent(const qd_run_context *context, int role)
{
    bool for_scores = role == QD_BLOB_EXTRACTOR || role == QD_BLOB_REFERENCE;
    return *context->inputs.blobs[role].text && (!for_scores || context->config->score.enabled);
}

int qd_deployment_blob_count(const qd_run_context *context)
{
    int count = 0;
    for (int role = 0; role < QD_BLOB_COUNT; role++)
        count += is_sent(context, role);
    return count;
}

/* Items count only the blobs that are sent. */
static qd_blob_role blob_role(const qd_deployment *deployment, int item)
{
    int role = 0;
    while (!is_sent(deployment->context, role) || item-- > 0)
        role++;
    return role;
}

static int first_on_same_host(const qd_deployment *deployment, int place)
{
    const qd_peer *clients = deployment->order.clients;
    const char *address = clients[place].address.text;
    int first = 0;
    while (strncmp(clients[first].address.text, address, strcspn(address, ":") + 1) != 0)
        first++;
    return deployment->members[first];
}

static void deal_cells(qd_deployment *deployment, qd_coordinator *c)
{
    qd_experiment_request *order = &deployment->order;
    qd_collector *collector = &deployment->context->collector;
    for (int i = 0; i < c->count; i++) {
        const qd_client_info *member = &deployment->context->pool.members[i];
        c->clients[i].cells = 0;
        if (!c->clients[i].chosen)
            continue;
        int place = order->client_count++;
        deployment->members[place] = i;
        deployment->client_progress[i] =
            (qd_client_progress){.place = place, .recorded = order->start};
        order->clients[place] = (qd_peer){member->address, member->wants_token};
        c->clients[i].host = first_on_same_host(deployment, place);
    }
    qd_grid_deal(collector->grid, order->client_count, order->owners);
    for (int cell = 0; cell < collector->grid.cells; cell++) {
        collector->owners[cell] = deployment->members[order->owners[cell]];
        c->clients[collector->owners[cell]].cells++;
    }
}

bool qd_deployment_init(qd_deployment *deployment, qd_run_context *context,
                        qd_coordinator *coordinator, qd_error *err)
{
    const qd_checkpoint *saved = &context->collector.saved;
    bool resumes = saved->iteration != QD_NO_ITERATION;
    int start = QD_MAX(saved->iteration, 0), count = coordinator->count;
    *deployment = (qd_deployment){.context = context, .batch_size = INT32_MAX};
    qd_stage_at(context->config, start + 1, &deployment->stage);
    const qd_config *config = &deployment->stage.config;
    bool measures = !config->dataloader.batch_size;
    deployment->deal =
        (qd_assignment){saved->iteration, deployment->stage.end,
                        !measures && (resumes || context->warm_start.files), measures};
    deployment->order = (qd_experiment_request){
        .run = context->identity.run,
        .deployment = context->identity.deployment,
        .managed = true,
        .restored = deployment->deal.restores,
        .start = start,
        .earlier_rate = resumes ? saved->learning_rate : config->trainer.default_adam_learning_rate,
        .clients = qd_alloc(count, sizeof(qd_peer), err),
        .owners = qd_alloc(coordinator->cells, sizeof(int), err),
    };
    deployment->members = qd_alloc(count, sizeof *deployment->members, err);
    deployment->client_progress = qd_alloc(count, sizeof *deployment->client_progress, err);
    if (!deployment->order.clients || !deployment->order.owners || !deployment->members ||
        !deployment->client_progress)
        return false;
    deployment->client_count = count;
    /* A generator takes a class only if its discriminator does. */
    const cJSON *names = context->inputs.nets[QD_DISCRIMINATOR].classes.names;
    deployment->order.class_names = cJSON_Duplicate(names, true);
    if (names && !deployment->order.class_names)
        return qd_fail(err, "out of memory");
    for (int item = 0; item < coordinator->blobs; item++) {
        qd_blob_role role = blob_role(deployment, item);
        deployment->order.blobs[role] = context->inputs.blobs[role];
        if (!qd_blob_map(&deployment->blobs[item], &deployment->order.blobs[role], err))
            return false;
    }
    deal_cells(deployment, coordinator);
    return true;
}

static void release_bodies(qd_client_progress *reported)
{
    qd_bytes_release(&reported->order);
    qd_mapping_release(&reported->state);
}

void qd_deployment_release(qd_deployment *deployment)
{
    for (int i = 0; i < deployment->client_count; i++)
        release_bodies(&deployment->client_progress[i]);
    for (int blob = 0; blob < QD_BLOB_COUNT; blob++)
        qd_mapping_release(&deployment->blobs[blob]);
    qd_experiment_request_release(&deployment->order);
    free(deployment->client_progress);
    free(deployment->members);
    *deployment = (qd_deployment){0};
}

static int nth_cell(const qd_deployment *deployment, int client, int n)
{
    int cell = 0;
    while (deployment->context->collector.owners[cell] != client || n--)
        cell++;
    return cell;
}

static bool prepare_restore(qd_deployment *deployment, qd_action action, qd_request *request,
                            qd_bytes *path, qd_error *err)
{
    const qd_collector *collector = &deployment->context->collector;
    int cell = nth_cell(deployment, action.client, action.item);
    int near = qd_grid_neighbourhood(collector->grid, cell).count;
    bool inherits = collector->saved.iteration == QD_NO_ITERATION;
    request->method = "PUT";
    qd_bytes_printf(path, "/cells/%d/state?weights=", cell);
    for (int i = 0; i < near; i++)
        qd_bytes_printf(
            path, "%s%c",
            qd_decimal_of(inherits ? 1.0 / near : collector->saved.weights[cell][i]).text,
            i + 1 < near ? ',' : '&');
    if (inherits) {
        const qd_bytes *file = qd_warm_start_file(
            &deployment->context->warm_start,
            qd_starts_as_one_gan(collector->config) ? QD_WHOLE_GRID : cell, collector->grid.cells);
        request->body = file->data;
        request->body_size = file->size;
        return true;
    }
    qd_mapping *state = &deployment->client_progress[action.client].state;
    qd_path file;
    bool ok =
        qd_checkpoint_path(&collector->saved, collector->grid, QD_PART_STATE, cell, &file, err) &&
        qd_file_map(state, file.text, err);
    request->body = state->data;
    request->body_size = state->size;
    return ok;
}

static bool prepare_start(qd_deployment *deployment, int client, qd_request *request, qd_error *err)
{
    qd_client_progress *reported = &deployment->client_progress[client];
    deployment->order.self = reported->place;
    snprintf(deployment->order.client.text, sizeof deployment->order.client.text, "%s",
             deployment->context->pool.members[client].id);
    qd_json_emit(qd_experiment_request_to_json(&deployment->order, &deployment->stage.config),
                 &reported->order);
    request->method = "POST";
    request->body = reported->order.data;
    request->body_size = reported->order.size;
    return qd_bytes_check(&reported->order, err);
}

/* Which of the best mixture's parts a request to collect is for; below 0 if it is for a cell's. */
static int best_part_of(const qd_coordinator *c, qd_action action)
{
    return action.item - c->clients[action.client].cells * QD_PART_COUNT;
}

static void prepare_collect(const qd_deployment *deployment, const qd_coordinator *c,
                            qd_action action, qd_bytes *path)
{
    const qd_cell_metrics *best = &deployment->context->collector.best.record;
    int member = 0, part = best_part_of(c, action);
    if (part < 0) {
        qd_bytes_printf(path, "/cells/%d/%s?",
                        nth_cell(deployment, action.client, action.item / QD_PART_COUNT),
                        qd_part_names[action.item % QD_PART_COUNT]);
    } else {
        const char *name = qd_part_names[qd_best_part_kind(part, &member)];
        qd_bytes_printf(path, "/cells/%d/%s?best=%d&member=%d&", best->cell, name, best->iteration,
                        member);
    }
    qd_bytes_printf(path, "iteration=%d&", c->schedule.grant.keep);
}

/* The path ends so that the ticket can follow. */
static bool prepare(qd_deployment *deployment, const qd_coordinator *c, qd_action action,
                    qd_request *request, qd_bytes *path, qd_error *err)
{
    qd_grant grant = c->schedule.grant;
    switch (action.command) {
    case QD_SEND_BLOB:
        request->method = "PUT";
        request->body = deployment->blobs[action.item].data;
        request->body_size = deployment->blobs[action.item].size;
        qd_debug("sending %.1f MB to %s", request->body_size / 1e6, request->address);
        /* fall through */
    case QD_ASK_FOR_BLOB:
        qd_bytes_printf(path, "/blobs/%s?",
                        deployment->order.blobs[blob_role(deployment, action.item)].text);
        /* The client reads the whole blob before it answers. */
        request->silence_ms += (int)QD_MIN(
            deployment->blobs[action.item].size / HASHED_BYTES_PER_MS, (size_t)LONGEST_HASH_MS);
        return true;
    case QD_START:
        qd_bytes_printf(path, "/experiments?");
        return prepare_start(deployment, action.client, request, err);
    case QD_RESTORE:
        return prepare_restore(deployment, action, request, path, err);
    case QD_POLL:
        qd_bytes_printf(path, "/progress?after=%d&turn=%d&keep=%d&",
                        deployment->client_progress[action.client].recorded, grant.turn,
                        grant.keep);
        if (grant.until != QD_NO_ITERATION)
            qd_bytes_printf(path, "until=%d&", grant.until);
        return true;
    case QD_COLLECT:
        prepare_collect(deployment, c, action, path);
        request->reply_limit = deployment->context->collector.part_size_limit;
        return true;
    default:
        qd_bytes_printf(path, "/experiments?");
        request->method = "DELETE";
        request->silence_ms = QD_MIN(request->silence_ms, STOP_SILENCE_MS);
        return true;
    }
}

bool qd_deployment_send(qd_deployment *deployment, const qd_coordinator *coordinator,
                        qd_action action, qd_http *http, qd_error *err)
{
    const qd_client_pool *pool = &deployment->context->pool;
    const qd_client_info *member = &pool->members[action.client];
    qd_bytes path = {0};
    qd_request request = {.tag = action.client,
                          .address = member->address.text,
                          .token = member->wants_token ? &pool->token : NULL,
                          .silence_ms = (int)coordinator->silence_limit_ms};
    qd_http_cancel(http, action.client);
    release_bodies(&deployment->client_progress[action.client]);
    bool ok = prepare(deployment, coordinator, action, &request, &path, err);
    qd_bytes_printf(&path, "run=%s&epoch=%d", deployment->order.run.text,
                    deployment->order.deployment);
    request.path = path.data;
    ok = ok && qd_bytes_check(&path, err) && qd_http_send(http, &request, err);
    qd_bytes_release(&path);
    return ok;
}

/* From here on, what the client got wrong is bad input; any other error is the master's own. */
static bool take_records(qd_deployment *deployment, const qd_coordinator *c, int client,
                         const cJSON *records, qd_error *err)
{
    qd_collector *collector = &deployment->context->collector;
    qd_client_progress *reported = &deployment->client_progress[client];
    int taken = 0;
    for (const cJSON *item = records ? records->child : NULL; item; item = item->next) {
        qd_cell_metrics record;
        if (!qd_cell_metrics_from_json(&record, item, collector->grid.cells, err))
            return false;
        if (collector->owners[record.cell] != client ||
            record.iteration != reported->recorded + 1 || record.iteration > deployment->deal.goal)
            return qd_reject(err, "it sent a record out of turn");
        if (!qd_collector_record(collector, &record, c->schedule.grant.keep, err))
            return false;
        reported->recorded += ++taken % c->clients[client].cells == 0;
    }
    return true;
}

static void pass_on_warnings(qd_client_progress *reported, const char *client,
                             const cJSON *warnings)
{
    for (const cJSON *text = cJSON_GetArrayItem(warnings, reported->warnings); text;
         text = text->next, reported->warnings++)
        if (cJSON_IsString(text))
            qd_warn("client %s: %s", client, text->valuestring);
}

static bool take_progress(qd_deployment *deployment, const qd_coordinator *c, const cJSON *json,
                          qd_event *event, qd_error *err)
{
    const cJSON *records = qd_json_item(json, "records");
    const char *failure = qd_json_text(json, "error");
    int value = 0, goal = deployment->deal.goal;
    if (!take_records(deployment, c, event->client, records, err))
        return false;
    qd_client_progress *reported = &deployment->client_progress[event->client];
    pass_on_warnings(reported, c->clients[event->client].name, qd_json_item(json, "warnings"));
    if (qd_json_flag(json, "damaged_data")) {
        event->kind = QD_DATA_DAMAGED;
        event->reason = "the data in its cache has been damaged, so the work since the last "
                        "checkpoint is done again";
        return true;
    }
    if (failure) {
        if (!qd_json_integer(json, "unreachable", 0, deployment->order.client_count - 1, &value,
                             err))
            return qd_reject(err, "%s", failure);
        event->kind = QD_CLIENT_CUT_OFF;
        event->other = deployment->members[value];
        return true;
    }
    double progress = qd_json_number(json, "progress");
    event->stood_still = progress == reported->progress && !qd_json_flag(json, "waiting");
    reported->progress = progress;
    qd_json_integer(json, "check_ms", 0, INT32_MAX, &event->check_ms, err);
    if (deployment->deal.measures) {
        bool chosen = qd_json_integer(json, "batch_size", 1, INT32_MAX, &value, err);
        deployment->batch_size =
            chosen ? QD_MIN(deployment->batch_size, value) : deployment->batch_size;
        event->kept = chosen ? c->schedule.grant.keep : QD_NO_ITERATION;
        return true;
    }
    if (!qd_json_integer(json, "begun", 0, goal, &event->begun, err) ||
        !qd_json_integer(json, "kept", QD_NO_ITERATION, goal, &event->kept, err))
        return false;
    if (event->kept <= reported->recorded)
        return true;
    event->kept = QD_NO_ITERATION;
    return (records && records->child) || qd_reject(err, "it has lost some of its records");
}

static bool take_body(qd_deployment *deployment, const qd_coordinator *c, const qd_bytes *body,
                      qd_event *event, qd_error *err)
{
    qd_action action = c->clients[event->client].request;
    qd_collector *collector = &deployment->context->collector;
    if (action.command == QD_COLLECT && best_part_of(c, action) >= 0)
        return qd_best_add(&collector->best, collector->folder, collector->config,
                           best_part_of(c, action), body, err);
    if (action.command == QD_COLLECT)
        return qd_collector_part(collector,
                                 nth_cell(deployment, action.client, action.item / QD_PART_COUNT),
                                 action.item % QD_PART_COUNT, body, err);
    cJSON *json = qd_json_parse(qd_bytes_text(body), body->size, err);
    event->has_blob = qd_json_flag(json, "present");
    bool ok = json && (action.command != QD_POLL || take_progress(deployment, c, json, event, err));
    cJSON_Delete(json);
    return ok;
}

qd_event qd_deployment_take(qd_deployment *deployment, const qd_coordinator *coordinator,
                            const qd_reply *reply, qd_error *err)
{
    qd_event event = {.kind = QD_ANSWERED,
                      .client = reply->tag,
                      .silent_ms = reply->silent_ms,
                      .reason = reply->problem};
    /* A local client's exit status says more than a refusal does, and is about to come. */
    if (reply->status == 404 || (reply->refused && !deployment->context->pool.local)) {
        event.kind = QD_CLIENT_GONE;
    } else if ((reply->status == 0 && !reply->garbled) || reply->status == 408) {
        event.kind = QD_UNANSWERED;
    } else if (reply->status != 200) {
        event.kind = reply->status == 202 ? QD_NOT_YET : QD_CLIENT_FAILED;
    } else if (!take_body(deployment, coordinator, &reply->body, &event, err)) {
        event.kind = err->code == QD_BAD_INPUT ? QD_CLIENT_FAILED : QD_ABORT;
        event.code = err->code;
        event.reason = err->message;
    }
    return event;
}
