#pragma once

#include "kernels/backend.h"

/* c = a * b, or c += a * b, on the calling thread alone. Fails only when memory runs out. */
bool qd_sgemm(float *c, const float *a, const float *b, qd_product shape, bool accumulate);
