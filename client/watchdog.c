#include "client/watchdog.h"

#include "common/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOOK_PAUSE_MS = 1000 };

static bool input_is_open(qd_lifeline *lifeline, int64_t now_ms)
{
    char ignored[4096];
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, 0) <= 0)
        return true;
    lifeline->heard_ms = now_ms;
    return read(STDIN_FILENO, ignored, sizeof ignored) > 0;
}

static bool file_is_there(qd_lifeline *lifeline, int64_t now_ms)
{
    if (now_ms < lifeline->looked_ms + LOOK_PAUSE_MS)
        return true;
    lifeline->looked_ms = now_ms;
    /* Unlike stat, open asks an NFS server afresh. */
    int file = open(lifeline->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno != ENOENT;
    struct stat status;
    if (fstat(file, &status) == 0 && (status.st_mtim.tv_sec != lifeline->touched.tv_sec ||
                                      status.st_mtim.tv_nsec != lifeline->touched.tv_nsec)) {
        lifeline->touched = status.st_mtim;
        lifeline->heard_ms = now_ms;
    }
    close(file);
    return true;
}

bool qd_lifeline_holds(qd_lifeline *lifeline, int64_t now_ms)
{
    if (!lifeline->path)
        return true;
    bool whole = strcmp(lifeline->path, "-") == 0 ? input_is_open(lifeline, now_ms)
                                                  : file_is_there(lifeline, now_ms);
    if (whole && now_ms - lifeline->heard_ms <= (int64_t)1000 * lifeline->silence_seconds)
        return true;
    qd_info("the master has %s; ending", whole ? "been silent for too long" : "gone");
    return false;
}
