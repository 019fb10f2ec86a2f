/* The clients of a run, and the size of the grid that they will host. */
#pragma once

#include "common/config/config.h"
#include "common/protocol/protocol.h"

typedef struct {
    bool local;             /* start local clients, whatever the config names */
    const char *device;     /* for clients that the master starts: auto, cpu, cuda or cuda:N */
    int threads;            /* likewise; 0 leaves it to them */
    const char *token_file; /* optional */
    const char *run;        /* optional: a client that still works for this run counts as free */
} qd_client_pool_options;

typedef struct {
    qd_address address;
    char id[65];     /* empty for a local client that was restarted */
    int local_index; /* which of the local clients it is or was; else -1 */
    char device[160];
    bool wants_token; /* it proved that it holds ours; no other client is sent it */
    bool lost;
    int64_t lost_ms;
} qd_client_info;

typedef struct qd_sources qd_sources;

typedef struct {
    /* Distinct, and in a repeatable order. At first they are free and no more than the cells. A
     * refresh appends, and may move them. */
    qd_client_info *members;
    int count;
    int grid_size;          /* grid.size, resolved */
    bool sized_for_regions; /* and by nothing that the user gave */
    qd_token token;
    bool local; /* the clients are the master's child processes */
    qd_sources *sources;
} qd_client_pool;

/* Rejects, as bad input, what no set of clients could make work. Touches no network. */
bool qd_client_pool_check(const qd_config *config, const qd_client_pool_options *options,
                          qd_error *err);

/* Prints the scripts that the launcher would run for a run in `folder`, which may be NULL. */
bool qd_client_pool_dry_run(const qd_config *config, const qd_client_pool_options *options,
                            const char *folder, FILE *out, qd_error *err);

/* Finds the clients or starts them, and logs the grid's size and where that came from.
 * Those that it starts log to a file each in `log_folder`. Heeds qd_interrupted. Release the pool
 * whether or not this succeeds. */
bool qd_client_pool_gather(qd_client_pool *pool, const qd_config *config,
                           const qd_client_pool_options *options, const char *log_folder,
                           qd_error *err);

/* Whether the member is a local client that has ended, and is not lost yet. If so, `how` gets its
 * exit status or signal, the end of its log and the log's path. Never waits. */
bool qd_client_pool_member_ended(qd_client_pool *pool, int member, char *how, size_t how_size);

/* Marks the member as lost, so that it or a replacement is looked for. A local client is killed
 * and started anew, a few times, and comes back as a new member. */
void qd_client_pool_lose(qd_client_pool *pool, int member);
/* The member has hosted cells up to a checkpoint, so its earlier restarts no longer count. */
void qd_client_pool_credit(qd_client_pool *pool, int member);
/* Takes in what was found since the last call: a lost member that is free again stops being lost,
 * and a new client is appended. Looks only while the run has fewer clients than it was meant to.
 * Never waits; call it often. */
void qd_client_pool_refresh(qd_client_pool *pool);
/* False if no client can come or return any more. */
bool qd_client_pool_may_grow(const qd_client_pool *pool);

/* Ends the clients that the master started, and waits for them. The members stay. */
void qd_client_pool_dismiss(qd_client_pool *pool);
/* Dismisses too. */
void qd_client_pool_release(qd_client_pool *pool);
