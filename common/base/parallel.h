#pragma once

#include "kernels/error.h"

enum { QD_MAX_THREADS = 1024 };

/* The physical cores that this process may run on. */
int qd_core_count(void);

/* `worker` is below the thread count, and no two running tasks share one. */
typedef bool qd_task(void *context, int index, int worker, qd_error *err);

/* Runs tasks 0 to count - 1 on up to `threads` threads, the caller's among them. After a failure
 * no further task starts, and the first error is reported. */
bool qd_parallel(int count, int threads, qd_task *task, void *context, qd_error *err);
