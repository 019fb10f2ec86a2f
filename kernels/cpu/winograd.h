/* Winograd's algorithm, for 3x3 windows with a stride of 1 and 4x4 windows with a stride of 2. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/winograd_transforms.h"

/* It does not depend on the rows, so that a sample's result is the same in a batch of any size. */
bool qd_winograd_suits(qd_conv_shape);

/* Computes the operand `result`, or its gradient, from the other two. */
void qd_winograd_convolve(qd_backend *, int members, qd_winograd_operand result, qd_span x,
                          qd_span y, qd_span filters, qd_conv_shape);
