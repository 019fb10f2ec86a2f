/* Operations that move, repeat or pool values. */
#include "common/graph/op_table.h"

qd_axes qd_feature_axes(qd_shape shape)
{
    return shape.sequence ? (qd_axes){shape.height, shape.width, 1}
                          : (qd_axes){1, shape.channels, shape.height * shape.width};
}

qd_shape qd_with_features(qd_shape shape, int features)
{
    *(shape.sequence ? &shape.width : &shape.channels) = features;
    return shape;
}

qd_value qd_input(qd_graph *g, int binding, size_t offset, qd_extent size)
{
    for (qd_value known = 1; known <= g->count; known++) {
        qd_node node = qd_graph_node(g, known);
        if (node.op == QD_OP_INPUT && node.with.binding == binding && node.with.offset == offset)
            return known;
    }
    return qd_graph_add(g, (qd_node){QD_OP_INPUT, .size = size, .with = {binding, offset}});
}

qd_value qd_input_batch(qd_graph *g, int binding, qd_shape shape)
{
    return qd_input(g, binding, 0, (qd_extent){shape, 1});
}

static qd_value add_shaped(qd_graph *g, qd_opcode op, qd_value x, qd_attributes with,
                           qd_shape shape)
{
    return qd_graph_add(g, (qd_node){op, {x}, {shape, qd_extent_of(g, x).batches}, with});
}

qd_value qd_reshape(qd_graph *g, qd_value x, qd_shape shape)
{
    return qd_shape_equal(shape, qd_shape_of(g, x))
               ? x
               : add_shaped(g, QD_OP_RESHAPE, x, (qd_attributes){0}, shape);
}

void qd_reshape_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    dx[0] = qd_reshape(g, dy, qd_shape_of(g, node->in[0]));
}

qd_value qd_join_batches(qd_graph *g, qd_value a, qd_value b)
{
    qd_extent size = qd_extent_of(g, a);
    size.batches += qd_extent_of(g, b).batches;
    return qd_graph_add(g, (qd_node){QD_OP_JOIN_BATCHES, {a, b}, size});
}

/* The planner has most operands made where they belong. */
void qd_run_join_batches(const qd_op_call *c)
{
    qd_span to = c->y;
    for (int i = 0; i < 2; i++) {
        size_t words = qd_extent_words(qd_input_extent(c, i), c->rows);
        if (to.mem != c->in[i].mem || to.offset != c->in[i].offset)
            qd_call_copy(c, to, c->in[i], words);
        to = qd_span_at(to, words);
    }
}

void qd_join_batches_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy,
                              qd_value *dx)
{
    (void)y;
    int first = qd_extent_of(g, node->in[0]).batches;
    dx[0] = qd_batches(g, dy, 0, first);
    dx[1] = qd_batches(g, dy, first, node->size.batches - first);
}

qd_value qd_batches(qd_graph *g, qd_value x, int first, int count)
{
    return qd_graph_add(
        g, (qd_node){QD_OP_BATCHES, {x}, {qd_shape_of(g, x), count}, .with.first = first});
}

void qd_batches_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    qd_shape shape = node->size.shape;
    int before = node->with.first;
    int after = qd_extent_of(g, node->in[0]).batches - before - node->size.batches;
    dx[0] = before ? qd_join_batches(g, qd_fill(g, (qd_extent){shape, before}, 0), dy) : dy;
    if (after)
        dx[0] = qd_join_batches(g, dx[0], qd_fill(g, (qd_extent){shape, after}, 0));
}

/* Between a sample of the node's axes and a part of it, which starts `first` along the middle. */
static void copy_part(const qd_op_call *c, qd_span whole, qd_span part, qd_shape part_shape,
                      int first, bool into_whole)
{
    qd_axes axes = c->node->with.axes;
    size_t lines = (size_t)qd_call_rows(c) * axes.outer;
    size_t width = qd_shape_size(part_shape) / axes.outer, pitch = (size_t)axes.middle * axes.inner;
    whole = qd_span_at(whole, (size_t)first * axes.inner);
    if (into_whole)
        c->ops->copy_columns(c->backend, c->members, whole, part,
                             (qd_strided_copy){lines, width, pitch, width});
    else
        c->ops->copy_columns(c->backend, c->members, part, whole,
                             (qd_strided_copy){lines, width, width, pitch});
}

qd_value qd_concat(qd_graph *g, qd_value a, qd_value b)
{
    int first = qd_feature_axes(qd_shape_of(g, a)).middle;
    qd_shape shape =
        qd_with_features(qd_shape_of(g, a), first + qd_feature_axes(qd_shape_of(g, b)).middle);
    return qd_graph_add(g, (qd_node){QD_OP_CONCAT,
                                     {a, b},
                                     {shape, qd_extent_of(g, a).batches},
                                     {.axes = qd_feature_axes(shape), .first = first}});
}

void qd_run_concat(const qd_op_call *c)
{
    for (int i = 0; i < 2; i++)
        copy_part(c, c->y, c->in[i], qd_input_extent(c, i).shape, i * c->node->with.first, true);
}

void qd_concat_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    for (int i = 0; i < 2; i++)
        dx[i] = qd_slice(g, dy, node->with.axes, i * node->with.first, qd_shape_of(g, node->in[i]));
}

qd_value qd_slice(qd_graph *g, qd_value x, qd_axes axes, int first, qd_shape shape)
{
    return qd_shape_size(shape) == qd_shape_size(qd_shape_of(g, x))
               ? qd_reshape(g, x, shape)
               : add_shaped(g, QD_OP_SLICE, x, (qd_attributes){.axes = axes, .first = first},
                            shape);
}

void qd_run_slice(const qd_op_call *c)
{
    copy_part(c, c->in[0], c->y, c->node->size.shape, c->node->with.first, false);
}

qd_value qd_pad(qd_graph *g, qd_value x, qd_axes axes, int first, qd_shape shape)
{
    return add_shaped(g, QD_OP_PAD, x, (qd_attributes){.axes = axes, .first = first}, shape);
}

void qd_run_pad(const qd_op_call *c)
{
    qd_call_fill(c, c->y, qd_call_words(c), 0);
    copy_part(c, c->y, c->in[0], qd_input_extent(c, 0).shape, c->node->with.first, true);
}

qd_value qd_upsample(qd_graph *g, qd_value x, qd_axes axes, int scale_y, int scale_x,
                     qd_shape shape)
{
    qd_attributes with = {.axes = axes, .scale_y = scale_y, .scale_x = scale_x};
    return add_shaped(g, QD_OP_UPSAMPLE, x, with, shape);
}

qd_value qd_sum_pool(qd_graph *g, qd_value x, qd_axes axes, int scale_y, int scale_x,
                     qd_shape shape)
{
    qd_attributes with = {.axes = axes, .scale_y = scale_y, .scale_x = scale_x};
    return add_shaped(g, QD_OP_SUM_POOL, x, with, shape);
}

qd_value qd_broadcast(qd_graph *g, qd_value row, qd_shape shape)
{
    int features = qd_shape_size(qd_shape_of(g, row));
    qd_axes places = qd_feature_axes(shape);
    shape = qd_with_features(shape, features);
    return shape.sequence ? qd_upsample(g, row, (qd_axes){1, 1, features}, places.outer, 1, shape)
                          : qd_upsample(g, row, (qd_axes){features, 1, 1}, 1, places.inner, shape);
}

void qd_run_upsample(const qd_op_call *c)
{
    qd_attributes with = c->node->with;
    (c->node->op == QD_OP_UPSAMPLE ? c->ops->upsample : c->ops->upsample_backward)(
        c->backend, c->members, c->y, c->in[0],
        (qd_upsample_shape){qd_call_rows(c) * with.axes.outer, with.axes.middle, with.axes.inner,
                            with.scale_y, with.scale_x});
}

void qd_adjoint_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    static const qd_opcode adjoints[] = {[QD_OP_SLICE] = QD_OP_PAD,
                                         [QD_OP_PAD] = QD_OP_SLICE,
                                         [QD_OP_UPSAMPLE] = QD_OP_SUM_POOL,
                                         [QD_OP_SUM_POOL] = QD_OP_UPSAMPLE};
    (void)y;
    dx[0] = add_shaped(g, adjoints[node->op], dy, node->with, qd_shape_of(g, node->in[0]));
}

qd_value qd_max_pool(qd_graph *g, qd_value x, int kernel, int stride, qd_shape shape)
{
    return add_shaped(g, QD_OP_MAX_POOL, x, (qd_attributes){.kernel = kernel, .stride = stride},
                      shape);
}

void qd_run_max_pool(const qd_op_call *c)
{
    c->ops->max_pool(c->backend, c->members, c->y, c->in[0],
                     qd_window_of(c->node->with, qd_call_rows(c), qd_input_extent(c, 0).shape,
                                  c->node->size.shape));
}

void qd_max_pool_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    qd_value x = node->in[0];
    dx[0] = qd_graph_add(g, (qd_node){QD_OP_MAX_POOL_DX, {dy, x}, qd_extent_of(g, x), node->with});
}

void qd_run_max_pool_dx(const qd_op_call *c)
{
    c->ops->max_pool_backward(c->backend, c->members, c->y, c->in[0], c->in[1],
                              qd_window_of(c->node->with, qd_call_rows(c), c->node->size.shape,
                                           qd_input_extent(c, 0).shape));
}
