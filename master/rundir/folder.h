/* Choosing and making the run folder. */
#pragma once

#include "common/config/config.h"

#define QD_REGIONS_FILE "checkpoint/regions.safetensors"

/* Whether a run has begun in the folder, so that it can be resumed. */
bool qd_run_folder_holds_run(const char *path);
/* Whether it has a scores.json, which is all that reading a run takes. */
bool qd_run_folder_has_scores(const char *path);
/* The real path of the config of the run or ensemble which `subject` is or lies in, if any. */
bool qd_run_config_find(const char *subject, qd_path *config);
/* Bad input unless the folder is absent, empty, or holds only the logs of a run that never began;
 * or, with `overwrite`, holds a run. */
bool qd_run_folder_check(const char *path, bool overwrite, qd_error *err);

/* Each removes only files that Quadrille writes, by their exact names: what a killed master left
 * half written; the last iteration's mixtures; and the whole run but its logs. */
bool qd_run_folder_clear_drafts(const char *path, qd_error *err);
bool qd_run_folder_clear_mixtures(const char *path, const qd_config *config, qd_error *err);
bool qd_run_folder_clear(const char *path, qd_error *err);

/* Makes `chosen`, or if that is NULL a new folder named for the time, with logs/ inside. */
bool qd_run_folder_make(qd_path *folder, const char *chosen, const qd_config *config,
                        qd_error *err);

bool qd_run_folder_save_config(const char *folder, const qd_config *config, qd_error *err);
