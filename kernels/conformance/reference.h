/* What each operation means for one member: plain loops in double, sharing no code with a backend.
 * Outputs are overwritten. */
#pragma once

#include "kernels/backend.h"

void qd_reference_philox(uint32_t out[4], const uint32_t key[2], const uint32_t counter[4]);
void qd_reference_normal(double *y, const uint32_t key[2], size_t count);

void qd_reference_product(double *c, const double *a, const double *b, qd_product);

/* bias may be NULL. */
void qd_reference_activate(double *y, const double *bias, qd_units);
void qd_reference_activate_backward(double *dy, double *dbias, const double *y, qd_units);

size_t qd_units_size(qd_units);
size_t qd_window_input_size(qd_window);
size_t qd_window_output_size(qd_window);
size_t qd_window_filters_size(qd_window);

void qd_reference_convolve(double *y, const double *x, const double *filters, qd_window);
void qd_reference_convolve_backward(double *dx, const double *dy, const double *filters, qd_window);
void qd_reference_filter_gradient(double *dfilters, const double *dy, const double *x, qd_window);
void qd_reference_max_pool(double *y, const double *x, qd_window);
void qd_reference_max_pool_backward(double *dx, const double *dy, const double *x, qd_window);

/* Returns the loss. */
double qd_reference_bce(double *dlogits, const double *logits, int rows, double target,
                        double scale);
