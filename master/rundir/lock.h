/* One master to a run folder, and how others see it and ask it to stop. It all goes through files
 * in logs/, so it works from any machine that shares the folder. */
#pragma once

#include "common/base/file.h"

typedef struct qd_run_lock qd_run_lock;

/* Bad input if another master holds the folder. While it is held, a request to stop acts as
 * Ctrl-C. However the process ends, the folder is free again. */
qd_run_lock *qd_run_lock_take(const char *folder, qd_error *err);
/* Accepts NULL. */
void qd_run_lock_free(qd_run_lock *lock);

/* Whether a living master, this process included, holds the folder. */
bool qd_run_folder_is_held(const char *folder);
bool qd_run_folder_ask_to_stop(const char *folder, qd_error *err);
