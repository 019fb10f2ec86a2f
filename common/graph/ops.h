/* The operations that a graph is built from. Callers check shapes; a bad one here is a bug. */
#pragma once

#include "common/graph/graph.h"

#define QD_NORM_EPSILON 1e-5F
#define QD_NORM_MOMENTUM 0.1F

/* Memory that the caller gives when a program runs: `offset` words into the span of that number.
 * Asking again gives the same value, so that its gradients add up. */
qd_value qd_input(qd_graph *g, int binding, size_t offset, qd_extent size);
/* One batch of samples there. */
qd_value qd_input_batch(qd_graph *g, int binding, qd_shape shape);

/* A sample as [before, features, after]. An image's features are its channels, and a sequence's the
 * values of a step. */
qd_axes qd_feature_axes(qd_shape shape);
qd_shape qd_with_features(qd_shape shape, int features);

/* Moving values: shape_ops.c. */
qd_value qd_reshape(qd_graph *g, qd_value x, qd_shape shape);
/* The batches of a and then those of b; and `count` of x's from `first` on. Neither copies. */
qd_value qd_join_batches(qd_graph *g, qd_value a, qd_value b);
qd_value qd_batches(qd_graph *g, qd_value x, int first, int count);
/* Along the features. */
qd_value qd_concat(qd_graph *g, qd_value a, qd_value b);
/* With a sample seen as `axes`: as much of the middle one, from `first` on, as fills `shape`. */
qd_value qd_slice(qd_graph *g, qd_value x, qd_axes axes, int first, qd_shape shape);
/* Its adjoint: `axes` are the result's, which has zeros around x. */
qd_value qd_pad(qd_graph *g, qd_value x, qd_axes axes, int first, qd_shape shape);
/* With the smaller sample seen as `axes`, [planes, height, width]: each of its values repeated, and
 * each block of the larger one summed. */
qd_value qd_upsample(qd_graph *g, qd_value x, qd_axes axes, int scale_y, int scale_x,
                     qd_shape shape);
qd_value qd_sum_pool(qd_graph *g, qd_value x, qd_axes axes, int scale_y, int scale_x,
                     qd_shape shape);
/* A row of features, repeated at each place of an image or step of a sequence like `shape`. */
qd_value qd_broadcast(qd_graph *g, qd_value row, qd_shape shape);
qd_value qd_max_pool(qd_graph *g, qd_value x, int kernel, int stride, qd_shape shape);

/* Linear maps that give `shape`: linear_ops.c. */
/* Weights [outputs, inputs], on a flattened image or on each step of a sequence. */
qd_value qd_matmul(qd_graph *g, qd_value x, qd_value weights, qd_shape shape);
/* The same with weights [inputs, outputs]. */
qd_value qd_matmul_dx(qd_graph *g, qd_value x, qd_value weights, qd_shape shape);
/* From `with`, the kernel, stride and padding. The second is the transposed convolution. */
qd_value qd_conv(qd_graph *g, qd_value x, qd_value filters, qd_attributes with, qd_shape shape);
qd_value qd_conv_dx(qd_graph *g, qd_value x, qd_value filters, qd_attributes with, qd_shape shape);

/* Value by value, on operands of one size: elementwise_ops.c. */
/* One for each feature. */
qd_value qd_add_bias(qd_graph *g, qd_value x, qd_value bias);
qd_value qd_activate(qd_graph *g, qd_value x, qd_activation activation, float slope);
qd_value qd_add(qd_graph *g, qd_value a, qd_value b);
qd_value qd_multiply(qd_graph *g, qd_value a, qd_value b);
qd_value qd_scale(qd_graph *g, qd_value x, float factor);
qd_value qd_fill(qd_graph *g, qd_extent size, float constant);
/* Over the features. */
qd_value qd_softmax(qd_graph *g, qd_value x);
/* `keys` holds each member's qd_key, and `stream` tells apart the masks that share it. */
qd_value qd_dropout(qd_graph *g, qd_value x, qd_value keys, uint32_t stream, float rate);
/* Gumbel noise from two values of standard normal noise. */
qd_value qd_gumbel(qd_graph *g, qd_value a, qd_value b);
/* Of a row, with a qd_layout_code for each value. Only x gets a gradient: the straight-through one,
 * at that temperature. */
qd_value qd_gumbel_softmax(qd_graph *g, qd_value x, qd_value gumbel, qd_value layout,
                           float temperature);

/* Normalising: norm_ops.c. Each batch has statistics of its own. */
typedef struct {
    qd_value scale, shift, running_mean, running_variance;
} qd_norm_values;

qd_value qd_batch_norm(qd_graph *g, qd_value x, qd_norm_values parameters, qd_mode mode);
/* Of weights seen as `axes`, with the vectors of the power iteration. */
qd_value qd_spectral_norm(qd_graph *g, qd_value weights, qd_value u, qd_value v, qd_axes axes,
                          qd_mode mode);

/* One layer from a zero state, which gives every step: lstm_ops.c. */
typedef struct {
    qd_value weights, bias, recurrent_weights, recurrent_bias;
} qd_lstm_values;

qd_value qd_lstm(qd_graph *g, qd_value x, qd_lstm_values parameters, int hidden);

/* Where a step starts and ends: training_ops.c. */
/* A batch of noise from each member's qd_key, and of samples from its qd_batch_pick. The samples
 * must outlive the program. */
qd_value qd_normal(qd_graph *g, qd_value keys, qd_shape shape);
qd_value qd_load_batch(qd_graph *g, const qd_samples *samples, qd_value picks, qd_shape shape);
/* Of images, by the `kinds` of qd_augmentation. `keys` and `stream` are as for dropout. */
qd_value qd_augment(qd_graph *g, qd_value x, qd_value keys, uint32_t stream, uint32_t kinds,
                    float probability);
/* From one value a row, which is the number of its class. */
qd_value qd_one_hot(qd_graph *g, qd_value labels, int classes);
/* Adds `scale` times the logits' summed loss, by each member's qd_loss_choice, to its `total`. The
 * value is the gradient of that with respect to the logits. */
qd_value qd_loss(qd_graph *g, qd_value logits, qd_value choices, qd_value total, float target,
                 float scale);
