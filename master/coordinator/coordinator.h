/* The decisions of a run, as a state machine: an event goes in, and requests to make come out.
 * It touches no socket, file or clock. A client has at most one request open. */
#pragma once

#include "kernels/error.h"

#include <stdint.h>

typedef enum {
    QD_ASK_FOR_BLOB, /* item: the blob */
    QD_SEND_BLOB,    /* item: the blob */
    QD_START,
    QD_POLL,
    QD_COLLECT, /* item: which of the client's results */
    QD_STOP,    /* replaces the open request, if there is one */
} qd_command;

typedef struct {
    int client;
    qd_command command;
    int item;
} qd_action;

typedef enum {
    QD_TICK,
    QD_ANSWERED,      /* the open request succeeded */
    QD_UNANSWERED,    /* it got no reply, for a reason that may pass */
    QD_CLIENT_FAILED, /* it was refused, or the client reports a failure */
    QD_CLIENT_GONE,   /* the process has ended; at any time */
    QD_ABORT,         /* the master has to stop, with `code`; at any time */
} qd_event_kind;

typedef struct {
    qd_event_kind kind;
    int64_t now_ms;
    int client;
    bool yes; /* the client has the blob; or it has finished, and all its records have come */
    qd_code code;
    const char *reason;
} qd_event;

typedef struct {
    /* The caller fills in these three. */
    const char *name;
    int host;    /* the first client on the same host, whose cache it may share */
    int results; /* at least 1 */

    enum { QD_SHIPPING, QD_SHIPPED, QD_WORKING, QD_COLLECTED, QD_STOPPING, QD_RELEASED } stage;
    qd_action next; /* or the open request */
    bool asked, lost;
    bool maybe_busy; /* it was started, and has not confirmed the stop */
    int64_t due_ms;
    int64_t waiting_since_ms; /* for any answer; -1 if the last request got one */
} qd_follower;

typedef struct {
    /* The caller fills in these, and zeroes the rest. */
    qd_follower *clients;
    int count, blobs;
    int64_t silence_limit_ms, heartbeat_ms;
    qd_action *actions; /* room for `count` */

    bool begun;
    int action_count; /* of the last step */
    qd_error outcome; /* the first failure; QD_OK without one */
} qd_coordinator;

void qd_coordinator_step(qd_coordinator *coordinator, qd_event event);
/* Whether every client has been released or given up on. */
bool qd_coordinator_done(const qd_coordinator *coordinator);
