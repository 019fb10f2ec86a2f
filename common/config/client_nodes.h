/* The structured values among the keys for clients, launchers and sweeps. */
#pragma once

#include "common/config/settings.h"

extern const qd_codec qd_nodes_codec;
extern const qd_codec qd_memory_codec, qd_time_codec, qd_directives_codec, qd_setup_codec,
    qd_hosts_codec, qd_presets_codec;
extern const qd_codec qd_seeds_codec, qd_sweep_grid_codec, qd_sweep_random_codec,
    qd_sweep_final_codec, qd_sweep_timeout_codec;
