#include "client/watchdog.h"

#include "common/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOOK_PAUSE_MS = 1000 };

static bool input_is_open(qd_watchdog *watchdog, int64_t now_ms)
{
    char ignored[4096];
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, 0) <= 0)
        return true;
    watchdog->heard_ms = now_ms;
    return read(STDIN_FILENO, ignored, sizeof ignored) > 0;
}

static bool file_is_there(qd_watchdog *watchdog, int64_t now_ms)
{
    if (now_ms < watchdog->looked_ms + LOOK_PAUSE_MS)
        return true;
    watchdog->looked_ms = now_ms;
    /* Unlike stat, open asks an NFS server afresh. */
    int file = open(watchdog->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno != ENOENT;
    struct stat status;
    if (fstat(file, &status) == 0 && (status.st_mtim.tv_sec != watchdog->touched.tv_sec ||
                                      status.st_mtim.tv_nsec != watchdog->touched.tv_nsec)) {
        watchdog->touched = status.st_mtim;
        watchdog->heard_ms = now_ms;
    }
    close(file);
    return true;
}

bool qd_watchdog_holds(qd_watchdog *watchdog, int64_t now_ms)
{
    if (!watchdog->path)
        return true;
    bool whole = strcmp(watchdog->path, "-") == 0 ? input_is_open(watchdog, now_ms)
                                                  : file_is_there(watchdog, now_ms);
    if (whole && now_ms - watchdog->heard_ms <= (int64_t)1000 * watchdog->silence_seconds)
        return true;
    qd_info("the master has %s; ending", whole ? "been silent for too long" : "gone");
    return false;
}
