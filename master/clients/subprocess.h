/* A process that the master starts, in its own process group. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/file.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;  /* 0 when there is none */
    int output; /* reads its standard output */
    int input;  /* writes its standard input if it is tethered; else -1 */
    qd_path log;
    off_t log_start; /* what lies before is from earlier runs */
} qd_subprocess;

/* Runs arguments[0] without a shell. Its standard input is empty, and its standard error is
 * appended to `log`, or is ours if that is NULL. The kernel kills it when the calling *thread*
 * ends, however that happens. */
bool qd_subprocess_start(qd_subprocess *child, const char *const *arguments,
                         const char *const *environment, const char *log, qd_error *err);

/* The same, but nothing kills it. Instead its standard input stays open until it is cut or this
 * process ends, however that happens. */
bool qd_subprocess_start_tethered(qd_subprocess *child, const char *const *arguments,
                                  const char *log, qd_error *err);
/* Never waits: false if the child is gone or takes no more. */
bool qd_subprocess_tell(const qd_subprocess *child, const char *text);
void qd_subprocess_cut_tether(qd_subprocess *child);

/* Appends what it has printed since the last call, up to a MiB in all. Never waits. */
void qd_subprocess_read(const qd_subprocess *child, qd_bytes *printed);
/* Its exit status, or 128 plus the signal; -1 while it runs. Never waits. */
int qd_subprocess_status(const qd_subprocess *child);
/* If it has ended, `how` gets its exit status or signal. Never waits. */
bool qd_subprocess_ended(const qd_subprocess *child, char *how, size_t how_size);
/* Appends the last lines of the log and the log's path to the text in `message`. */
void qd_subprocess_quote_log(const qd_subprocess *child, char *message, size_t message_size);
/* The same for any log, of which the first `start` bytes are old. */
void qd_quote_log(const char *path, off_t start, char *message, size_t message_size);

/* Sends SIGTERM to its group. */
void qd_subprocess_ask_to_end(const qd_subprocess *child);
/* Sends SIGKILL to its group. */
void qd_subprocess_kill(const qd_subprocess *child);
/* Asks it to end, gives it this long, and releases it. */
void qd_subprocess_end(qd_subprocess *child, int limit_ms);
/* Kills what is left of its group, and waits for it. Accepts a zeroed child. */
void qd_subprocess_release(qd_subprocess *child);
