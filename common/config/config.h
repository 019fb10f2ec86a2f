/* A run's settings. One table (settings.c) drives parsing, defaults, checks and the reference. */
#pragma once

#include "common/base/bytes.h"
#include "common/config/sections/data.h"
#include "common/config/sections/general.h"
#include "common/config/sections/launch.h"
#include "common/config/sections/network.h"
#include "common/config/sections/report.h"
#include "common/config/sections/score.h"
#include "common/config/sections/trainer.h"

#include <cjson/cJSON.h>
#include <stdint.h>

/* Fields carry their keys' names; docs/config.md gives the meanings. An `auto` number is 0,
 * unless its row says otherwise. */
typedef struct {
    qd_grid_settings grid;
    qd_trainer_settings trainer;
    qd_score_settings score;
    qd_dataloader_settings dataloader;
    qd_network_settings network;
    qd_master_settings master;
    qd_report_settings report;
    qd_general_settings general;
    qd_distribution_settings distribution;
    qd_launcher_settings launcher;
    qd_sweep_settings sweep;
    /* A bit for each of qd_recipe_defaults that was not given. Such a key has its own default for
     * now, and is written without a value. */
    unsigned unsettled;
} qd_config;

/* The trainer `quadrille` has defaults of its own for a one-hot table, and for the network
 * `residual`. */
typedef enum { QD_TABLE_RECIPE, QD_PICTURE_RECIPE, QD_PLAIN_RECIPE } qd_recipe;

/* Once the data is known: gives the unsettled keys their defaults for good. */
bool qd_config_settle_defaults(qd_config *config, qd_recipe recipe, qd_error *err);

/* Reads `path` (NULL: defaults alone), then applies each "KEY=VALUE" of `overrides`. Mistakes are
 * bad input, named by file, line and key. Logs a line for each switched-on key that has no effect
 * here. Release the config whether or not this succeeds. */
bool qd_config_load(qd_config *config, const char *path, const char *const *overrides,
                    int override_count, qd_error *err);
void qd_config_release(qd_config *config);

/* Every setting that has an effect, as YAML that loads back to the same config. Text that is not
 * UTF-8, which loading never yields, marks `out` as failed. */
void qd_config_write_yaml(const qd_config *config, qd_bytes *out);

/* The settings that clients need, as one flat object of dotted key: text. No path or address is
 * among them. Reading applies the same checks as loading, and opens no file; keys that are left
 * out get their defaults. */
cJSON *qd_config_to_json(const qd_config *config);
bool qd_config_from_json(qd_config *config, const cJSON *json, qd_error *err);

/* The text of docs/config.md. */
void qd_config_write_reference(qd_bytes *out);

const char *qd_trainer_name_text(qd_trainer_name name);
