/* The loop that does what the coordinator decides, with all clients at once. */
#pragma once

#include "master/launchers/pool.h"
#include "master/run/collector.h"
#include "master/run/warm_start.h"

/* What a run is made of. */
typedef struct {
    qd_config *config;
    qd_inputs inputs;
    qd_heirlooms heirlooms;
    qd_identity identity;
    qd_roster roster;
    qd_harvest harvest;
} qd_campaign;

/* Trains from the harvest's checkpoint until that is of the last iteration. Freezes an `auto` batch
 * size in the config. However this ends, each client that answers has been told to stop. */
bool qd_drive(qd_campaign *campaign, qd_error *err);
