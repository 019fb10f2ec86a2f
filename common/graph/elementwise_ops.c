/* Biases, activations, arithmetic, softmax, dropout and Gumbel-softmax. */
#include "common/graph/op_table.h"

static qd_value add_like(qd_graph *g, qd_opcode op, qd_value a, qd_value b, qd_attributes with)
{
    return qd_graph_add(g, (qd_node){op, {a, b}, qd_extent_of(g, a), with});
}

qd_value qd_add_bias(qd_graph *g, qd_value x, qd_value bias)
{
    return add_like(g, QD_OP_ACTIVATE, x, bias, (qd_attributes){.activation = QD_IDENTITY});
}

/* It is fused with a bias just before it, whose own node is then pruned unless something else reads
 * it. That loses the activation's input, which a few need for their gradient. */
qd_value qd_activate(qd_graph *g, qd_value x, qd_activation activation, float slope)
{
    qd_node before = qd_graph_node(g, x);
    qd_attributes with = {.activation = activation, .number = slope};
    bool fuses = before.op == QD_OP_ACTIVATE && before.with.activation == QD_IDENTITY &&
                 !qd_activation_needs_input(activation);
    return fuses ? add_like(g, QD_OP_ACTIVATE, before.in[0], before.in[1], with)
                 : add_like(g, QD_OP_ACTIVATE, x, 0, with);
}

static qd_bias_act activation_of(const qd_op_call *c)
{
    qd_bias_act layout = qd_features_of(c->node->size.shape, qd_call_rows(c));
    layout.activation = c->node->with.activation;
    layout.slope = c->node->with.number;
    return layout;
}

void qd_run_activate(const qd_op_call *c)
{
    c->ops->activate(c->backend, c->members, c->y, c->in[1], activation_of(c));
}

void qd_activate_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    qd_activation activation = node->with.activation;
    qd_value at = activation == QD_IDENTITY               ? 0
                  : qd_activation_needs_input(activation) ? node->in[0]
                                                          : y;
    dx[0] = add_like(g, QD_OP_ACTIVATE_DX, dy, at, node->with);
    if (node->in[1])
        dx[1] = qd_graph_add_part(g, dx[0], qd_extent_of(g, node->in[1]));
}

void qd_run_activate_dx(const qd_op_call *c)
{
    if (c->in[1].mem || c->parts[0].mem)
        c->ops->activate_backward(c->backend, c->members, c->y, c->parts[0],
                                  c->in[1].mem ? c->in[1] : c->y, activation_of(c));
}

/* The node is in[0] times the activation's slope at in[1]. */
void qd_activate_dx_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy,
                             qd_value *dx)
{
    (void)y;
    qd_activation activation = node->with.activation;
    if (activation != QD_IDENTITY && activation != QD_RELU && activation != QD_LEAKY_RELU) {
        qd_value curvature = add_like(g, QD_OP_ACTIVATION_CURVATURE, node->in[1], 0, node->with);
        dx[1] = qd_multiply(g, qd_multiply(g, curvature, node->in[0]), dy);
    }
    dx[0] = node->in[1] ? add_like(g, QD_OP_ACTIVATE_DX, dy, node->in[1], node->with) : dy;
}

void qd_run_curvature(const qd_op_call *c)
{
    c->ops->activation_curvature(c->backend, c->members, c->y, c->in[0], qd_call_words(c),
                                 c->node->with.activation);
}

qd_value qd_add(qd_graph *g, qd_value a, qd_value b)
{
    return add_like(g, QD_OP_ADD, a, b, (qd_attributes){0});
}

qd_value qd_multiply(qd_graph *g, qd_value a, qd_value b)
{
    return add_like(g, QD_OP_MULTIPLY, a, b, (qd_attributes){0});
}

qd_value qd_scale(qd_graph *g, qd_value x, float factor)
{
    return add_like(g, QD_OP_SCALE, x, 0, (qd_attributes){.number = factor});
}

qd_value qd_fill(qd_graph *g, qd_extent size, float constant)
{
    return qd_graph_add(g, (qd_node){QD_OP_FILL, .size = size, .with.number = constant});
}

void qd_run_arithmetic(const qd_op_call *c)
{
    static const qd_arithmetic_kind kinds[] = {[QD_OP_ADD] = QD_SUM,
                                               [QD_OP_MULTIPLY] = QD_PRODUCT,
                                               [QD_OP_SCALE] = QD_SCALED,
                                               [QD_OP_FILL] = QD_FILLED,
                                               [QD_OP_GUMBEL] = QD_GUMBEL};
    c->ops->elementwise(c->backend, c->members, c->y, c->in[0], c->in[1], qd_call_words(c),
                        (qd_arithmetic){kinds[c->node->op], c->node->with.number});
}

void qd_add_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)g, (void)node, (void)y;
    dx[0] = dx[1] = dy;
}

void qd_multiply_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    for (int i = 0; i < 2; i++)
        dx[i] = qd_multiply(g, dy, node->in[!i]);
}

/* For an operation that multiplies each value by a constant. */
void qd_same_op_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    dx[0] = add_like(g, node->op, dy, node->in[1], node->with);
}

qd_value qd_softmax(qd_graph *g, qd_value x)
{
    return add_like(g, QD_OP_SOFTMAX, x, 0,
                    (qd_attributes){.axes = qd_feature_axes(qd_shape_of(g, x))});
}

void qd_run_softmax(const qd_op_call *c)
{
    qd_axes axes = c->node->with.axes;
    axes.outer *= qd_call_rows(c);
    c->ops->softmax(c->backend, c->members, c->y, c->in[0], axes);
}

/* y (dy - the sum over the features of y dy) */
void qd_softmax_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    qd_axes all = node->with.axes, one = {all.outer, 1, all.inner};
    qd_shape shape = node->size.shape;
    qd_value sums =
        qd_sum_pool(g, qd_multiply(g, y, dy), one, all.middle, 1, qd_with_features(shape, 1));
    qd_value spread = qd_upsample(g, qd_scale(g, sums, -1), one, all.middle, 1, shape);
    dx[0] = qd_multiply(g, qd_add(g, spread, dy), y);
}

qd_value qd_dropout(qd_graph *g, qd_value x, qd_value keys, uint32_t stream, float rate)
{
    return add_like(g, QD_OP_DROPOUT, x, keys, (qd_attributes){.number = rate, .stream = stream});
}

void qd_run_dropout(const qd_op_call *c)
{
    c->ops->dropout(c->backend, c->members, c->y, c->in[0], c->in[1], qd_call_words(c),
                    c->node->with.stream, c->node->with.number);
}

qd_value qd_gumbel(qd_graph *g, qd_value a, qd_value b)
{
    return add_like(g, QD_OP_GUMBEL, a, b, (qd_attributes){0});
}

qd_value qd_gumbel_softmax(qd_graph *g, qd_value x, qd_value gumbel, qd_value layout,
                           float temperature)
{
    return qd_graph_add(g, (qd_node){QD_OP_GUMBEL_SOFTMAX,
                                     {x, gumbel, layout},
                                     qd_extent_of(g, x),
                                     .with.number = temperature});
}

void qd_run_gumbel_softmax(const qd_op_call *c)
{
    c->ops->gumbel_softmax(c->backend, c->members, c->y, c->in[0], c->in[1], c->in[2],
                           qd_call_rows(c), qd_shape_size(c->node->size.shape));
}

void qd_gumbel_softmax_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy,
                                qd_value *dx)
{
    (void)y;
    const qd_value *in = node->in;
    dx[0] = qd_graph_add(
        g, (qd_node){QD_OP_GUMBEL_SOFTMAX_DX, {dy, in[0], in[1], in[2]}, node->size, node->with});
}

void qd_run_gumbel_softmax_dx(const qd_op_call *c)
{
    c->ops->gumbel_softmax_backward(c->backend, c->members, c->y, c->in[0], c->in[1], c->in[2],
                                    c->in[3], qd_call_rows(c), qd_shape_size(c->node->size.shape),
                                    c->node->with.number);
}
