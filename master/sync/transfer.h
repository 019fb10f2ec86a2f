/* Copying one path to or from one host. It adds what the target lacks, and replaces only
 * Quadrille's own files, in a run that the source goes on from. A run's edited file is kept aside,
 * and a run that keeps real samples out gets none. */
#pragma once

#include "master/sync/rsync.h"

typedef struct {
    bool overwrite; /* a user's file is replaced too, if the source's is newer */
    bool dry_run;
} qd_transfer_options;

/* `name` is a path from the route's folders, or ".". What may not be copied gets a warning, and
 * fails the transfer once the rest is done. */
bool qd_transfer(const qd_route *route, const char *name, qd_transfer_options options,
                 qd_error *err);
