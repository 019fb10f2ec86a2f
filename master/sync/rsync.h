/* Running rsync between a folder here and one on another computer, on files that are named. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/file.h"

typedef struct {
    const char *ssh, *host;
    qd_path near, far;
    bool push;
    const char *exclusions; /* rsync's options, as shell words */
    const char *scratch;    /* a folder for the lists that rsync reads and writes */
} qd_route;

/* `names` are paths from the two folders, each ending in a NUL; with none, nothing is run.
 * `options` are shell words. rsync's list of what it copies, and its complaints, go to the user. */
bool qd_rsync_copy(const qd_route *route, const char *options, const qd_bytes *names,
                   qd_error *err);

typedef struct {
    enum { QD_ABSENT_AT_TARGET, QD_OLDER_AT_TARGET, QD_NEWER_AT_TARGET } kind;
    char *name; /* a folder's ends in a slash */
} qd_difference;

typedef struct {
    qd_bytes text, list; /* the list holds qd_differences, which point into the text */
    bool target_absent;  /* the folder itself */
} qd_differences;

/* Changes nothing. Release the differences whether or not this succeeds. */
bool qd_rsync_compare(qd_differences *found, const qd_route *route, const char *options,
                      const qd_bytes *names, qd_error *err);
size_t qd_differences_count(const qd_differences *found);
const qd_difference *qd_difference_at(const qd_differences *found, size_t index);
void qd_differences_release(qd_differences *found);
