/* The decisions of a run, as a state machine: an event goes in, and things to do come out. It
 * touches no socket, file or clock. A client has at most one request open.
 *
 * A run is a series of deployments. Each deals the cells to the clients at hand and goes on from
 * the last checkpoint, until it reaches its goal, loses a client, or closes early to take one in.
 */
#pragma once

#include "master/coordinator/schedule.h"

enum { QD_INTERRUPT_PATIENCE_MS = 20000 };

typedef enum {
    QD_ASK_FOR_BLOB, /* item: the blob */
    QD_SEND_BLOB,    /* item: the blob */
    QD_START,
    QD_RESTORE, /* item: which of the client's cells */
    QD_POLL,    /* it carries the schedule's grant */
    QD_COLLECT, /* item: which part of which of the client's cells; then, of the best mixture */
    QD_STOP,    /* replaces the open request, if there is one */
    QD_DROP,    /* no request: abandon the open one, and count the client as lost */
} qd_command;

typedef struct {
    int client;
    qd_command command;
    int item;
} qd_action;

/* What the caller does before any other event, and reports with QD_DEALT, QD_SEALED or QD_ABORT. */
typedef enum {
    QD_NOTHING_PENDING,
    QD_DEAL, /* give `cells` and `host` to the clients that are `chosen` */
    QD_SEAL, /* everything of the grant's `keep` has been collected */
} qd_pending_action;

typedef enum {
    QD_TICK,
    /* About the client's open request. */
    QD_ANSWERED,
    QD_NOT_YET,    /* it is alive, and wants to be asked again */
    QD_UNANSWERED, /* for a reason that may pass */
    QD_CLIENT_FAILED,
    QD_CLIENT_CUT_OFF, /* it cannot reach the client `other` */
    QD_DATA_DAMAGED,   /* its work since the last checkpoint is void */
    /* At any time. */
    QD_CLIENT_GONE, /* its process has ended, or has forgotten the run */
    QD_CLIENT_JOINED,
    QD_INTERRUPT, /* stop, with a checkpoint if one can be had soon */
    QD_ABORT,     /* stop now, with `code` */
    /* After a pending action. */
    QD_DEALT,
    QD_SEALED,
} qd_event_kind;

typedef struct {
    int saved, goal; /* as in qd_schedule */
    bool restores;   /* the clients are sent states to start from */
    bool measures;   /* they only choose a batch size, and then say that they keep the goal */
} qd_assignment;

typedef struct {
    qd_event_kind kind;
    int64_t now_ms;
    int client, other;
    bool has_blob;
    int begun, kept;  /* of a poll; `kept` once that iteration's records have come too */
    bool stood_still; /* of a poll: it is computing, and has got no further since the last */
    int check_ms;     /* of a poll: what checking its data for a checkpoint took */
    int silent_ms;    /* before it went unanswered */
    qd_assignment deal;
    qd_code code;
    const char *reason;
} qd_event;

typedef enum {
    QD_ABSENT,
    QD_SPARE,
    QD_SHIPPING,
    QD_SHIPPED,
    QD_STARTING,
    QD_RESTORING,
    QD_WORKING,
    QD_STOPPING,
} qd_client_state;

/* A client starts zeroed but for its name, and then joins; or as QD_SPARE. */
typedef struct {
    char name[sizeof(qd_address)];
    bool chosen;
    int cells;
    int host; /* the first chosen client on the same host, whose cache it may share */

    qd_client_state stands;
    qd_action request; /* the open one, or the last */
    bool asked, lacks_blob;
    bool maybe_busy;      /* it was started, and has not confirmed the stop */
    bool to_drop;         /* once it has stopped */
    int item;             /* the blobs, states or parts that are done */
    int asked_turn, turn; /* of the grant that it was last sent, and that it has confirmed */
    int begun, kept;
    int64_t due_ms;
    int64_t failing_since_ms; /* -1 while it answers */
    int64_t heard_ms;
    int check_ms;
    int64_t still_ms; /* for which it has answered, and made no progress */

    int accuses; /* the client that it cannot reach, or -1 */
    int64_t accused_ms;
    int64_t asked_ms;
    int suspicion; /* the partitions that it has been a party to */
    int strikes;   /* each loss doubles its wait for another chance */
    int64_t barred_until_ms;
} qd_client;

typedef struct {
    /* The caller fills in these, and zeroes the rest. It may add clients between steps. */
    qd_client *clients;
    int count;
    qd_action *actions; /* room for `count` */
    int cells, parts, blobs, iterations;
    int64_t silence_limit_ms, heartbeat_ms;
    bool heals;    /* else a lost client ends the run */
    bool may_grow; /* whether a client may still join */
    qd_schedule schedule;
    int most_collecting; /* clients at once, since each reply lies in memory until it is whole */
    bool restarts;       /* a client that may join is being started, which has a limit of its own */
    int best_owner, best_parts; /* the client that has a new best mixture, or -1; its parts */

    enum { QD_BETWEEN_DEPLOYMENTS, QD_IN_DEPLOYMENT, QD_OVER } phase;
    qd_assignment deal;
    bool closing, trained;
    int64_t deadline_ms;                 /* after an interrupt, or with no client left; else 0 */
    int64_t collecting_ms;               /* since when; else 0 */
    int most_chosen, setbacks, failures; /* the last two since the last checkpoint */
    int stalls;                          /* likewise; each doubles the patience for the next */
    int64_t longest_still_ms;            /* of any client that then went on training */
    qd_error outcome;                    /* QD_OK unless the run is to end early */

    /* Of the last step. */
    int action_count;
    qd_pending_action pending;
    bool lost_one; /* or lost its work */
    qd_error loss; /* which client, and why; it stays until the next loss */
} qd_coordinator;

void qd_coordinator_step(qd_coordinator *coordinator, qd_event event);
