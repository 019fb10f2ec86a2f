/* Checks of what the rest of the suite relies on. None needs a backend. */
#pragma once

#include "kernels/error.h"

/* Both the product's Philox and the reference's give the published answers. */
bool qd_check_philox(qd_error *);
/* qd_shuffled is a bijection that moves things, and depends on its key. */
bool qd_check_shuffles(qd_error *);
/* Each reference gradient agrees with finite differences of its reference function. */
bool qd_check_reference_gradients(qd_error *);
