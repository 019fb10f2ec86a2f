/* What each operation means for one member: plain loops in double, sharing no code with a backend.
 * Outputs are overwritten. */
#pragma once

#include "kernels/backend.h"

void qd_reference_philox(uint32_t out[4], const uint32_t key[2], const uint32_t counter[4]);
void qd_reference_normal(double *y, const uint32_t key[2], size_t count);

void qd_reference_matmul(double *c, const double *a, const double *b, qd_matmul_shape);

/* bias may be NULL. */
void qd_reference_activate(double *y, const double *bias, qd_bias_act);
void qd_reference_activate_backward(double *dy, double *dbias, const double *y, qd_bias_act);

size_t qd_bias_act_size(qd_bias_act);
size_t qd_conv_input_size(qd_conv_shape);
size_t qd_conv_output_size(qd_conv_shape);
size_t qd_conv_filters_size(qd_conv_shape);

void qd_reference_conv(double *y, const double *x, const double *filters, qd_conv_shape);
void qd_reference_conv_dx(double *dx, const double *dy, const double *filters, qd_conv_shape);
void qd_reference_conv_dw(double *dfilters, const double *dy, const double *x, qd_conv_shape);
void qd_reference_max_pool(double *y, const double *x, qd_conv_shape);
void qd_reference_max_pool_backward(double *dx, const double *dy, const double *x, qd_conv_shape);

/* The loss of one logit, and its derivative. */
double qd_reference_loss(double *slope, double logit, qd_loss_form, double target);

size_t qd_upsample_input_size(qd_upsample_shape);
size_t qd_upsample_output_size(qd_upsample_shape);

void qd_reference_upsample(double *y, const double *x, qd_upsample_shape);
void qd_reference_upsample_backward(double *dx, const double *dy, qd_upsample_shape);

void qd_reference_dropout(double *y, const double *x, const uint32_t key[2], size_t count,
                          uint32_t stream, double rate);

typedef struct {
    double *gates, *previous_cell, *cell;
    int rows, hidden;
} qd_reference_lstm;

void qd_reference_lstm_cell(double *h, qd_reference_lstm, const double *recurrent,
                            const double *bias);
/* dh is the whole gradient of h. */
void qd_reference_lstm_cell_backward(double *dgates, double *dprevious_cell, const double *dh,
                                     const double *later_dcell, qd_reference_lstm);

typedef struct {
    double *scale, *shift, *running_mean, *running_variance, *statistics;
} qd_reference_norm;

size_t qd_norm_size(qd_norm);
/* Which of the [batches, channels] statistics applies to value i. */
size_t qd_norm_group_of(qd_norm, size_t i);

void qd_reference_batch_norm(double *y, const double *x, qd_reference_norm, qd_norm);
void qd_reference_batch_norm_backward(double *dx, double *dscale, double *dshift, const double *dy,
                                      const double *x, qd_reference_norm, qd_norm);

typedef struct {
    double *normalised, *u, *v, *sigma;
} qd_reference_spectral;

size_t qd_axes_size(qd_axes);

/* y = W x, or W^T x, for the matrix that qd_spectral_state describes. Returns max(|y|, 1e-12). */
double qd_reference_spectral_product(double *y, const double *weights, const double *x, qd_axes,
                                     bool transposed);
void qd_reference_spectral_norm(qd_reference_spectral, const double *weights, qd_axes,
                                bool iterate);
void qd_reference_spectral_norm_backward(double *dweights, qd_reference_spectral, qd_axes);
