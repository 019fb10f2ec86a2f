/* `--minutes`: the number of iterations that the run's clients can make in that time. */
#pragma once

#include "master/run/driver.h"

/* Sets trainer.n_iterations from a few seconds of trial training, which leave nothing in the run
 * folder and change no result. Call it once the clients are found, before the run begins. */
bool qd_fit_to_minutes(qd_run_context *context, const char *run_folder, double minutes,
                       qd_error *err);
