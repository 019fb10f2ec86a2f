/* What a saved mixture gives away about the people in its training data. */
#pragma once

#include "master/mixture/mixture.h"

/* Warns if it has learnt a column that seems to identify people. A file that cannot be read is left
 * for its user to report. */
void qd_mixture_warn_of_identifiers(const qd_mixture *mixture);
