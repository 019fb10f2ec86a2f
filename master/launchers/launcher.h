/* Clients that a launcher starts for one run. They never outlive the master. */
#pragma once

#include "master/clients/probe_results.h"
#include "master/launchers/client_script.h"

typedef struct qd_launcher qd_launcher;

/* Rejects, as bad input, settings that their launcher cannot work with. */
bool qd_launcher_check(const qd_launcher_settings *settings, qd_error *err);

/* Touches nothing. The recipe's program is filled in; its other pointers must last. */
qd_launcher *qd_launcher_new(const qd_client_recipe *recipe, const char *log_folder, qd_error *err);
/* Appends the scripts that it would run. */
bool qd_launcher_describe(const qd_launcher *launcher, qd_bytes *out, qd_error *err);

/* Starts the clients, and waits until each has an address or has ended, or for wait_seconds. Fails
 * if none comes. Heeds qd_interrupted. */
bool qd_launcher_start(qd_launcher *launcher, const qd_token *token, qd_error *err);

/* Call about once a second, from one thread at a time: it tells the clients that the master lives,
 * learns of new addresses, and logs the jobs that die. */
bool qd_launcher_tend(qd_launcher *launcher, qd_error *err);
/* Adds the addresses of the running clients. From the same thread. */
bool qd_launcher_list(const qd_launcher *launcher, qd_probe_results *results, qd_error *err);
/* Whether any job has not ended. From any thread. */
bool qd_launcher_has_jobs(const qd_launcher *launcher);

/* Ends the clients, and waits. Accepts NULL. */
void qd_launcher_free(qd_launcher *launcher);
