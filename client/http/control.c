#include "client/http/routes.h"

#include "common/wire/blob.h"
#include "common/wire/json.h"

#include <civetweb.h>

void qd_route_hello(qd_call *call)
{
    const qd_host *host = &call->service->host;
    bool busy = false;
    qd_service_give_back(call->service, qd_service_borrow(call->service, &busy));
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "product", "quadrille");
    cJSON_AddNumberToObject(json, "protocol", QD_PROTOCOL);
    cJSON_AddStringToObject(json, "version", QD_VERSION);
    cJSON_AddStringToObject(json, "id", call->service->id.text);
    cJSON_AddStringToObject(json, "device", host->backend->name);
    cJSON_AddNumberToObject(json, "threads", host->threads);
    cJSON_AddBoolToObject(json, "busy", busy);
    cJSON_AddBoolToObject(json, "auth", *host->token.text != '\0');
    qd_id nonce;
    if (*host->token.text && qd_call_query(call, "nonce", nonce.text, sizeof nonce.text))
        cJSON_AddStringToObject(
            json, "proof", qd_token_proof(&host->token, nonce.text, call->service->id.text).text);
    qd_call_json(call, 200, json);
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
    cJSON_AddNumberToObject(json, "iteration", atomic_load(&experiment->iteration));
    cJSON_AddNumberToObject(json, "iterations", experiment->config.trainer.n_iterations);
    cJSON_AddItemToObject(json, "cells",
                          cJSON_CreateIntArray(experiment->cells, experiment->cell_count));
    if (phase == QD_HAS_FAILED)
        cJSON_AddStringToObject(json, "error", experiment->failure.message);
    return json;
}

void qd_route_status(qd_call *call)
{
    bool busy = false;
    qd_experiment *experiment = qd_service_borrow(call->service, &busy);
    qd_call_json(call, 200, describe(experiment, busy));
    qd_service_give_back(call->service, experiment);
}

void qd_route_progress(qd_call *call)
{
    int after = 0;
    qd_experiment *experiment =
        qd_call_query_number(call, "after", &after) ? qd_call_borrow(call, false) : NULL;
    if (!experiment)
        return;
    cJSON *json = describe(experiment, true);
    /* Only the master, who names the run, confirms that it has the earlier records. */
    cJSON_AddItemToObject(json, "records",
                          atomic_load(&experiment->ready)
                              ? qd_mixer_records(experiment->mixer, after, *call->ticket.run.text)
                              : cJSON_CreateArray());
    qd_service_give_back(call->service, experiment);
    qd_call_json(call, 200, json);
}

/* The body's size, or -1 with the call refused. */
static int64_t declared_size(qd_call *call, int64_t limit)
{
    int64_t size = mg_get_request_info(call->connection)->content_length;
    if (size < 0)
        qd_call_refuse(call, 411, "the request needs a Content-Length");
    else if (size > limit)
        qd_call_refuse(call, 413, "the body is over %lld bytes", (long long)limit);
    return size > limit ? -1 : size;
}

static int read_body(void *connection, void *buffer, size_t capacity)
{
    return mg_read(connection, buffer, capacity);
}

static cJSON *read_json(qd_call *call, size_t size, qd_error *err)
{
    qd_bytes body = {0};
    char *text = qd_bytes_extend(&body, size);
    size_t done = 0;
    for (int got = 0; text && done < size; done += got)
        if ((got = read_body(call->connection, text + done, size - done)) <= 0)
            break;
    bool whole =
        qd_bytes_check(&body, err) &&
        (done == size || qd_reject(err, "the body ended after %zu of %zu bytes", done, size));
    cJSON *json = whole ? qd_json_parse(text, size, err) : NULL;
    qd_bytes_release(&body);
    return json;
}

void qd_route_start(qd_call *call)
{
    int64_t size = declared_size(call, QD_MAX_JSON_BYTES);
    if (size < 0)
        return;
    qd_error err;
    cJSON *order = read_json(call, (size_t)size, &err);
    qd_experiment *experiment = order ? qd_experiment_new(&call->service->host, order, &err) : NULL;
    cJSON_Delete(order);
    qd_start_result result =
        experiment ? qd_service_start(call->service, experiment, &err) : QD_NOT_STARTED;
    if (result == QD_STARTED)
        qd_route_status(call);
    else if (result == QD_REFUSED)
        qd_call_refuse(call, 409, "%s", err.message);
    else
        qd_call_fail(call, &err);
}

void qd_route_delete(qd_call *call)
{
    if (qd_service_delete(call->service, call->ticket))
        qd_route_status(call);
    else
        qd_call_refuse(call, 409, "it is busy with another run");
}

static bool read_digest(qd_call *call, qd_digest *digest)
{
    bool valid = qd_digest_parse(digest, call->captures[0]);
    if (!valid)
        qd_call_refuse(call, 400, "a blob's name is its SHA-256 in lower-case hexadecimal");
    return valid;
}

static void answer_presence(qd_call *call, bool present)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "present", present);
    qd_call_json(call, 200, json);
}

void qd_route_find_blob(qd_call *call)
{
    qd_digest digest;
    if (read_digest(call, &digest))
        answer_presence(call, qd_blob_present(&digest));
}

void qd_route_put_blob(qd_call *call)
{
    qd_digest digest;
    int64_t size = read_digest(call, &digest) ? declared_size(call, (int64_t)1 << 40) : -1;
    if (size < 0)
        return;
    qd_error err;
    if (qd_blob_receive(&digest, (size_t)size, read_body, call->connection, &err))
        answer_presence(call, true);
    else
        qd_call_fail(call, &err);
}
