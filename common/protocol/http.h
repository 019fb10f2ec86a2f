/* Many HTTP requests at once, from one thread. No proxy is used and no redirect followed. */
#pragma once

#include "common/base/bytes.h"
#include "common/protocol/protocol.h"

typedef struct qd_http qd_http;

typedef struct {
    int tag;            /* comes back in the reply */
    const char *method; /* NULL is GET */
    const char *address, *path;
    const qd_token *token; /* optional */
    const void *body;      /* not copied: it must last until the reply */
    size_t body_size;
    size_t reply_limit; /* in bytes; 0 is QD_MAX_JSON_BYTES */
    /* The longest wait for a connection, and between bytes. A slow transfer may take longer. */
    int silence_ms;
} qd_request;

typedef struct {
    int tag;
    int status;    /* 0 if no whole reply came */
    bool refused;  /* the host is there, but nothing listens on the port */
    bool garbled;  /* something answered, but not in HTTP or at too great a length */
    int silent_ms; /* if no whole reply came: for how long nothing had moved */
    qd_bytes body;
    char problem[1024]; /* unless the status is 2xx: the server's "error", or what went wrong */
} qd_reply;

/* Call once, before any thread starts. */
bool qd_http_setup(qd_error *err);

qd_http *qd_http_new(qd_error *err);
/* Abandons the open requests. Accepts NULL. */
void qd_http_free(qd_http *http);

bool qd_http_send(qd_http *http, const qd_request *request, qd_error *err);
/* Abandons the open requests with this tag; they get no reply. */
void qd_http_cancel(qd_http *http, int tag);
int qd_http_open_count(const qd_http *http);

/* Gives one reply, whose body the caller releases; false if none came within about wait_ms. Time in
 * which this process was stalled or busy elsewhere does not count as a server's silence. */
bool qd_http_next(qd_http *http, int wait_ms, qd_reply *reply);
