#include "master/rundir/own_paths.h"

#include "master/rundir/backup_owner.h"
#include "master/rundir/milestones.h"
#include "master/rundir/own_files.h"

#include <fnmatch.h>
#include <string.h>

static bool is_in(const char *path, const char *folders, qd_file_set set)
{
    const char *slash = strrchr(path, '/');
    return slash && fnmatch(folders, path, FNM_EXTMATCH | FNM_PATHNAME) == 0 &&
           qd_is_own_file(set, slash + 1);
}

bool qd_is_own_mixture_path(const char *path)
{
    return is_in(path, "@(ensemble|best|before-regions|previous|cell-+([0-9])-+([0-9]))/*",
                 QD_MIXTURE_FILES) ||
           is_in(path, QD_MILESTONE_NAMES "/*", QD_MIXTURE_FILES);
}

bool qd_is_own_log(const char *path)
{
    return fnmatch("?(*/)logs/@(@(master|launcher).log|@(client|trial)-+([0-9]).log|"
                   "@(trial|submit).@(log|yml|json|sh|sub)|status.json|metrics."
                   "journal|" QD_BACKUP_RECORD ")",
                   path, FNM_EXTMATCH) == 0;
}

bool qd_is_own_path(const char *path)
{
    return qd_is_own_file(QD_RUN_FILES, path) || qd_is_own_mixture_path(path) ||
           is_in(path, "checkpoint/*", QD_RUN_ID_FILES) ||
           is_in(path, "checkpoint/iteration-+([0-9])/*", QD_CHECKPOINT_FILES) ||
           is_in(path, "tensorboard/*", QD_EVENT_FILES) ||
           (strncmp(path, "logs/", strlen("logs/")) == 0 && qd_is_own_log(path));
}
