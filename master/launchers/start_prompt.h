/* Ctrl-C on a terminal, while clients are awaited, as an offer to start with those that are there.
 */
#pragma once

#include "kernels/error.h"

/* Between these two, and only on a terminal, the first Ctrl-C does not count as qd_interrupted. */
void qd_start_prompt_watch(void);
void qd_start_prompt_stop_watching(void);

/* Whether that Ctrl-C has come. */
bool qd_start_prompt_shown(void);
/* Asks whether to start, if any client is ready. Anything but a yes fails with QD_INTERRUPTED. */
bool qd_start_prompt_ask(int ready, int wanted, qd_error *err);
