/* A sweep's two CSV files, which are told from a user's files of those names by their headers. */
#pragma once

#include "common/base/file.h"

#include <cjson/cJSON.h>

#define QD_RANKING_TABLE "sweep.csv"
#define QD_TRIALS_TABLE "trials.csv"

/* By the last part of the path alone. */
bool qd_is_sweep_table_name(const char *path);
bool qd_is_sweep_table(const char *path);

/* Bad input if a user's file is in the place of either table. */
bool qd_sweep_tables_check(const char *folder, qd_error *err);
/* Checks that too. Deletes the table. */
bool qd_sweep_table_save(const char *folder, const char *name, cJSON *table, qd_error *err);
