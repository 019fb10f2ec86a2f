/* Asking addresses who they are. */
#pragma once

#include "master/clients/probe_results.h"

/* For an address at which a client is expected, and for one of the many in a subnet. */
enum { QD_PROBE_TIMEOUT_MS = 5000, QD_SCAN_TIMEOUT_MS = 1000 };

/* Sends GET /hello to each result that is still unreachable, and records what answers. Heeds
 * qd_interrupted. */
bool qd_probe(qd_probe_results *results, const qd_probe_options *probe_options, int timeout_ms,
              qd_error *err);
