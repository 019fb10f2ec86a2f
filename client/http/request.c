#include "client/http/request.h"

#include "common/base/json.h"
#include "common/base/text.h"

#include <civetweb.h>
#include <stdarg.h>
#include <string.h>

#define JSON_TYPE "application/json"

void qd_server_request_json(qd_server_request *call, int status, cJSON *json)
{
    qd_bytes_release(&call->body);
    call->status = status;
    call->content_type = JSON_TYPE;
    qd_json_emit(json, &call->body);
    qd_bytes_append(&call->body, "\n", 1);
}

void qd_server_request_refuse(qd_server_request *call, int status, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "error", message);
    qd_server_request_json(call, status, json);
}

void qd_server_request_fail(qd_server_request *call, const qd_error *err)
{
    qd_server_request_refuse(call, err->code == QD_BAD_INPUT ? 400 : 500, "%s", err->message);
}

void qd_server_request_not_yet(qd_server_request *call)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddFalseToObject(json, "ready");
    qd_server_request_json(call, 202, json);
}

static int read_query(const qd_server_request *call, const char *name, char *value, size_t size)
{
    const char *query = mg_get_request_info(call->connection)->query_string;
    return query ? mg_get_var(query, strlen(query), name, value, size) : -1;
}

bool qd_server_request_query(const qd_server_request *call, const char *name, char *value,
                             size_t size)
{
    return read_query(call, name, value, size) >= 0;
}

bool qd_server_request_query_number(qd_server_request *call, const char *name, int *value)
{
    char text[16];
    int64_t number = 0;
    int length = read_query(call, name, text, sizeof text);
    if (length == -1)
        return true;
    if (length < 0 || !qd_parse_integer(text, 0, INT32_MAX, &number)) {
        qd_server_request_refuse(call, 400, "'%s' must be a whole number from 0 up", name);
        return false;
    }
    *value = (int)number;
    return true;
}

int64_t qd_server_request_body_size(qd_server_request *call, int64_t limit)
{
    int64_t size = mg_get_request_info(call->connection)->content_length;
    if (size < 0)
        qd_server_request_refuse(call, 411, "the request needs a Content-Length");
    else if (size > limit)
        qd_server_request_refuse(call, 413, "the body is over %lld bytes", (long long)limit);
    return size > limit ? -1 : size;
}

bool qd_server_request_read_body(qd_server_request *call, int64_t limit, qd_bytes *body)
{
    int64_t size = qd_server_request_body_size(call, limit), done = 0;
    if (size < 0)
        return false;
    char *data = qd_bytes_extend(body, (size_t)size);
    for (int got = 0; data && done < size; done += got)
        if ((got = mg_read(call->connection, data + done, QD_MIN(size - done, 1 << 30))) <= 0)
            break;
    if (body->failed)
        qd_server_request_refuse(call, 500, "out of memory");
    else if (done < size)
        qd_server_request_refuse(call, 408, "the body ended after %lld of %lld bytes",
                                 (long long)done, (long long)size);
    return done == size && !body->failed;
}

qd_experiment *qd_server_request_borrow(qd_server_request *call, bool ready)
{
    bool busy = false;
    qd_experiment *experiment = qd_service_borrow(call->service, &busy);
    if (!experiment)
        qd_server_request_refuse(
            call, 404, "it has no experiment: it was stopped or restarted, or none began");
    else if (!qd_run_ref_matches(call->run_ref, experiment))
        qd_server_request_refuse(call, 409, "it is busy with another run");
    else if (ready && !atomic_load(&experiment->ready))
        qd_server_request_not_yet(call);
    else
        return experiment;
    qd_service_give_back(call->service, experiment);
    return NULL;
}

static void send_head(const qd_server_request *call, int status, const char *type,
                      const char *framing)
{
    mg_printf(call->connection,
              "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nX-Content-Type-Options: nosniff\r\n"
              "Cache-Control: no-store\r\n%s%s\r\n\r\n",
              status, mg_get_response_code_text(call->connection, status), type,
              call->keeps_alive ? "" : "Connection: close\r\n", framing);
}

void qd_server_request_send(qd_server_request *call)
{
    if (call->body.failed)
        qd_server_request_refuse(call, 500, "out of memory");
    /* Else CivetWeb would read a refused body to its end, however long. */
    call->keeps_alive &= call->status < 400;
    if (!call->keeps_alive)
        mg_disable_connection_keep_alive(call->connection);
    if (call->streamed)
        return;
    const qd_bytes *body = call->encoded ? qd_encoded_snapshot_bytes(call->encoded) : &call->body;
    char length[48];
    snprintf(length, sizeof length, "Content-Length: %zu", body->size);
    send_head(call, call->status, call->content_type, length);
    if (body->size)
        mg_write(call->connection, body->data, body->size);
}

bool qd_server_request_stream(qd_server_request *call)
{
    if (call->body.failed || call->body.size > INT32_MAX)
        return false;
    if (!call->streamed)
        send_head(call, 200, JSON_TYPE, "Transfer-Encoding: chunked");
    call->streamed = true;
    bool sent =
        mg_send_chunk(call->connection, qd_bytes_text(&call->body), (unsigned)call->body.size) > 0;
    qd_bytes_release(&call->body);
    return sent;
}

int qd_view_own_cell(qd_server_request *call, const qd_experiment *experiment, int cell)
{
    int index = qd_experiment_index_of(experiment, cell);
    if (index < 0)
        qd_server_request_refuse(call, 400,
                                 "it hosts no such cell; /status lists those that it does");
    return index;
}

cJSON *qd_view_weights(const qd_experiment *experiment, int cell, const double *weights)
{
    qd_grid grid = experiment->context.grid;
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    cJSON *json = cJSON_CreateObject();
    for (int i = 0; i < near.count; i++)
        qd_json_add_exact(json, qd_grid_label(grid, "cell", near.cells[i]).text, weights[i]);
    return json;
}
