/* One HTTP request and its answer, as the route handlers see them. */
#pragma once

#include "client/http/snapshot_cache.h"
#include "client/service.h"

struct mg_connection;

typedef struct {
    struct mg_connection *connection;
    qd_service *service;
    char captures[2][72]; /* the path's parts where the route has a star */
    qd_run_ref run_ref;
    bool from_master;
    bool keeps_alive; /* the connection stays open for another request, unless this is refused */

    /* The answer, which is sent once the handler has returned. */
    int status;
    const char *content_type;
    qd_bytes body;
    qd_encoded_snapshot *encoded; /* if set, it is sent in place of the body */
    bool streamed;                /* the handler has sent it itself */
} qd_server_request;

/* Deletes the JSON. */
void qd_server_request_json(qd_server_request *call, int status, cJSON *json);
/* Answers {"error": ...}. */
QD_PRINTF(3)
void qd_server_request_refuse(qd_server_request *call, int status, const char *format, ...);
/* 400 for bad input, else 500. */
void qd_server_request_fail(qd_server_request *call, const qd_error *err);
/* 202: ask again later. */
void qd_server_request_not_yet(qd_server_request *call);

/* False if the query lacks the name, or its value does not fit. */
bool qd_server_request_query(const qd_server_request *call, const char *name, char *value,
                             size_t size);
/* Keeps *value if the query lacks the name. Refuses the call if it is no number from 0 up. */
bool qd_server_request_query_number(qd_server_request *call, const char *name, int *value);

/* The body's declared size, or -1 with the call refused. */
int64_t qd_server_request_body_size(qd_server_request *call, int64_t limit);
/* The whole body, which the caller releases; else refuses the call. */
bool qd_server_request_read_body(qd_server_request *call, int64_t limit, qd_bytes *body);

/* Borrows the run reference's experiment, or answers that it is absent, another, or (with `ready`)
 * still without networks. */
qd_experiment *qd_server_request_borrow(qd_server_request *call, bool ready);

void qd_server_request_send(qd_server_request *call);
/* For an answer too large to hold: sends the body so far as part of a JSON answer with status 200,
 * and empties it. An empty body ends the answer. */
bool qd_server_request_stream(qd_server_request *call);

/* The index of an own cell, or -1 with the call refused. */
int qd_view_own_cell(qd_server_request *call, const qd_experiment *experiment, int cell);

/* {"cell-R-C": weight, ...} over the cell's neighbourhood. */
cJSON *qd_view_weights(const qd_experiment *experiment, int cell, const double *weights);
