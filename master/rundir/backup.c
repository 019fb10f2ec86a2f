#include "master/rundir/backup.h"

#include "common/base/file.h"
#include "common/base/interrupt.h"
#include "common/base/log.h"
#include "master/mixture/mixture.h"
#include "master/rundir/backup_owner.h"
#include "master/rundir/checkpoint.h"
#include "master/rundir/milestones.h"
#include "master/rundir/own_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct qd_backup {
    qd_path source, parent, copy;
    qd_run_id identity;
    pthread_t thread;
    bool started;
    int saved; /* the checkpoint that this pass is for */
    atomic_bool busy;
    void *linked; /* a tree of twins, during one pass */
};

/* The first copy of a file that has several names, so that its others become links again. */
typedef struct {
    ino_t inode;
    char path[];
} twin;

static int by_inode(const void *left, const void *right)
{
    const twin *a = left, *b = right;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static const char *first_copy(qd_backup *backup, ino_t inode, const char *path)
{
    twin *own = malloc(sizeof *own + strlen(path) + 1);
    if (!own)
        return NULL;
    own->inode = inode;
    memcpy(own->path, path, strlen(path) + 1);
    twin *const *found = tsearch(own, &backup->linked, by_inode);
    if (found && *found == own)
        return NULL; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
    free(own);
    return found ? (*found)->path : NULL;
}

static const char *within_copy(const qd_backup *backup, const char *path)
{
    return path + strlen(backup->copy.text) + 1;
}

static bool copy_file(qd_backup *backup, const char *from, const struct stat *info, const char *to,
                      qd_error *err)
{
    struct stat old;
    const char *first = info->st_nlink > 1 ? first_copy(backup, info->st_ino, to) : NULL;
    bool present = stat(to, &old) == 0;
    if (present && old.st_size == info->st_size &&
        memcmp(&old.st_mtim, &info->st_mtim, sizeof old.st_mtim) == 0)
        return true;
    /* A user's file that is newer in the copy was written there, and not by us. */
    if (present && old.st_mtime > info->st_mtime && !qd_is_own_path(within_copy(backup, to)))
        return true;
    if (first && (unlink(to) == 0 || errno == ENOENT) && link(first, to) == 0)
        return true;
    if (!qd_file_copy(from, to, err))
        return !qd_is_file(from); /* the run has removed it meanwhile */
    utimensat(AT_FDCWD, to, (struct timespec[]){info->st_atim, info->st_mtim}, 0);
    return qd_path_sync(to, err);
}

/* A mixture changes its members. Nothing else goes with its original, least of all the
 * checkpoints, which must outlast a run folder that is lost. */
static bool remove_former_members(const qd_backup *backup, const char *source, const char *copy,
                                  qd_error *err)
{
    qd_listing names;
    qd_path from, to;
    bool ok = qd_listing_init(&names, copy, err);
    for (int i = 0; ok && i < names.count; i++)
        ok = qd_path_format(&from, err, "%s/%s", source, names.entries[i]->d_name) &&
             qd_path_format(&to, err, "%s/%s", copy, names.entries[i]->d_name) &&
             (!qd_is_own_mixture_path(within_copy(backup, to.text)) || qd_is_file(from.text) ||
              qd_file_remove(to.text, err));
    qd_listing_release(&names);
    return ok;
}

typedef enum { FILES = 1, FOLDERS = 2 } scope;

static bool mirror(qd_backup *backup, const char *source, const char *copy, scope what,
                   qd_error *err)
{
    qd_listing names = {0};
    bool ok = qd_folder_make(copy, err) && qd_listing_init(&names, source, err);
    for (int i = 0; ok && i < names.count; i++) {
        const char *name = names.entries[i]->d_name;
        qd_path from, to;
        struct stat info;
        ok = (!qd_interrupted_again() || qd_interrupt_check(err)) &&
             qd_path_format(&from, err, "%s/%s", source, name) &&
             qd_path_format(&to, err, "%s/%s", copy, name);
        if (!ok || fnmatch("*.part", name, 0) == 0 || strcmp(name, "master.lock") == 0 ||
            strcmp(within_copy(backup, to.text), "logs/" QD_BACKUP_RECORD) == 0 ||
            lstat(from.text, &info) != 0)
            continue;
        if (S_ISDIR(info.st_mode) && what & FOLDERS)
            ok = mirror(backup, from.text, to.text, FILES | FOLDERS, err);
        else if (S_ISREG(info.st_mode) && what & FILES)
            ok = copy_file(backup, from.text, &info, to.text, err);
    }
    ok = ok && qd_path_sync(copy, err) &&
         (!qd_mixture_present(source) || remove_former_members(backup, source, copy, err));
    qd_listing_release(&names);
    return ok;
}

/* Before each pass, since the place may have been taken, or trained further, meanwhile. */
static bool find_place(qd_backup *backup, qd_error *err)
{
    qd_path former = backup->copy;
    if (!qd_backup_find(&backup->copy, backup->parent.text, backup->source.text, &backup->identity,
                        err))
        return false;
    if (strcmp(former.text, backup->copy.text) != 0)
        qd_info("backup: %s", backup->copy.text);
    return true;
}

/* metrics.csv must reach as far as the newest checkpoint, and scores.json must not say "finished"
 * before the networks are there. So the first goes ahead, and both come last. */
static bool update(qd_backup *backup, qd_error *err)
{
    qd_path from, to;
    struct stat info;
    if (strcmp(backup->source.text, backup->copy.text) == 0)
        return true;
    bool ok = find_place(backup, err) &&
              qd_backup_claim(backup->copy.text, backup->source.text, &backup->identity, err) &&
              qd_path_format(&from, err, "%s/metrics.csv", backup->source.text) &&
              qd_path_format(&to, err, "%s/metrics.csv", backup->copy.text) &&
              (stat(from.text, &info) != 0 || copy_file(backup, from.text, &info, to.text, err)) &&
              mirror(backup, backup->source.text, backup->copy.text, FOLDERS, err) &&
              qd_checkpoints_prune_if_sound(backup->copy.text, backup->saved, err) &&
              qd_milestones_prune_copy(backup->copy.text, backup->source.text, err) &&
              mirror(backup, backup->source.text, backup->copy.text, FILES, err);
    tdestroy(backup->linked, free);
    backup->linked = NULL;
    if (!ok)
        err->code = QD_FAILED;
    return ok || qd_wrap(err, "general.backup_dir");
}

static void *update_aside(void *context)
{
    qd_backup *backup = context;
    qd_error err;
    if (!update(backup, &err))
        qd_warn("%s; the next checkpoint tries again", err.message);
    atomic_store(&backup->busy, false);
    return NULL;
}

static bool resolve(qd_path *resolved, const char *path, qd_error *err)
{
    return realpath(path, resolved->text) ||
           qd_fail(err, "cannot use %s: %s", path, strerror(errno));
}

static bool open_place(qd_backup *backup, const char *backup_dir, const qd_run_id *identity,
                       qd_error *err)
{
    backup->identity = *identity;
    const char *source = backup->source.text, *parent = backup->parent.text;
    if (!qd_folder_make(backup_dir, err) || !resolve(&backup->parent, backup_dir, err))
        return false;
    if (strncmp(parent, source, strlen(source)) == 0 && strchr("/", parent[strlen(source)]))
        return qd_fail(err, "it lies within the run folder");
    if (strncmp(source, parent, strlen(parent)) == 0 &&
        strrchr(source, '/') == source + strlen(parent)) {
        backup->copy = backup->source;
        qd_warn("this folder is the run's backup, so it gets no further copy");
        return true;
    }
    return find_place(backup, err) && qd_folder_make(backup->copy.text, err) &&
           (access(backup->copy.text, W_OK) == 0 ||
            qd_fail(err, "cannot write in %s: %s", backup->copy.text, strerror(errno)));
}

qd_backup *qd_backup_new(const char *backup_dir, const char *run_folder, const qd_run_id *identity,
                         qd_error *err)
{
    qd_backup *backup = qd_alloc(1, sizeof *backup, err);
    if (backup && resolve(&backup->source, run_folder, err) &&
        open_place(backup, backup_dir, identity, err))
        return backup;
    free(backup);
    err->code = QD_BAD_INPUT;
    qd_error_prefix(err, "general.backup_dir");
    return NULL;
}

static void await_thread(qd_backup *backup)
{
    if (backup && backup->started) {
        pthread_join(backup->thread, NULL);
        backup->started = false;
    }
}

void qd_backup_start(qd_backup *backup, int saved)
{
    if (!backup || atomic_exchange(&backup->busy, true))
        return;
    await_thread(backup);
    backup->saved = saved;
    backup->started = pthread_create(&backup->thread, NULL, update_aside, backup) == 0;
    if (!backup->started)
        update_aside(backup);
}

bool qd_backup_is_busy(qd_backup *backup)
{
    return backup && atomic_load(&backup->busy);
}

bool qd_backup_finish(qd_backup *backup, int saved, qd_error *err)
{
    await_thread(backup);
    if (backup)
        backup->saved = saved;
    return !backup || update(backup, err);
}

void qd_backup_free(qd_backup *backup)
{
    await_thread(backup);
    free(backup);
}
