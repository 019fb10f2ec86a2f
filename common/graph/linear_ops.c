/* Matrix products and convolutions. Each relates a large sample, a small one and weights, and its
 * three operations each give one of those from the other two. */
#include "common/graph/op_table.h"

typedef enum { SMALL, LARGE, WEIGHTS } operand; /* what an operation gives, in the opcodes' order */

static qd_opcode family_of(qd_opcode op)
{
    return op >= QD_OP_CONV ? QD_OP_CONV : QD_OP_MATMUL;
}

static qd_value add_map(qd_graph *g, qd_opcode op, qd_value x, qd_value weights, qd_attributes with,
                        qd_shape shape)
{
    return qd_graph_add(g, (qd_node){op, {x, weights}, {shape, qd_extent_of(g, x).batches}, with});
}

qd_value qd_matmul(qd_graph *g, qd_value x, qd_value weights, qd_shape shape)
{
    return add_map(g, QD_OP_MATMUL, x, weights, (qd_attributes){0}, shape);
}

qd_value qd_matmul_dx(qd_graph *g, qd_value x, qd_value weights, qd_shape shape)
{
    return add_map(g, QD_OP_MATMUL_DX, x, weights, (qd_attributes){0}, shape);
}

/* A window that covers its whole image is a matrix product, which is faster and takes a whole
 * group in one launch. DCGAN's first and last layers are such. */
static bool covers(qd_attributes with, qd_shape large)
{
    return !with.padding && with.kernel == large.height && with.kernel == large.width;
}

qd_value qd_conv(qd_graph *g, qd_value x, qd_value filters, qd_attributes with, qd_shape shape)
{
    return covers(with, qd_shape_of(g, x)) ? qd_matmul(g, x, filters, shape)
                                           : add_map(g, QD_OP_CONV, x, filters, with, shape);
}

qd_value qd_conv_dx(qd_graph *g, qd_value x, qd_value filters, qd_attributes with, qd_shape shape)
{
    return covers(with, shape) ? qd_matmul_dx(g, x, filters, shape)
                               : add_map(g, QD_OP_CONV_DX, x, filters, with, shape);
}

/* The two that each operation takes. */
static const operand operands[][2] = {
    [SMALL] = {LARGE, WEIGHTS}, [LARGE] = {SMALL, WEIGHTS}, [WEIGHTS] = {SMALL, LARGE}};

/* small . (weights large) is linear in each of the three, so with dy in the place of the result,
 * the gradient of an input is the operation that gives that input. */
void qd_linear_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    qd_opcode family = family_of(node->op);
    const operand *taken = operands[node->op - family];
    qd_value values[3];
    values[node->op - family] = dy;
    for (int i = 0; i < 2; i++)
        values[taken[i]] = node->in[i];
    /* The weights' comes first, so that the sample that it reads is not kept for longer. */
    for (int i = 1; i >= 0; i--) {
        const operand *from = operands[taken[i]];
        dx[i] = qd_graph_add(g, (qd_node){family + taken[i],
                                          {values[from[0]], values[from[1]]},
                                          qd_extent_of(g, node->in[i]),
                                          node->with});
    }
}

static qd_extent extent_of(const qd_op_call *c, operand which)
{
    operand given = c->node->op - family_of(c->node->op);
    return which == given ? c->node->size : qd_input_extent(c, operands[given][1] == which);
}

void qd_run_matmul(const qd_op_call *c)
{
    qd_extent large = extent_of(c, LARGE), small = extent_of(c, SMALL);
    int steps = large.shape.sequence ? large.shape.height : 1;
    int rows = c->rows * large.batches * steps;
    int inputs = qd_shape_size(large.shape) / steps, outputs = qd_shape_size(small.shape) / steps;
    qd_matmul_shape shape = {rows, outputs, inputs, .transpose_b = true};
    if (c->node->op == QD_OP_MATMUL_DX)
        shape = (qd_matmul_shape){rows, inputs, outputs};
    else if (c->node->op == QD_OP_MATMUL_DW)
        shape = (qd_matmul_shape){outputs, inputs, rows, .transpose_a = true};
    c->ops->matmul(c->backend, c->members, c->y, c->in[0], c->in[1], shape);
}

void qd_run_conv(const qd_op_call *c)
{
    qd_extent large = extent_of(c, LARGE);
    qd_opcode op = c->node->op;
    (op == QD_OP_CONV      ? c->ops->conv
     : op == QD_OP_CONV_DX ? c->ops->conv_dx
                           : c->ops->conv_dw)(c->backend, c->members, c->y, c->in[0], c->in[1],
                                              qd_window_of(c->node->with, c->rows * large.batches,
                                                           large.shape, extent_of(c, SMALL).shape));
}
