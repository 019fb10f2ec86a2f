/* Finding clients behind a DNS name or in a subnet. */
#pragma once

#include "common/config/config.h"
#include "master/clients/probe_results.h"

/* Searches where the config's discovery keys say, or else in the subnets of this machine's own
 * interfaces. `found` gets, by address, whatever answered and each of the name's addresses that
 * did not, with aliases merged. Release it whether or not this succeeds. Heeds qd_interrupted. */
bool qd_discover(qd_probe_results *found, const qd_discovery_settings *where,
                 const qd_probe_options *probe_options, qd_error *err);
/* The same, as one silent round. */
bool qd_discover_again(qd_probe_results *found, const qd_discovery_settings *where,
                       const qd_probe_options *probe_options, qd_error *err);
