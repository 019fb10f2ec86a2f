#include "master/rundir/lock.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOCK_FILE "%s/logs/master.lock"
#define STOP_FILE "%s/logs/stop"

enum { PAUSE_MS = 10, PAUSES_PER_LOOK = 20, PAUSES_FOR_HOLDER = 30 };

struct qd_run_lock {
    int file;
    qd_path stop_file;
    pthread_t watcher;
    atomic_bool released;
};

static void *watch(void *context)
{
    qd_run_lock *lock = context;
    for (int pauses = 0; !atomic_load(&lock->released); pauses = (pauses + 1) % PAUSES_PER_LOOK) {
        if (!pauses && unlink(lock->stop_file.text) == 0)
            qd_interrupt_request();
        qd_sleep_ms(PAUSE_MS);
    }
    return NULL;
}

/* A killed master's child may hold its descriptors for a moment longer. */
static bool lock_file(int file, const char *folder, qd_error *err)
{
    struct flock whole = {.l_type = F_WRLCK};
    for (int pauses = 0; fcntl(file, F_OFD_SETLK, &whole) != 0; pauses++) {
        if (errno != EAGAIN && errno != EACCES) {
            qd_warn("%s cannot be locked (%s): start no second master in it", folder,
                    strerror(errno));
            break;
        }
        if (pauses == PAUSES_FOR_HOLDER)
            return qd_reject(err, "another master is running in %s; `master stop` ends it", folder);
        qd_sleep_ms(PAUSE_MS);
    }
    return true;
}

qd_run_lock *qd_run_lock_take(const char *folder, qd_error *err)
{
    qd_path path;
    qd_run_lock *lock = qd_alloc(1, sizeof *lock, err);
    if (!lock || !qd_path_format(&path, err, LOCK_FILE, folder) ||
        !qd_path_format(&lock->stop_file, err, STOP_FILE, folder)) {
        free(lock);
        return NULL;
    }
    lock->file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if ((lock->file >= 0 || qd_reject(err, "cannot write %s: %s", path.text, strerror(errno))) &&
        lock_file(lock->file, folder, err) && qd_path_remove(lock->stop_file.text, err) &&
        qd_path_format(&path, err, "%s/logs/status.json", folder) &&
        qd_path_remove(path.text, err) &&
        (pthread_create(&lock->watcher, NULL, watch, lock) == 0 ||
         qd_fail(err, "cannot start a thread")))
        return lock;
    if (lock->file >= 0)
        close(lock->file);
    free(lock);
    return NULL;
}

void qd_run_lock_free(qd_run_lock *lock)
{
    if (!lock)
        return;
    atomic_store(&lock->released, true);
    pthread_join(lock->watcher, NULL);
    close(lock->file);
    free(lock);
}

bool qd_run_folder_is_held(const char *folder)
{
    qd_error ignored;
    qd_path path;
    struct flock whole = {.l_type = F_RDLCK};
    int file = qd_path_format(&path, &ignored, LOCK_FILE, folder)
                   ? open(path.text, O_RDONLY | O_CLOEXEC)
                   : -1;
    if (file < 0)
        return false;
    bool held = fcntl(file, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
    close(file);
    return held;
}

bool qd_run_folder_ask_to_stop(const char *folder, qd_error *err)
{
    qd_path path;
    return qd_path_format(&path, err, STOP_FILE, folder) && qd_file_write(path.text, "", 0, err);
}
