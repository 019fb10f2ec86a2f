/* A static graph of operations, for a group of networks at once. Layers lower to its nodes, and so
 * do their gradients, which can therefore be differentiated again.
 *
 * The group's members are implicit, and the rows of a batch are given when a program runs. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/shape.h"
#include "kernels/backend.h"

/* A node's index; 0 is none. */
typedef int qd_value;

typedef enum {
    QD_OP_NONE,
    /* These name memory, and compute nothing. */
    QD_OP_INPUT,
    QD_OP_PART, /* a further result of the node in[0] */
    QD_OP_RESHAPE,
    QD_OP_BATCHES,
    /* A linear map, its adjoint, and the gradient of its weights: each differentiates into the
     * other two. */
    QD_OP_MATMUL,
    QD_OP_MATMUL_DX,
    QD_OP_MATMUL_DW,
    QD_OP_CONV,
    QD_OP_CONV_DX,
    QD_OP_CONV_DW,

    QD_OP_ACTIVATE,
    QD_OP_ACTIVATE_DX,
    QD_OP_ACTIVATION_CURVATURE,
    QD_OP_ADD,
    QD_OP_MULTIPLY,
    QD_OP_SCALE,
    QD_OP_FILL,
    QD_OP_SOFTMAX,
    QD_OP_DROPOUT,
    QD_OP_GUMBEL,
    QD_OP_GUMBEL_SOFTMAX,
    QD_OP_GUMBEL_SOFTMAX_DX,

    QD_OP_JOIN_BATCHES,
    QD_OP_CONCAT,
    QD_OP_SLICE,
    QD_OP_PAD,
    QD_OP_UPSAMPLE,
    QD_OP_SUM_POOL,
    QD_OP_MAX_POOL,
    QD_OP_MAX_POOL_DX,

    QD_OP_BATCH_NORM,
    QD_OP_BATCH_NORM_DX,
    QD_OP_SPECTRAL_NORM,
    QD_OP_SPECTRAL_NORM_DW,
    QD_OP_LSTM,
    QD_OP_LSTM_DX,

    QD_OP_NORMAL,
    QD_OP_LOAD_BATCH,
    QD_OP_AUGMENT,
    QD_OP_AUGMENT_DX,
    QD_OP_ONE_HOT,
    QD_OP_LOSS,
    QD_OP_COUNT
} qd_opcode;

typedef enum {
    QD_INFER,        /* running statistics, and no dropout */
    QD_TRAIN_FROZEN, /* the batch's statistics, and dropout; the parameters stay as they are */
    QD_TRAIN,        /* the same, and the buffers of batch norm and spectral norm advance */
} qd_mode;

/* A member's words: `batches` batches of samples of that shape, and then `fixed` more. Weights have
 * only the latter. */
typedef struct {
    qd_shape shape;
    int batches;
    size_t fixed;
} qd_extent;

static inline size_t qd_extent_words(qd_extent extent, int rows)
{
    return (size_t)extent.batches * rows * qd_shape_size(extent.shape) + extent.fixed;
}

/* Each operation uses a few of these, as its function in ops.h says. */
typedef struct {
    int binding;
    size_t offset;
    int kernel, stride, padding;
    qd_activation activation;
    float number; /* a slope, rate, factor, temperature or constant */
    float target;
    qd_axes axes; /* of one sample, or of weights */
    int first, scale_y, scale_x;
    uint32_t stream, kinds;
    qd_mode mode;
    const qd_samples *samples;
} qd_attributes;

enum { QD_MAX_INPUTS = 5, QD_MAX_PARTS = 3 };

typedef struct {
    qd_opcode op;
    qd_value in[QD_MAX_INPUTS];
    qd_extent size;
    qd_attributes with;
    qd_extent scratch; /* what it needs only while it runs */
    qd_value parts[QD_MAX_PARTS];
    int layer; /* for messages: the graph's, when it was added */
} qd_node;

/* Starts zeroed. Additions do not fail one by one: after a failure they give 0, and compiling
 * reports it. */
typedef struct {
    qd_bytes nodes;
    int count; /* of nodes, and so the last one's index */
    int layer; /* for the caller to set; after a failure it is that of the node at fault */
    qd_error failure;
} qd_graph;

void qd_graph_release(qd_graph *graph);
bool qd_graph_check(const qd_graph *graph, qd_error *err);
/* Records bad input, unless the graph has failed already, and gives 0. */
QD_PRINTF(2) qd_value qd_graph_reject(qd_graph *graph, const char *format, ...);

const char *qd_op_name(qd_opcode op);
const char *qd_activation_name(qd_activation activation);

/* A copy, since additions move the nodes. Node 0 is empty. */
qd_node qd_graph_node(const qd_graph *graph, qd_value value);
qd_value qd_graph_add(qd_graph *graph, qd_node node);
/* Gives the node its next further result. */
qd_value qd_graph_add_part(qd_graph *graph, qd_value of, qd_extent size);

static inline qd_extent qd_extent_of(const qd_graph *graph, qd_value value)
{
    return qd_graph_node(graph, value).size;
}

static inline qd_shape qd_shape_of(const qd_graph *graph, qd_value value)
{
    return qd_graph_node(graph, value).size.shape;
}

/* For each value up to that one, whether it is that one or is needed for it. The caller frees it.
 * NULL if the graph has failed. */
bool *qd_graph_ancestors(qd_graph *graph, qd_value value);

/* A value, and the gradient of some loss with respect to it. */
typedef struct {
    qd_value value, gradient;
} qd_cotangent;

/* Adds the nodes that carry cotangents[count] back to each of wrt[wanted], and writes those
 * gradients. An operation on the way that has no rule is bad input. */
void qd_gradients(qd_graph *graph, const qd_cotangent *cotangents, int count, const qd_value *wrt,
                  int wanted, qd_value *gradients);
