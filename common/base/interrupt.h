/* Ctrl-C, SIGTERM and SIGHUP as a flag that long loops look at. */
#pragma once

#include "kernels/error.h"

/* Also ignores SIGPIPE. A signal that was ignored at start (nohup) stays so, except SIGINT, which
 * shells ignore for every background job. The third signal ends the process at once. */
void qd_interrupt_catch(void);

bool qd_interrupted(void);
/* Fails with QD_INTERRUPTED once a signal has come. */
bool qd_interrupt_check(qd_error *err);
