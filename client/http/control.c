#include "client/http/routes.h"

#include "client/http/own_address.h"
#include "common/base/blob.h"
#include "common/base/json.h"
#include "common/protocol/protocol.h"

#include <civetweb.h>
#include <string.h>

/* A run's own master may take over from its earlier self. */
static bool busy_for_asker(qd_server_request *call)
{
    bool busy = false;
    qd_id run = {""};
    qd_server_request_query(call, "run", run.text, sizeof run.text);
    qd_experiment *experiment = qd_service_borrow(call->service, &busy);
    busy = experiment && strcmp(experiment->order.run.text, run.text) != 0;
    qd_service_give_back(call->service, experiment);
    return busy || qd_service_is_stuck(call->service);
}

static void add_proofs(qd_server_request *call, cJSON *json)
{
    const qd_token *token = &call->service->host.token;
    const char *id = call->service->id.text;
    qd_endpoint own = qd_service_endpoint(call->service);
    qd_id nonce;
    char address[32];
    if (!*token->text || !qd_server_request_query(call, "nonce", nonce.text, sizeof nonce.text))
        return;
    cJSON_AddStringToObject(json, "proof", qd_token_proof(token, nonce.text, id).text);
    if (qd_server_request_query(call, "at", address, sizeof address) &&
        qd_address_is_own(address, own.host, own.port,
                          mg_get_request_info(call->connection)->remote_addr))
        cJSON_AddStringToObject(json, "place_proof",
                                qd_address_proof(token, nonce.text, id, address).text);
}

void qd_route_hello(qd_server_request *call)
{
    const qd_host *host = &call->service->host;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "product", "quadrille");
    cJSON_AddNumberToObject(json, "protocol", QD_PROTOCOL);
    cJSON_AddStringToObject(json, "version", QD_VERSION);
    cJSON_AddStringToObject(json, "id", call->service->id.text);
    cJSON_AddStringToObject(json, "device", host->backend->name);
    cJSON_AddNumberToObject(json, "threads", host->threads);
    cJSON_AddBoolToObject(json, "busy", busy_for_asker(call));
    cJSON_AddBoolToObject(json, "auth", *host->token.text != '\0');
    add_proofs(call, json);
    qd_server_request_json(call, 200, json);
}

static cJSON *describe(qd_experiment *experiment, bool busy)
{
    static const char *const phase_names[] = {"preparing", "running", "finished", "failed"};
    qd_phase phase = experiment ? atomic_load(&experiment->phase) : QD_PREPARING;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "busy", busy);
    cJSON_AddBoolToObject(json, "finished", phase == QD_FINISHED);
    cJSON_AddStringToObject(json, "state",
                            experiment ? phase_names[phase]
                            : busy     ? "stopping"
                                       : "idle");
    if (!experiment)
        return json;
    cJSON_AddStringToObject(json, "run", experiment->order.run.text);
    cJSON_AddNumberToObject(json, "epoch", experiment->order.deployment);
    cJSON_AddNumberToObject(json, "iteration", atomic_load(&experiment->iteration));
    cJSON_AddNumberToObject(json, "iterations", experiment->config.trainer.n_iterations);
    cJSON_AddItemToObject(json, "cells",
                          cJSON_CreateIntArray(experiment->cells, experiment->cell_count));
    if (phase == QD_HAS_FAILED)
        cJSON_AddStringToObject(json, "error", experiment->failure.message);
    if (phase == QD_HAS_FAILED && experiment->unreachable >= 0)
        cJSON_AddNumberToObject(json, "unreachable", experiment->unreachable);
    if (phase == QD_HAS_FAILED && experiment->damaged_data)
        cJSON_AddTrueToObject(json, "damaged_data");
    if (atomic_load(&experiment->batch_size))
        cJSON_AddNumberToObject(json, "batch_size", atomic_load(&experiment->batch_size));
    return json;
}

void qd_route_status(qd_server_request *call)
{
    bool busy = false;
    qd_experiment *experiment = qd_service_borrow(call->service, &busy);
    qd_server_request_json(call, 200, describe(experiment, busy));
    qd_service_give_back(call->service, experiment);
}

void qd_route_progress(qd_server_request *call)
{
    int after = 0;
    qd_grant grant = {0, QD_NO_ITERATION, QD_NO_ITERATION};
    bool understood = qd_server_request_query_number(call, "after", &after) &&
                      qd_server_request_query_number(call, "turn", &grant.turn) &&
                      qd_server_request_query_number(call, "until", &grant.until) &&
                      qd_server_request_query_number(call, "keep", &grant.keep);
    qd_experiment *experiment = understood ? qd_server_request_borrow(call, false) : NULL;
    if (!experiment)
        return;
    /* Only the master, who names the run, grants, and confirms that it has the earlier records. */
    qd_position position =
        qd_run_control_grant(&experiment->control, call->from_master ? grant : (qd_grant){0});
    cJSON *json = describe(experiment, true);
    cJSON_AddNumberToObject(json, "begun", position.begun);
    cJSON_AddNumberToObject(json, "kept", position.kept);
    cJSON_AddNumberToObject(json, "progress", atomic_load(&experiment->progress));
    cJSON_AddBoolToObject(json, "waiting", atomic_load(&experiment->waiting));
    cJSON_AddNumberToObject(json, "check_ms", atomic_load(&experiment->check_ms));
    cJSON_AddItemToObject(json, "warnings", qd_warnings_to_json());
    cJSON_AddItemToObject(
        json, "records",
        atomic_load(&experiment->ready)
            ? qd_mixture_worker_records(experiment->mixture_worker, after, call->from_master)
            : cJSON_CreateArray());
    qd_service_give_back(call->service, experiment);
    qd_server_request_json(call, 200, json);
}

static void answer_outcome(qd_server_request *call, qd_outcome outcome, const qd_error *err)
{
    if (outcome == QD_DONE)
        qd_route_status(call);
    else if (outcome == QD_PENDING)
        qd_server_request_not_yet(call);
    else if (outcome == QD_REFUSED)
        qd_server_request_refuse(call, 409, "%s", err->message);
    else
        qd_server_request_fail(call, err);
}

void qd_route_start(qd_server_request *call)
{
    qd_bytes body = {0};
    qd_error err;
    if (qd_server_request_read_body(call, QD_MAX_JSON_BYTES, &body)) {
        cJSON *order = qd_json_parse(qd_bytes_text(&body), body.size, &err);
        qd_experiment *x = order ? qd_experiment_new(&call->service->host, order, &err) : NULL;
        cJSON_Delete(order);
        answer_outcome(call, x ? qd_service_start(call->service, x, &err) : QD_NOT_DONE, &err);
    }
    qd_bytes_release(&body);
}

void qd_route_delete(qd_server_request *call)
{
    static const qd_error other = {QD_FAILED, "it is busy with another run"};
    answer_outcome(call, qd_service_delete(call->service, call->run_ref), &other);
}

static bool read_digest(qd_server_request *call, qd_digest *digest)
{
    bool valid = qd_digest_parse(digest, call->captures[0]);
    if (!valid)
        qd_server_request_refuse(call, 400,
                                 "a blob's name is its SHA-256 in lower-case hexadecimal");
    return valid;
}

static void answer_presence(qd_server_request *call, bool present)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "present", present);
    qd_server_request_json(call, 200, json);
}

void qd_route_find_blob(qd_server_request *call)
{
    qd_digest digest;
    if (read_digest(call, &digest))
        answer_presence(call, qd_blob_present(&digest));
}

typedef struct {
    struct mg_connection *connection;
    bool stalled;
} upload;

static int read_body(void *context, void *buffer, size_t capacity)
{
    upload *body = context;
    int got = mg_read(body->connection, buffer, capacity);
    body->stalled = got <= 0;
    return got;
}

void qd_route_put_blob(qd_server_request *call)
{
    qd_digest digest;
    int64_t size =
        read_digest(call, &digest) ? qd_server_request_body_size(call, (int64_t)1 << 40) : -1;
    if (size < 0)
        return;
    qd_error err;
    upload body = {call->connection, false};
    if (qd_blob_receive(&digest, (size_t)size, read_body, &body, &err))
        answer_presence(call, true);
    else if (body.stalled)
        qd_server_request_refuse(call, 408, "%s", err.message);
    else
        qd_server_request_fail(call, &err);
}
