/* Telling Quadrille's files from a user's, anywhere within a run folder. */
#pragma once

#include <stdbool.h>

/* Both take a path from the run folder, such as "best/mixture.yml". */
bool qd_is_own_path(const char *path);
bool qd_is_own_mixture_path(const char *path);
/* Whether a path, from anywhere, ends in logs/ and the name of a log of a run or sweep. */
bool qd_is_own_log(const char *path);
