/* Clients that the master starts on its own machine. They never outlive it. */
#pragma once

#include "common/base/file.h"
#include "common/gpu/first_use.h"
#include "master/clients/probe_results.h"

#define QD_CLIENT_PROGRAM_VARIABLE "QUADRILLE_CLIENT_PROGRAM"

typedef struct qd_local_clients qd_local_clients;

typedef struct {
    const char *program, *log_folder;
    const qd_token *token;
    qd_devices devices; /* a client on each */
    int threads;
    int start_limit_ms, stop_limit_ms;
    int most_restarts; /* of each client, until it is credited */
} qd_launch;

/* The client program that goes with the master program at `master`. */
bool qd_local_program_beside(qd_path *program, const char *master, qd_error *err);
/* That of the running program, unless the environment names another. */
bool qd_local_program(qd_path *program, qd_error *err);

/* Waits until all listen, and adds their addresses to `results` in order. On failure none is left
 * running. Heeds qd_interrupted. */
qd_local_clients *qd_local_start(const qd_launch *launch, qd_probe_results *results, qd_error *err);

/* If it has ended, `how` gets its exit status or signal, the end of its log and the log's path. */
bool qd_local_ended(const qd_local_clients *local, int index, char *how, size_t how_size);
/* Fails with "local client N PROBLEM" and the end of that client's log. */
bool qd_local_blame(const qd_local_clients *local, int index, const char *problem, qd_error *err);

/* Kills the client, and unless its restarts are used up, begins to start it anew. None of these
 * four waits. */
void qd_local_restart(qd_local_clients *local, int index);
/* Moves a restart on, so call it often. True once, when the new process listens at `address`. One
 * that fails to start gets a warning, and the next restart. */
bool qd_local_take_restarted(qd_local_clients *local, int index, qd_probe_result *address);
bool qd_local_is_restarting(const qd_local_clients *local);
/* Gives it all its restarts back. */
void qd_local_credit(qd_local_clients *local, int index);

/* Asks them to end, kills those that have not within the limit, and waits. Accepts NULL. */
void qd_local_free(qd_local_clients *local);
