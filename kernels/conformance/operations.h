/* How to lay out, queue and predict each computing operation. */
#pragma once

#include "kernels/conformance/cases.h"

extern const qd_case_op qd_op_gather_members, qd_op_normal, qd_op_load_batch, qd_op_matmul,
    qd_op_activate, qd_op_activate_backward, qd_op_conv, qd_op_conv_dx, qd_op_conv_dw,
    qd_op_max_pool, qd_op_max_pool_backward, qd_op_loss, qd_op_add_scaled, qd_op_adam,
    qd_op_sum_squares, qd_op_all_finite;

extern const qd_case_op qd_op_transpose, qd_op_upsample, qd_op_upsample_backward, qd_op_dropout,
    qd_op_lstm_cell, qd_op_lstm_cell_backward;

extern const qd_case_op qd_op_batch_norm, qd_op_batch_norm_backward, qd_op_spectral_norm,
    qd_op_spectral_norm_backward;

extern const qd_case_op qd_op_copy_columns, qd_op_elementwise, qd_op_softmax, qd_op_one_hot,
    qd_op_activation_curvature;

extern const qd_case_op qd_op_gumbel_softmax, qd_op_gumbel_softmax_backward, qd_op_augment;
