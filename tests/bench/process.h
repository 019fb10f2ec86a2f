/* The programs that the benchmark starts and watches. */
#pragma once

#include "common/base/bytes.h"
#include "master/clients/subprocess.h"

typedef void qd_watcher(void *context);

/* Collects its standard output until that closes, calling `watch` (which may be NULL) about every
 * 20 ms. Fails, quoting its log, unless it then exits with status 0. */
bool qd_process_await(const qd_subprocess *, const char *name, qd_bytes *output, qd_watcher *watch,
                      void *context, qd_error *);

/* A figure in /proc/PID/status that is given in kB, such as "VmHWM"; 0 once it has ended. */
double qd_process_bytes(const qd_subprocess *, const char *field);

/* The CPU time of all the children that have been released. */
double qd_released_core_seconds(void);
