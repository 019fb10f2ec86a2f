/* A whole run: prepare, find the clients, train, and write the results. */
#pragma once

#include "master/clients/roster.h"

/* `folder` may be NULL. Resolves the config's `auto` values. Results go to standard output. */
bool qd_run(qd_config *config, const qd_roster_options *options, const char *folder, qd_error *err);
