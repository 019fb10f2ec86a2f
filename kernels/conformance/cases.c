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
    {&qd_op_activate, QD_NONFINITE, .units = {4, 33, 2, activation, 0.2F}}

#define BACKWARD_CASES(activation)                                                                 \
    {&qd_op_activate_backward, .units = {19, 37, 1, activation, 0.2F}},                            \
    {&qd_op_activate_backward, QD_COARSE, .units = {9, 3, 35, activation, 0.01F}}

#define CONVOLUTION_CASES(op)                                                                      \
    {&(op), WINDOW(1, 1, 1, 1, 1, 1, 1, 0)},                                                       \
    {&(op), WINDOW(2, 3, 7, 5, 5, 3, 1, 1)},                                                       \
    {&(op), WINDOW(3, 2, 10, 9, 3, 4, 2, 1)},            /* a last column that no window sees */   \
    {&(op), WINDOW(2, 2, 8, 7, 2, 2, 3, 0)},             /* gaps between windows */                \
    {&(op), WINDOW(2, 1, 2, 3, 3, 5, 1, 2)},             /* a kernel larger than the image */      \
    {&(op), WINDOW(3, 4, 4, 4, 2, 4, 1, 0)},             /* one output for each channel */         \
    {&(op), QD_COARSE, 2, WINDOW(5, 1, 16, 15, 3, 3, 1, 1)},  /* several tiles on the CPU */       \
    {&(op), QD_COARSE, 2, WINDOW(4, 16, 8, 8, 16, 4, 2, 1)},  /* tensor-core sizes */              \
    {&(op), QD_ORDINARY, 1, WINDOW(4, 16, 8, 8, 16, 4, 2, 1)}

#define POOLING_CASES(op)                                                                          \
    {&(op), WINDOW(1, 1, 1, 1, 1, 1, 1, 0)},                                                       \
    {&(op), WINDOW(3, 2, 7, 9, 2, 2, 2, 0)},                                                       \
    {&(op), WINDOW(2, 2, 8, 9, 2, 2, 3, 0)},                                                       \
    {&(op), QD_COARSE, WINDOW(2, 3, 9, 8, 3, 3, 2, 0)},  /* ties in overlapping windows */         \
    {&(op), QD_NONFINITE, WINDOW(2, 3, 6, 7, 3, 2, 1, 0)}

const qd_case qd_cases[] = {
    {&qd_op_choose, .count = 1},
    {&qd_op_choose, QD_NONFINITE, .count = 1031},

    {&qd_op_normal, .count = 1},
    {&qd_op_normal, .count = 6},
    {&qd_op_normal, .count = 1027},
    {&qd_op_normal, .members = 1, .count = LONG_RUN},

    {&qd_op_batch, .batch = {1, 1, 1, QD_SAMPLE_BYTES}},
    {&qd_op_batch, .batch = {9, 101, 67, QD_SAMPLE_BYTES}},
    {&qd_op_batch, .batch = {12, 5, 3, QD_SAMPLE_BYTES}}, /* wraps round twice */
    {&qd_op_batch, .batch = {33, 70, 5, QD_SAMPLE_FLOATS}},

    {&qd_op_product, .product = {1, 1, 1, false, false}},
    {&qd_op_product, .product = {7, 33, 5, false, false}},
    {&qd_op_product, .product = {7, 33, 5, false, true}},
    {&qd_op_product, .product = {7, 33, 5, true, false}},
    {&qd_op_product, .product = {7, 33, 5, true, true}},
    {&qd_op_product, .product = {20, 1, 64, false, true}}, /* a discriminator's last layer */
    {&qd_op_product, .product = {20, 64, 1, false, false}},
    {&qd_op_product, .product = {1, 64, 20, true, false}},
    {&qd_op_product, QD_COARSE, .product = {3, 17, 785, false, true}},
    {&qd_op_product, QD_COARSE, 2, .product = {100, 64, 256, false, true}}, /* tensor-core sizes */
    {&qd_op_product, QD_COARSE, 2, .product = {100, 256, 64, false, false}},
    {&qd_op_product, QD_ORDINARY, 2, .product = {64, 256, 100, true, false}},
    {&qd_op_product, QD_COARSE, CROWD, .product = {1, 2, 3, false, true}},

    FORWARD_CASES(QD_IDENTITY),
    FORWARD_CASES(QD_RELU),
    FORWARD_CASES(QD_LEAKY_RELU),
    FORWARD_CASES(QD_TANH),
    FORWARD_CASES(QD_SIGMOID),
    {&qd_op_activate, .units = {1, 1, 1, QD_TANH, 0}},
    {&qd_op_activate, .members = 2, .units = {LONG_RUN / 7, 7, 1, QD_LEAKY_RELU, 0.2F}},
    {&qd_op_activate, .members = CROWD, .units = {1, 2, 1, QD_LEAKY_RELU, 0.2F}},

    BACKWARD_CASES(QD_IDENTITY),
    BACKWARD_CASES(QD_RELU),
    BACKWARD_CASES(QD_LEAKY_RELU),
    BACKWARD_CASES(QD_TANH),
    BACKWARD_CASES(QD_SIGMOID),
    {&qd_op_activate_backward, .units = {1, 1, 1, QD_TANH, 0}},
    {&qd_op_activate_backward, .members = 2, .units = {100, 256, 1, QD_LEAKY_RELU, 0.2F}},

    CONVOLUTION_CASES(qd_op_convolve),
    CONVOLUTION_CASES(qd_op_convolve_backward),
    CONVOLUTION_CASES(qd_op_convolve_filter_gradient),

    POOLING_CASES(qd_op_max_pool),
    POOLING_CASES(qd_op_max_pool_backward),

    {&qd_op_bce, .bce = {1, 1}},
    {&qd_op_bce, .bce = {100, 0}},
    {&qd_op_bce, .bce = {777, 0.9F}},
    {&qd_op_bce, QD_EXTREME, .bce = {300, 0}},
    {&qd_op_bce, QD_EXTREME, .bce = {7, 1}},
    {&qd_op_bce, QD_ONE_BAD, .bce = {35, 0}},
    {&qd_op_bce, QD_ONE_BAD, .bce = {35, 1}},

    {&qd_op_adam, .adam = {1, {0.9F, 0.999F, 1e-8F}}},
    {&qd_op_adam, .adam = {1031, {0.5F, 0.999F, 0.1F}}}, /* shows where epsilon is added */
    {&qd_op_adam, QD_COARSE, .adam = {67, {0, 0.99F, 1e-8F}}},
    {&qd_op_adam, .members = 1, .adam = {LONG_RUN, {0.9F, 0.99F, 1e-8F}}},

    {&qd_op_all_finite, QD_ONE_BAD, .count = 1},
    {&qd_op_all_finite, QD_ONE_BAD, .count = 1031},
    {&qd_op_all_finite, QD_EXTREME, .count = 300},
    {&qd_op_all_finite, QD_ONE_BAD, 1, .count = LONG_RUN},
};
/* clang-format on */

const size_t qd_case_count = QD_COUNT(qd_cases);
