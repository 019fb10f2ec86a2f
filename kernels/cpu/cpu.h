#pragma once

#include "kernels/backend.h"

/* Takes the widest element kernels that the processor runs, or those that QUADRILLE_CPU names:
 * portable, avx2 or avx512. Naming ones that it cannot run is bad input. */
qd_backend *qd_cpu_open(qd_error *err);
