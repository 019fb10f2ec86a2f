/* Convolution and pooling for one member of a group. */
#pragma once

#include "kernels/backend.h"

/* These three fail only when memory runs out. */
bool qd_cpu_convolve(float *y, const float *x, const float *filters, qd_window);
bool qd_cpu_convolve_backward(float *dx, const float *dy, const float *filters, qd_window);
bool qd_cpu_convolve_filter_gradient(float *dfilters, const float *dy, const float *x, qd_window);

void qd_cpu_max_pool(float *y, const float *x, qd_window);
void qd_cpu_max_pool_backward(float *dx, const float *dy, const float *x, qd_window);
