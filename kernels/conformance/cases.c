#include "kernels/conformance/operations.h"

/* More values than one launch has threads for, and more members than a CUDA grid is high. */
enum { LONG_RUN = 270001, CROWD = 65539 };

#define WINDOW(rows, channels, height, width, out_channels, kernel, stride, padding)               \
    .window = {rows,                                                                               \
               channels,                                                                           \
               height,                                                                             \
               width,                                                                              \
               out_channels,                                                                       \
               ((height) + 2 * (padding) - (kernel)) / (stride) + 1,                               \
               ((width) + 2 * (padding) - (kernel)) / (stride) + 1,                                \
               kernel,                                                                             \
               stride,                                                                             \
               padding}

/* clang-format off */
#define FORWARD_CASES(activation)                                                                  \
    {&qd_op_activate, .units = {7, 37, 1, activation, 0.2F}},                                      \
    {&qd_op_activate, .units = {3, 5, 35, activation, 0.01F}},                                     \
    {&qd_op_activate, .units = {3, 12, 1, activation, 0.2F}},                                      \
    {&qd_op_activate, QD_NONFINITE, .units = {4, 33, 2, activation, 0.2F}}

#define BACKWARD_CASES(activation)                                                                 \
    {&qd_op_activate_backward, .units = {19, 37, 1, activation, 0.2F}},                            \
    {&qd_op_activate_backward, .units = {3, 5, 12, activation, 0.2F}},                             \
    {&qd_op_activate_backward, QD_COARSE, .units = {9, 3, 35, activation, 0.01F}}

#define ARITHMETIC_CASES(kind)                                                                     \
    {&qd_op_elementwise, QD_ONE_BAD, .arithmetic = {67, {kind, -0.3F}}},                           \
    {&qd_op_elementwise, .arithmetic = {1031, {kind, 2}, .in_place = true}},                       \
    {&qd_op_elementwise, .arithmetic = {36, {kind, 0.5F}}, .wide = true}

#define AUGMENTATION_CASES(adjoint)                                                                \
    {&qd_op_augment, .augmentation = {1, 1, 1, 1, 31, 0, adjoint, 1}},                                \
    {&qd_op_augment, .augmentation = {9, 3, 9, 17, 31, 3, adjoint, 0.7F}},                               \
    {&qd_op_augment, .augmentation = {3, 2, 8, 6, QD_BRIGHTNESS | QD_CUTOUT, 1, adjoint, 1}},         \
    {&qd_op_augment, .augmentation = {3, 4, 16, 8, QD_SATURATION | QD_TRANSLATION, 1, adjoint, 1}},   \
    {&qd_op_augment, .members = 1, .augmentation = {2, 1, 96, 96, QD_CONTRAST, 2, adjoint, 1}}

#define GUMBEL_CASES(op)                                                                           \
    {&(op), .gumbel = {1, 1, 1, false, 0.7F}},                                                     \
    {&(op), .gumbel = {35, 105, 6, false, 0.7F}},                                                  \
    {&(op), .gumbel = {3, 67, 2, true, 0.2F}},                                                     \
    {&(op), QD_COARSE, .gumbel = {9, 37, 2, false, 2}},  /* ties */                                \
    {&(op), QD_ONE_BAD, .gumbel = {2, 19, 3, false, 0.7F}},                                        \
    {&(op), QD_NONFINITE, .gumbel = {9, 37, 2, false, 0.7F}},                                      \
    {&(op), .members = 1, .gumbel = {1, 100000, 0, false, 0.7F}},                                  \
    {&(op), .members = 1, .gumbel = {3, 100000, 9, false, 0.7F}}

#define CONVOLUTION_CASES(op)                                                                      \
    {&(op), WINDOW(1, 1, 1, 1, 1, 1, 1, 0)},                                                       \
    {&(op), WINDOW(2, 3, 7, 5, 5, 3, 1, 1)},                                                       \
    {&(op), WINDOW(3, 2, 10, 9, 3, 4, 2, 1)},            /* a last column that no window sees */   \
    {&(op), WINDOW(2, 2, 8, 7, 2, 2, 3, 0)},             /* gaps between windows */                \
    {&(op), WINDOW(2, 1, 2, 3, 3, 5, 1, 2)},             /* a kernel larger than the image */      \
    {&(op), WINDOW(3, 4, 4, 4, 2, 4, 1, 0)},             /* one output for each channel */         \
    {&(op), QD_COARSE, 9, WINDOW(2, 3, 5, 5, 2, 3, 2, 1)},    /* more members than streams */      \
    {&(op), QD_COARSE, 2, WINDOW(5, 1, 16, 15, 3, 3, 1, 1)},  /* several tiles on the CPU */       \
    {&(op), QD_COARSE, 2, WINDOW(4, 16, 8, 8, 16, 4, 2, 1)},  /* tensor-core sizes */              \
    {&(op), QD_ORDINARY, 1, WINDOW(4, 16, 8, 8, 16, 4, 2, 1)}

#define POOLING_CASES(op)                                                                          \
    {&(op), WINDOW(1, 1, 1, 1, 1, 1, 1, 0)},                                                       \
    {&(op), WINDOW(3, 2, 7, 9, 2, 2, 2, 0)},                                                       \
    {&(op), WINDOW(2, 2, 8, 9, 2, 2, 3, 0)},                                                       \
    {&(op), QD_COARSE, WINDOW(2, 3, 9, 8, 3, 3, 2, 0)},  /* ties in overlapping windows */         \
    {&(op), QD_NONFINITE, WINDOW(2, 3, 6, 7, 3, 2, 1, 0)}

#define ZOOM_CASES(op)                                                                             \
    {&(op), .zoom = {1, 1, 1, 1, 1}},                                                              \
    {&(op), .zoom = {6, 7, 5, 2, 2}},                                                              \
    {&(op), .zoom = {2, 3, 19, 3, 2}},                                                             \
    {&(op), QD_ONE_BAD, .zoom = {3, 1, 9, 1, 4}},                                                  \
    {&(op), .members = 1, .zoom = {67, 32, 33, 2, 2}}

#define NORM_CASES(op)                                                                             \
    {&(op), .norm = {{1, 1, 1, 1, 1e-5F, false, 0.1F}}},                                           \
    {&(op), .norm = {{1, 2, 3, 1, 1e-5F, false, 1}}},                                              \
    {&(op), .norm = {{3, 19, 37, 1, 0.8F, false, 0.1F}}},                                          \
    {&(op), .norm = {{2, 3, 5, 12, 1e-5F, false, 0.1F}}, .wide = true},                            \
    {&(op), .norm = {{2, 7, 3, 4, 1e-5F, false, 0.1F}}},                                           \
    {&(op), .norm = {{2, 5, 3, 35, 1e-5F, false, 0}}},                                             \
    {&(op), .norm = {{2, 9, 3, 33, 1e-5F, false, 1}, .far_from_zero = true}},                      \
    {&(op), .norm = {{1, 50, 5, 1, 1e-5F, false, 0.1F}, .far_from_zero = true}},                   \
    {&(op), .members = 2, .norm = {{2, 1100, 35, 1, 1e-5F, false, 0.1F}}},                         \
    {&(op), .members = 2, .norm = {{2, 9, 2, 1023, 1e-5F, false, 0.1F}}},                          \
    {&(op), .members = 1, .norm = {{1, 100, 3, 1024, 1e-5F, false, 1}, .far_from_zero = true}}

#define SPECTRAL_CASES(op, iterate)                                                                \
    {&(op), .spectral = {{1, 1, 1}, iterate}},                                                     \
    {&(op), .spectral = {{1, 7, 37}, iterate}},                                                    \
    {&(op), .spectral = {{5, 3, 9}, iterate}},           /* a transposed convolution's */          \
    {&(op), .spectral = {{35, 4, 1}, iterate}},                                                    \
    {&(op), .members = 2, .spectral = {{1, 1, 9001}, iterate}},                                    \
    {&(op), .members = 2, .spectral = {{1, 9001, 2}, iterate}},                                    \
    {&(op), .members = 1, .spectral = {{129, 131, 16}, iterate}}

#define LOSS_CASES(form)                                                                           \
    {&qd_op_loss, .loss = {1, 1, form}},                                                           \
    {&qd_op_loss, .loss = {100, 0, form}},                                                         \
    {&qd_op_loss, QD_COARSE, .loss = {37, 0, form}},     /* has the hinge's corner */              \
    {&qd_op_loss, QD_COARSE, .loss = {37, 1, form}},                                               \
    {&qd_op_loss, .members = 2, .loss = {9001, 1, form}},                                          \
    {&qd_op_loss, QD_EXTREME, .loss = {300, 0, form}},                                             \
    {&qd_op_loss, QD_EXTREME, .loss = {7, 1, form}},                                               \
    {&qd_op_loss, QD_ONE_BAD, .loss = {35, 0, form}, .left_out = DLOGITS},                         \
    {&qd_op_loss, QD_ONE_BAD, .loss = {35, 1, form}, .left_out = DLOGITS}

/* The optional operands of activate_backward, loss and lstm_cell_backward. */
enum { DBIAS = 1 << 1, DLOGITS = 1 << 1, DH = 1 << 5, LATER_DH = 1 << 6, LATER_DCELL = 1 << 7 };

const qd_case qd_cases[] = {
    {&qd_op_gather_members, .count = 1},
    {&qd_op_gather_members, QD_NONFINITE, .count = 1031},
    {&qd_op_gather_members, .count = 36, .wide = true},

    {&qd_op_transpose, .axes = {1, 1, 1}},
    {&qd_op_transpose, .axes = {1, 5, 67}},
    {&qd_op_transpose, .axes = {33, 7, 1}},
    {&qd_op_transpose, .axes = {3, 5, 8}, .wide = true},
    {&qd_op_transpose, QD_NONFINITE, .axes = {3, 5, 19}},
    {&qd_op_transpose, .members = 1, .axes = {101, 27, 100}},

    {&qd_op_copy_columns, .columns = {1, 1, 1, 1}},
    {&qd_op_copy_columns, QD_NONFINITE, .columns = {7, 5, 19, 5}},
    {&qd_op_copy_columns, .columns = {7, 8, 8, 13}},
    {&qd_op_copy_columns, .columns = {3, 8, 12, 16}, .wide = true},
    {&qd_op_copy_columns, .members = 1, .columns = {101, 2701, 2703, 2701}},

    ARITHMETIC_CASES(QD_SUM),
    ARITHMETIC_CASES(QD_PRODUCT),
    ARITHMETIC_CASES(QD_SCALED),
    ARITHMETIC_CASES(QD_FILLED),
    ARITHMETIC_CASES(QD_GUMBEL),
    {&qd_op_elementwise, QD_COARSE, .arithmetic = {1031, {QD_GUMBEL}}}, /* has a = b = 0 */
    {&qd_op_elementwise, .members = 1, .arithmetic = {LONG_RUN, {QD_SUM}}},

    {&qd_op_softmax, .axes = {1, 1, 1}},
    {&qd_op_softmax, .axes = {7, 37, 1}},
    {&qd_op_softmax, .axes = {3, 5, 19}},
    {&qd_op_softmax, QD_EXTREME, .axes = {9, 4, 3}},
    {&qd_op_softmax, .members = 2, .axes = {2, 300, 1}},

    GUMBEL_CASES(qd_op_gumbel_softmax),
    GUMBEL_CASES(qd_op_gumbel_softmax_backward),

    {&qd_op_one_hot, .one_hot = {1, 1}},
    {&qd_op_one_hot, .one_hot = {37, 5}},
    {&qd_op_one_hot, .members = 1, .one_hot = {271, 1000}},

    {&qd_op_normal, .count = 1},
    {&qd_op_normal, .count = 6},
    {&qd_op_normal, .count = 1027},
    {&qd_op_normal, .members = 1, .count = LONG_RUN},

    {&qd_op_load_batch, .batch = {1, 1, 1, QD_SAMPLE_BYTES, 1}},
    {&qd_op_load_batch, .batch = {9, 101, 67, QD_SAMPLE_BYTES, 67}},
    {&qd_op_load_batch, .batch = {12, 5, 3, QD_SAMPLE_BYTES, 3}}, /* wraps round twice */
    {&qd_op_load_batch, .batch = {5, 19, 784, QD_SAMPLE_BYTES, 28}},
    {&qd_op_load_batch, .batch = {33, 70, 15, QD_SAMPLE_FLOATS, 5}},
    {&qd_op_load_batch, .batch = {21, 6, 10, QD_SAMPLE_BYTES, 5, .listed = 17}},

    {&qd_op_matmul, .product = {1, 1, 1, false, false}},
    {&qd_op_matmul, .product = {7, 33, 5, false, false}},
    {&qd_op_matmul, .product = {7, 33, 5, false, true}},
    {&qd_op_matmul, .product = {7, 33, 5, true, false}},
    {&qd_op_matmul, .product = {7, 33, 5, true, true}},
    {&qd_op_matmul, .product = {20, 1, 64, false, true}}, /* a discriminator's last layer */
    {&qd_op_matmul, .product = {20, 64, 1, false, false}},
    {&qd_op_matmul, .product = {1, 64, 20, true, false}},
    {&qd_op_matmul, QD_COARSE, .product = {3, 17, 785, false, true}},
    {&qd_op_matmul, QD_COARSE, 2, .product = {100, 64, 256, false, true}}, /* tensor-core sizes */
    {&qd_op_matmul, QD_COARSE, 2, .product = {100, 256, 64, false, false}},
    {&qd_op_matmul, QD_ORDINARY, 2, .product = {64, 256, 100, true, false}},
    {&qd_op_matmul, QD_COARSE, CROWD, .product = {1, 2, 3, false, true}},

    FORWARD_CASES(QD_IDENTITY),
    FORWARD_CASES(QD_RELU),
    FORWARD_CASES(QD_LEAKY_RELU),
    FORWARD_CASES(QD_TANH),
    FORWARD_CASES(QD_SIGMOID),
    FORWARD_CASES(QD_ELU),
    FORWARD_CASES(QD_SOFTPLUS),
    FORWARD_CASES(QD_GELU),
    FORWARD_CASES(QD_SILU),
    {&qd_op_activate, .units = {1, 1, 1, QD_TANH, 0}},
    {&qd_op_activate, .units = {3, 5, 12, QD_TANH, 0}, .wide = true},
    {&qd_op_activate, .units = {2, 4, 2, QD_TANH, 0}},
    {&qd_op_activate, .members = 2, .units = {LONG_RUN / 7, 7, 1, QD_LEAKY_RELU, 0.2F}},
    {&qd_op_activate, .members = CROWD, .units = {1, 2, 1, QD_LEAKY_RELU, 0.2F}},

    BACKWARD_CASES(QD_IDENTITY),
    BACKWARD_CASES(QD_RELU),
    BACKWARD_CASES(QD_LEAKY_RELU),
    BACKWARD_CASES(QD_TANH),
    BACKWARD_CASES(QD_SIGMOID),
    BACKWARD_CASES(QD_ELU),
    BACKWARD_CASES(QD_SOFTPLUS),
    BACKWARD_CASES(QD_GELU),
    BACKWARD_CASES(QD_SILU),
    {&qd_op_activate_backward, QD_EXTREME, .units = {9, 33, 1, QD_GELU, 0}},
    {&qd_op_activate_backward, QD_EXTREME, .units = {9, 33, 1, QD_SILU, 0}},
    {&qd_op_activate_backward, .members = 2, .units = {5, 3, 4099, QD_TANH, 0}}, /* long sums */
    {&qd_op_activate_backward, .members = 2, .units = {1100, 35, 1, QD_IDENTITY, 0}},
    {&qd_op_activate_backward, .members = 2, .units = {9, 3, 4096, QD_TANH, 0}},
    {&qd_op_activate_backward, .units = {3, 5, 4, QD_TANH, 0}, .wide = true},
    {&qd_op_activate_backward, .units = {4, 3, 5, QD_TANH, 0}, .left_out = DBIAS},
    {&qd_op_activate_backward, .units = {1, 1, 1, QD_TANH, 0}},
    {&qd_op_activate_backward, .members = 2, .units = {100, 256, 1, QD_LEAKY_RELU, 0.2F}},

    {&qd_op_activation_curvature, .units = {1, 67, 1, QD_LEAKY_RELU}},
    {&qd_op_activation_curvature, .units = {1, 67, 1, QD_TANH}},
    {&qd_op_activation_curvature, .units = {1, 67, 1, QD_SIGMOID}},
    {&qd_op_activation_curvature, .units = {1, 67, 1, QD_ELU}},
    {&qd_op_activation_curvature, .units = {1, 67, 1, QD_SOFTPLUS}},
    {&qd_op_activation_curvature, .units = {1, 67, 1, QD_GELU}},
    {&qd_op_activation_curvature, .units = {1, 67, 1, QD_SILU}},

    CONVOLUTION_CASES(qd_op_conv),
    CONVOLUTION_CASES(qd_op_conv_dx),
    CONVOLUTION_CASES(qd_op_conv_dw),

    POOLING_CASES(qd_op_max_pool),
    POOLING_CASES(qd_op_max_pool_backward),

    ZOOM_CASES(qd_op_upsample),
    ZOOM_CASES(qd_op_upsample_backward),

    {&qd_op_dropout, .dropout = {1, 0, 0.5F}},
    {&qd_op_dropout, .dropout = {1027, 3, 0.3F}},
    {&qd_op_dropout, .dropout = {70, 1, 0}},
    {&qd_op_dropout, .dropout = {70, 1, 1}},
    {&qd_op_dropout, QD_ONE_BAD, .dropout = {6, UINT32_MAX, 0.5F}},
    {&qd_op_dropout, .members = 1, .dropout = {LONG_RUN, 2, 0.9F}},

    AUGMENTATION_CASES(false),
    AUGMENTATION_CASES(true),

    NORM_CASES(qd_op_batch_norm),
    {&qd_op_batch_norm, .norm = {{2, 3, 37, 1, 1e-5F, true, 0.1F}}},
    {&qd_op_batch_norm, .norm = {{2, 1, 3, 35, 0.1F, true, 0}}},
    {&qd_op_batch_norm, QD_ONE_BAD, .norm = {{2, 3, 3, 5, 1e-5F, false, 0.1F}}},
    NORM_CASES(qd_op_batch_norm_backward),

    SPECTRAL_CASES(qd_op_spectral_norm, true),
    SPECTRAL_CASES(qd_op_spectral_norm, false),
    {&qd_op_spectral_norm, .spectral = {{2, 3, 4}, true, .zero_weights = true}},
    SPECTRAL_CASES(qd_op_spectral_norm_backward, false),

    {&qd_op_lstm_cell, .lstm = {1, 1}},
    {&qd_op_lstm_cell, .lstm = {7, 37}},
    {&qd_op_lstm_cell, QD_NONFINITE, .lstm = {5, 19}},
    {&qd_op_lstm_cell, .members = 2, .lstm = {100, 128}},

    {&qd_op_lstm_cell_backward, .lstm = {1, 1}},
    {&qd_op_lstm_cell_backward, .lstm = {7, 37}},
    {&qd_op_lstm_cell_backward, QD_EXTREME, .lstm = {5, 19}},
    {&qd_op_lstm_cell_backward, .lstm = {3, 17}, .left_out = DH},
    {&qd_op_lstm_cell_backward, .lstm = {3, 17}, .left_out = LATER_DH},
    {&qd_op_lstm_cell_backward, .lstm = {3, 17}, .left_out = LATER_DCELL},
    {&qd_op_lstm_cell_backward, .lstm = {3, 17}, .left_out = LATER_DH | LATER_DCELL},
    {&qd_op_lstm_cell_backward, .members = 2, .lstm = {100, 128}},

    LOSS_CASES(QD_CROSS_ENTROPY),
    LOSS_CASES(QD_SQUARED_ERROR),
    LOSS_CASES(QD_HINGE),
    LOSS_CASES(QD_LINEAR_LOSS),

    {&qd_op_add_scaled, .count = 1},
    {&qd_op_add_scaled, QD_ONE_BAD, .count = 1031},
    {&qd_op_add_scaled, .members = 1, .count = LONG_RUN},

    {&qd_op_sum_squares, .count = 1},
    {&qd_op_sum_squares, .count = 36, .wide = true},
    {&qd_op_sum_squares, .count = 1031},
    {&qd_op_sum_squares, .count = 9001},
    {&qd_op_sum_squares, QD_ONE_BAD, .count = 67},
    {&qd_op_sum_squares, .members = 1, .count = 8 * LONG_RUN}, /* a DCGAN's gradient */

    {&qd_op_adam, .adam = {1, {0.9F, 0.999F, 1e-8F, 1}}},
    {&qd_op_adam, .adam = {1031, {0.5F, 0.999F, 0.1F, 5}}}, /* shows where epsilon is added */
    {&qd_op_adam, QD_COARSE, .adam = {67, {0, 0.99F, 1e-8F, 1e-5F}}}, /* and the norm's 1e-6 */
    {&qd_op_adam, .adam = {36, {0.5F, 0.99F, 1e-8F, 1}}, .wide = true},
    {&qd_op_adam, .adam = {36, {0, 0.99F, 1e-8F, 1, .max_weight = 0.3F}}},
    {&qd_op_adam, QD_ONE_BAD, .adam = {67, {0.5F, 0.99F, 1e-8F, 1, .max_weight = 0.3F}}},
    {&qd_op_adam, .members = 1, .adam = {LONG_RUN, {0.9F, 0.99F, 1e-8F, 0.1F}}},

    {&qd_op_all_finite, QD_ONE_BAD, .count = 1},
    {&qd_op_all_finite, QD_ONE_BAD, .count = 1031},
    {&qd_op_all_finite, QD_EXTREME, .count = 300},
    {&qd_op_all_finite, QD_ONE_BAD, 1, .count = LONG_RUN},
};
/* clang-format on */

const size_t qd_case_count = QD_COUNT(qd_cases);
