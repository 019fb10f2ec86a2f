#include "master/rundir/own_files.h"

#include "common/base/file.h"
#include "common/grid/grid.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

qd_file_set qd_mixture_files_of(const qd_config *config)
{
    qd_grid grid = qd_grid_of(config);
    return (qd_file_set){QD_MIXTURE_FILES.pattern, grid.rows, grid.columns,
                         config->general.image_format == QD_IMAGE_JPG ? "jpg" : "png"};
}

static bool is_in_set(qd_file_set set, const char *name)
{
    if (fnmatch(set.pattern, name, FNM_EXTMATCH) != 0)
        return false;
    if (set.pictures && fnmatch("mixture-*", name, 0) == 0)
        return strcmp(strchr(name, '.') + 1, set.pictures) == 0;
    if (!set.rows || fnmatch("*" QD_OF_A_CELL, name, FNM_EXTMATCH) != 0)
        return true;
    char *after_row = NULL;
    return strtol(strchr(name, '-') + 1, &after_row, 10) < set.rows &&
           strtol(after_row + 1, NULL, 10) < set.columns;
}

static bool is_own_draft(qd_file_set set, const char *name)
{
    char target[NAME_MAX + 1];
    int length = qd_atomic_file_target_length(name);
    snprintf(target, sizeof target, "%.*s", length, name);
    return length && is_in_set(set, target);
}

bool qd_is_own_file(qd_file_set set, const char *name)
{
    return is_in_set(set, name) || is_own_draft(set, name);
}

bool qd_holds_own_files(const char *folder, qd_file_set set)
{
    qd_listing names = {0};
    qd_error unreadable; /* which whoever opens its files will report */
    bool holds = qd_is_folder(folder) && !qd_listing_init(&names, folder, &unreadable);
    for (int i = 0; i < names.count; i++)
        holds |= qd_is_own_file(set, names.entries[i]->d_name);
    qd_listing_release(&names);
    return holds;
}

static bool remove_matching(const char *folder, qd_file_set set,
                            bool (*matches)(qd_file_set, const char *), qd_error *err)
{
    qd_listing names = {0};
    qd_path path;
    bool ok = !qd_is_folder(folder) || qd_listing_init(&names, folder, err);
    for (int i = 0; ok && i < names.count; i++)
        ok = !matches(set, names.entries[i]->d_name) ||
             (qd_path_format(&path, err, "%s/%s", folder, names.entries[i]->d_name) &&
              qd_file_remove(path.text, err));
    qd_listing_release(&names);
    return ok;
}

bool qd_own_files_remove(const char *folder, qd_file_set set, qd_error *err)
{
    struct stat info;
    if (lstat(folder, &info) == 0 && S_ISLNK(info.st_mode))
        return qd_file_remove(folder, err);
    if (!remove_matching(folder, set, qd_is_own_file, err))
        return false;
    rmdir(folder);
    return true;
}

bool qd_own_drafts_remove(const char *folder, qd_file_set set, qd_error *err)
{
    return remove_matching(folder, set, is_own_draft, err);
}

static bool move(const char *from, const char *to, qd_error *err)
{
    return rename(from, to) == 0 || qd_fail(err, "cannot write %s: %s", to, strerror(errno));
}

/* Removes the set from `from`, and moves what is left there to `to`. */
static bool empty_into(const char *from, const char *to, qd_file_set set, qd_error *err)
{
    qd_listing names = {0};
    qd_path old, new;
    bool ok = qd_own_files_remove(from, set, err) && qd_listing_init(&names, from, err) &&
              (!names.count || qd_folder_make(to, err));
    for (int i = 0; ok && i < names.count; i++)
        ok = qd_path_format(&old, err, "%s/%s", from, names.entries[i]->d_name) &&
             qd_path_format(&new, err, "%s/%s", to, names.entries[i]->d_name) &&
             (access(new.text, F_OK) == 0 || move(old.text, new.text, err));
    qd_listing_release(&names);
    rmdir(from);
    return ok;
}

bool qd_folder_replace(const char *folder, const char *draft, qd_file_set set, qd_error *err)
{
    if (qd_is_folder(folder) && renameat2(AT_FDCWD, draft, AT_FDCWD, folder, RENAME_EXCHANGE) == 0)
        return empty_into(draft, folder, set, err);
    return empty_into(folder, draft, set, err) && move(draft, folder, err);
}

bool qd_folder_discard_draft(const char *folder, const char *draft, qd_file_set set, qd_error *err)
{
    return empty_into(draft, folder, set, err);
}
