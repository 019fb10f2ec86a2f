/* Choosing and making the run folder. */
#pragma once

#include "common/config/config.h"

/* Bad input unless the folder is absent, empty, or holds only the logs of a run that never began.
 */
bool qd_run_folder_check(const char *path, qd_error *err);

/* Makes `chosen`, or if that is NULL a new folder named for the time, with logs/ inside. */
bool qd_run_folder_make(qd_path *folder, const char *chosen, const qd_config *config,
                        qd_error *err);

bool qd_run_folder_save_config(const char *folder, const qd_config *config, qd_error *err);
