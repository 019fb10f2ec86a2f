/* All that the graph knows of each operation. Only this folder includes it. */
#pragma once

#include "common/graph/ops.h"

/* A node, with its memory found. A span is empty where the node has no such operand or part. */
typedef struct {
    qd_backend *backend;
    const qd_backend_ops *ops;
    const qd_node *nodes, *node; /* all of them, by their values, and this one */
    int members, rows;           /* of one batch */
    float momentum;
    qd_span y, in[QD_MAX_INPUTS], parts[QD_MAX_PARTS], scratch;
} qd_op_call;

static inline qd_extent qd_input_extent(const qd_op_call *c, int input)
{
    return c->nodes[c->node->in[input]].size;
}

/* The samples in all the result's batches, and its words. */
static inline int qd_call_rows(const qd_op_call *c)
{
    return c->rows * c->node->size.batches;
}

static inline size_t qd_call_words(const qd_op_call *c)
{
    return qd_extent_words(c->node->size, c->rows);
}

static inline void qd_call_copy(const qd_op_call *c, qd_span to, qd_span from, size_t words)
{
    c->ops->copy_columns(c->backend, c->members, to, from,
                         (qd_strided_copy){1, words, words, words});
}

static inline void qd_call_fill(const qd_op_call *c, qd_span y, size_t words, float constant)
{
    c->ops->elementwise(c->backend, c->members, y, (qd_span){0}, (qd_span){0}, words,
                        (qd_arithmetic){QD_FILLED, constant});
}

/* The layout that the backend gives biases and batch norm: each step of a sequence is a row. */
static inline qd_bias_act qd_features_of(qd_shape shape, int rows)
{
    qd_axes axes = qd_feature_axes(shape);
    return (qd_bias_act){rows * axes.outer, axes.middle, axes.inner};
}

/* Of a window that slides over `large` and gives `small`. */
static inline qd_conv_shape qd_window_of(qd_attributes with, int rows, qd_shape large,
                                         qd_shape small)
{
    return (qd_conv_shape){rows,         large.channels, large.height, large.width, small.channels,
                           small.height, small.width,    with.kernel,  with.stride, with.padding};
}

typedef void qd_run_rule(const qd_op_call *);
/* Given the gradient dy of the node's value y, sets dx[i] to that of each input that has one. Those
 * that nothing needs cost nothing, as the planner prunes them. */
typedef void qd_gradient_rule(qd_graph *g, const qd_node *node, qd_value y, qd_value dy,
                              qd_value *dx);

typedef enum {
    QD_SEPARATE,
    QD_MAY_OVERWRITE, /* y may be in[0] */
    QD_OVERWRITES,    /* y starts as in[0], which the planner copies if it is needed later */
} qd_placement;

typedef struct {
    const char *name;
    qd_run_rule *run;           /* NULL if it only names memory */
    qd_gradient_rule *gradient; /* NULL if it has none */
    qd_placement placement;
    bool optional_parts; /* it writes all of them or none; otherwise it always writes them */
} qd_op;

extern const qd_op qd_ops[QD_OP_COUNT];

qd_run_rule qd_run_matmul, qd_run_conv, qd_run_activate, qd_run_activate_dx, qd_run_curvature,
    qd_run_arithmetic, qd_run_softmax, qd_run_dropout, qd_run_join_batches, qd_run_concat,
    qd_run_slice, qd_run_pad, qd_run_upsample, qd_run_max_pool, qd_run_max_pool_dx,
    qd_run_batch_norm, qd_run_batch_norm_dx, qd_run_spectral_norm, qd_run_spectral_norm_dw,
    qd_run_lstm, qd_run_lstm_dx, qd_run_normal, qd_run_load_batch, qd_run_one_hot, qd_run_loss,
    qd_run_gumbel_softmax, qd_run_gumbel_softmax_dx, qd_run_augment;

qd_gradient_rule qd_reshape_gradient, qd_batches_gradient, qd_linear_gradient, qd_activate_gradient,
    qd_activate_dx_gradient, qd_add_gradient, qd_multiply_gradient, qd_same_op_gradient,
    qd_softmax_gradient, qd_join_batches_gradient, qd_concat_gradient, qd_adjoint_gradient,
    qd_max_pool_gradient, qd_batch_norm_gradient, qd_spectral_norm_gradient, qd_lstm_gradient,
    qd_gumbel_softmax_gradient, qd_augment_gradient;
