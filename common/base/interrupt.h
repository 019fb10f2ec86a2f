/* Ctrl-C, SIGTERM, SIGHUP and SIGUSR1 as a flag that long loops look at. */
#pragma once

#include "kernels/error.h"

/* Also ignores SIGPIPE and SIGXFSZ, so that the write fails instead. A signal that was ignored at
 * start (nohup) stays so, except SIGINT, which shells ignore for every background job. The third
 * signal ends the process at once. */
void qd_interrupt_catch(void);
/* As if a signal had come. From any thread. */
void qd_interrupt_request(void);

bool qd_interrupted(void);
/* Whether Ctrl-C has come after another signal: the user will not wait. */
bool qd_interrupted_again(void);
/* Fails with QD_INTERRUPTED once a signal has come. */
bool qd_interrupt_check(qd_error *err);
