/* Telling the user which clients cannot be used, and what would fix each. No I/O. */
#pragma once

#include "master/clients/probe_results.h"

/* Appends a line for each result that is not free. A host's neighbouring ports with the same
 * trouble share a line. */
void qd_advise_on_clients(const qd_probe_results *results, bool with_aliases, qd_bytes *lines);

/* Appends a line for each reason why the first `count` free clients may fail to reach each other.
 */
void qd_advise_on_members(const qd_probe_results *results, int count, qd_bytes *lines);

typedef struct {
    char text[256];
} qd_tally;

/* As in "1 free, 2 unreachable, 1 busy". */
qd_tally qd_tally_of(const qd_probe_results *results);
