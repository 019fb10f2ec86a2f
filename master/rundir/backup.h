/* Keeps a copy of the run folder under general.backup_dir, on a thread of its own. */
#pragma once

#include "master/rundir/run_id.h"

typedef struct qd_backup qd_backup;

/* The copy is named as the run folder is, with a suffix if another folder's has that name. A place
 * that cannot be written is bad input. */
qd_backup *qd_backup_new(const char *backup_dir, const char *run_folder, const qd_run_id *identity,
                         qd_error *err);

/* These accept NULL. `saved` is the iteration of the run's last checkpoint. */
/* Starts to bring the copy up to date, unless it is at that already. A failure is a warning. */
void qd_backup_start(qd_backup *backup, int saved);
/* While it is, no checkpoint may be removed. */
bool qd_backup_is_busy(qd_backup *backup);
/* Brings the copy up to date, and waits for that. */
bool qd_backup_finish(qd_backup *backup, int saved, qd_error *err);
void qd_backup_free(qd_backup *backup);
