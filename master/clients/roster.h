/* The clients of a run, and the size of the grid that they will host. */
#pragma once

#include "common/config/config.h"
#include "common/wire/protocol.h"

typedef struct {
    bool local;             /* start local clients, whatever the config names */
    const char *device;     /* for local clients: auto, cpu, cuda or cuda:N */
    int threads;            /* for local clients; 0 leaves it to them */
    const char *token_file; /* optional */
} qd_roster_options;

typedef struct {
    qd_address address;
    char id[65];
    char device[160];
    bool wants_token; /* it proved that it holds ours; no other client is sent it */
} qd_member;

typedef struct qd_local_clients qd_local_clients;

typedef struct {
    qd_member *members; /* free, distinct, in a repeatable order, and no more than the cells */
    int count;
    int grid_size; /* grid.size, resolved */
    qd_token token;
    qd_local_clients *local; /* NULL unless the master started the clients */
} qd_roster;

/* Rejects, as bad input, what no set of clients could make work. Touches no network. */
bool qd_roster_check(const qd_config *config, const qd_roster_options *options, qd_error *err);

/* Finds the clients or starts local ones, and logs the grid's size and where that came from.
 * Local clients log to a file each in `log_folder`. Heeds qd_interrupted. Release the roster
 * whether or not this succeeds. */
bool qd_roster_gather(qd_roster *roster, const qd_config *config, const qd_roster_options *options,
                      const char *log_folder, qd_error *err);

/* Whether the member is a local client that has ended. If so, `how` gets its exit status or
 * signal, the end of its log and the log's path. Never waits. */
bool qd_roster_member_ended(qd_roster *roster, int member, char *how, size_t how_size);

/* Ends the local clients, and waits for them. */
void qd_roster_release(qd_roster *roster);
