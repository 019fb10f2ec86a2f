/* What tells a launched client that its master is still there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef struct {
    const char *path; /* a file that the master touches, "-" for input that it sends, or NULL */
    int silence_seconds;
    int64_t heard_ms, looked_ms;
    struct timespec touched;
} qd_watchdog;

/* False, with the reason logged, once it is cut or has been silent for too long. Never waits for
 * input. Only changes of the file's time count, so the machines' clocks need not agree. */
bool qd_watchdog_holds(qd_watchdog *watchdog, int64_t now_ms);
