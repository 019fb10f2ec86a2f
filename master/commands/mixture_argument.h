/* The generators that a command is told to take. */
#pragma once

#include "master/mixture/mixture.h"

/* A mixture's folder, a run folder for its result, a generator's file, a checkpoint, or a folder of
 * checkpoints for the newest. Release the mixture whether or not this succeeds. */
bool qd_mixture_of_argument(qd_mixture *mixture, const char *source, qd_error *err);
