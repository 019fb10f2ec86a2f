/* Which folder under general.backup_dir is a run folder's backup. Each names its owner in
 * logs/backup.json, so that two copies of a run never share one. */
#pragma once

#include "common/base/file.h"
#include "master/rundir/run_id.h"

#define QD_BACKUP_RECORD "backup.json"

/* The backup that `run_folder` owns; or one that it inherits, having been moved or copied back; or
 * else a new one, named as the run folder is if that name is free. Never one that holds iterations
 * which the run folder lacks. Both paths are resolved. Writes nothing. */
bool qd_backup_find(qd_path *copy, const char *parent, const char *run_folder,
                    const qd_run_id *identity, qd_error *err);
/* Records the owner. */
bool qd_backup_claim(const char *copy, const char *run_folder, const qd_run_id *identity,
                     qd_error *err);
