/* 3x3 convolutions of few channels that keep an image's size, where Winograd's transforms would
 * cost more than they save. */
#pragma once

#include "kernels/backend.h"

/* It does not depend on the rows, so that a sample's result is the same in a batch of any size. */
bool qd_stencil_suits(qd_backend *, qd_conv_shape);

/* Computes y from x or, as the adjoint, x's gradient from y's. */
void qd_stencil_convolve(qd_backend *, int members, bool adjoint, qd_span x, qd_span y,
                         qd_span filters, qd_conv_shape);
void qd_stencil_filter_gradient(qd_backend *, int members, qd_span x, qd_span dy, qd_span dfilters,
                                qd_conv_shape);
