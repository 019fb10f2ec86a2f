/* The loop that makes the coordinator's requests, to all clients at once. */
#pragma once

#include "master/clients/roster.h"
#include "master/results/harvest.h"

#include "common/wire/order.h"

/* Runs the experiment, and passes its records and results to the harvest. However this ends, each
 * client has been told to stop; one that did not confirm it is named in a warning. */
bool qd_drive(const qd_config *config, qd_roster *roster, const qd_digest blobs[QD_BLOB_COUNT],
              qd_harvest *harvest, qd_error *err);
