/* Clients that a launcher starts for one run. They never outlive the master. */
#pragma once

#include "master/clients/probe_results.h"
#include "master/launchers/client_script.h"

typedef struct qd_fleet qd_fleet;

/* Rejects, as bad input, settings that their launcher cannot work with. */
bool qd_launcher_check(const qd_launcher_settings *settings, qd_error *err);

/* Touches nothing. The recipe's program is filled in; its other pointers must last. */
qd_fleet *qd_fleet_new(const qd_client_recipe *recipe, const char *log_folder, qd_error *err);
/* Appends the scripts that it would run. */
bool qd_fleet_describe(const qd_fleet *fleet, qd_bytes *out, qd_error *err);

/* Starts the clients, and waits until each has an address or has ended, or for wait_seconds. Fails
 * if none comes. Heeds qd_interrupted. */
bool qd_fleet_start(qd_fleet *fleet, const qd_token *token, qd_error *err);

/* Call about once a second, from one thread at a time: it tells the clients that the master lives,
 * learns of new addresses, and logs the jobs that die. */
bool qd_fleet_tend(qd_fleet *fleet, qd_error *err);
/* Adds the addresses of the running clients. From the same thread. */
bool qd_fleet_list(const qd_fleet *fleet, qd_survey *survey, qd_error *err);
/* Whether any job has not ended. From any thread. */
bool qd_fleet_has_jobs(const qd_fleet *fleet);

/* Ends the clients, and waits. Accepts NULL. */
void qd_fleet_free(qd_fleet *fleet);
