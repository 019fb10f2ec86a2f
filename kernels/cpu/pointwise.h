/* 1x1 convolutions, as a product of the filters with each sample's channels where they lie. */
#pragma once

#include "kernels/backend.h"

/* Each channel's pixels must fill whole vectors, since the product reads no less. */
static inline bool qd_pointwise_suits(qd_conv_shape w)
{
    enum { WIDEST_VECTOR = 16 };
    return w.kernel == 1 && w.stride == 1 && !w.padding && w.height * w.width % WIDEST_VECTOR == 0;
}

/* Computes y from x or, as the adjoint, x's gradient from y's. */
void qd_pointwise_convolve(qd_backend *, int members, bool adjoint, qd_span x, qd_span y,
                           qd_span filters, qd_conv_shape);
