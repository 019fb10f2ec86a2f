#include "common/graph/op_table.h"

const qd_op qd_ops[QD_OP_COUNT] = {
    [QD_OP_NONE] = {"none"},
    [QD_OP_INPUT] = {"input"},
    [QD_OP_PART] = {"part"},
    [QD_OP_RESHAPE] = {"reshape", NULL, qd_reshape_gradient},
    [QD_OP_BATCHES] = {"batches", NULL, qd_batches_gradient},

    [QD_OP_MATMUL] = {"matmul", qd_run_matmul, qd_linear_gradient},
    [QD_OP_MATMUL_DX] = {"matmul_dx", qd_run_matmul, qd_linear_gradient},
    [QD_OP_MATMUL_DW] = {"matmul_dw", qd_run_matmul, qd_linear_gradient},
    [QD_OP_CONV] = {"conv", qd_run_conv, qd_linear_gradient},
    [QD_OP_CONV_DX] = {"conv_dx", qd_run_conv, qd_linear_gradient},
    [QD_OP_CONV_DW] = {"conv_dw", qd_run_conv, qd_linear_gradient},

    [QD_OP_ACTIVATE] = {"activate", qd_run_activate, qd_activate_gradient, QD_OVERWRITES},
    [QD_OP_ACTIVATE_DX] = {"activate_dx", qd_run_activate_dx, qd_activate_dx_gradient,
                           QD_OVERWRITES, .optional_parts = true},
    [QD_OP_ACTIVATION_CURVATURE] = {"activation_curvature", qd_run_curvature},
    [QD_OP_ADD] = {"add", qd_run_arithmetic, qd_add_gradient, QD_MAY_OVERWRITE},
    [QD_OP_MULTIPLY] = {"multiply", qd_run_arithmetic, qd_multiply_gradient, QD_MAY_OVERWRITE},
    [QD_OP_SCALE] = {"scale", qd_run_arithmetic, qd_same_op_gradient, QD_MAY_OVERWRITE},
    [QD_OP_FILL] = {"fill", qd_run_arithmetic},
    [QD_OP_SOFTMAX] = {"softmax", qd_run_softmax, qd_softmax_gradient},
    [QD_OP_DROPOUT] = {"dropout", qd_run_dropout, qd_same_op_gradient},
    [QD_OP_GUMBEL] = {"gumbel", qd_run_arithmetic, NULL, QD_MAY_OVERWRITE},
    [QD_OP_GUMBEL_SOFTMAX] = {"gumbel_softmax", qd_run_gumbel_softmax, qd_gumbel_softmax_gradient},
    [QD_OP_GUMBEL_SOFTMAX_DX] = {"gumbel_softmax_dx", qd_run_gumbel_softmax_dx},

    [QD_OP_JOIN_BATCHES] = {"join_batches", qd_run_join_batches, qd_join_batches_gradient},
    [QD_OP_CONCAT] = {"concat", qd_run_concat, qd_concat_gradient},
    [QD_OP_SLICE] = {"slice", qd_run_slice, qd_adjoint_gradient},
    [QD_OP_PAD] = {"pad", qd_run_pad, qd_adjoint_gradient},
    [QD_OP_UPSAMPLE] = {"upsample", qd_run_upsample, qd_adjoint_gradient},
    [QD_OP_SUM_POOL] = {"sum_pool", qd_run_upsample, qd_adjoint_gradient},
    [QD_OP_MAX_POOL] = {"max_pool", qd_run_max_pool, qd_max_pool_gradient},
    [QD_OP_MAX_POOL_DX] = {"max_pool_dx", qd_run_max_pool_dx},

    [QD_OP_BATCH_NORM] = {"batch_norm", qd_run_batch_norm, qd_batch_norm_gradient},
    [QD_OP_BATCH_NORM_DX] = {"batch_norm_dx", qd_run_batch_norm_dx, .optional_parts = true},
    [QD_OP_SPECTRAL_NORM] = {"spectral_norm", qd_run_spectral_norm, qd_spectral_norm_gradient},
    [QD_OP_SPECTRAL_NORM_DW] = {"spectral_norm_dw", qd_run_spectral_norm_dw, NULL, QD_OVERWRITES},
    [QD_OP_LSTM] = {"lstm", qd_run_lstm, qd_lstm_gradient},
    [QD_OP_LSTM_DX] = {"lstm_dx", qd_run_lstm_dx, .optional_parts = true},

    [QD_OP_NORMAL] = {"normal", qd_run_normal},
    [QD_OP_LOAD_BATCH] = {"load_batch", qd_run_load_batch},
    [QD_OP_AUGMENT] = {"augment", qd_run_augment, qd_augment_gradient},
    [QD_OP_AUGMENT_DX] = {"augment_dx", qd_run_augment},
    [QD_OP_ONE_HOT] = {"one_hot", qd_run_one_hot},
    [QD_OP_LOSS] = {"loss", qd_run_loss},
};

const char *qd_op_name(qd_opcode op)
{
    return qd_ops[op].name;
}

const char *qd_activation_name(qd_activation activation)
{
    static const char *const names[] = {
        [QD_IDENTITY] = "identity", [QD_RELU] = "relu",       [QD_LEAKY_RELU] = "leaky_relu",
        [QD_TANH] = "tanh",         [QD_SIGMOID] = "sigmoid", [QD_ELU] = "elu",
        [QD_SOFTPLUS] = "softplus", [QD_GELU] = "gelu",       [QD_SILU] = "silu"};
    return names[activation];
}
