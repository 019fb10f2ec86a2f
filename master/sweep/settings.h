/* The settings that a sweep tries: each config file, with each combination of the grid, with each
 * random draw. */
#pragma once

#include "common/config/config.h"

/* A list of objects, each with the same keys and their values as YAML. More than `most` are bad
 * input. */
cJSON *qd_sweep_settings_list(const qd_sweep_settings *sweep, int most, qd_error *err);

/* Adds the keys of a kept mapping such as sweep.final, or replaces their values. */
bool qd_sweep_setting_change(cJSON *setting, const char *yaml, qd_error *err);
