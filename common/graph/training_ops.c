/* Where a training step starts and ends: noise, real samples, augmentation, classes and the loss.
 */
#include "common/graph/op_table.h"

qd_value qd_normal(qd_graph *g, qd_value keys, qd_shape shape)
{
    return qd_graph_add(g, (qd_node){QD_OP_NORMAL, {keys}, {shape, 1}});
}

void qd_run_normal(const qd_op_call *c)
{
    c->ops->normal(c->backend, c->members, c->y, c->in[0], qd_call_words(c));
}

qd_value qd_load_batch(qd_graph *g, const qd_samples *samples, qd_value picks, qd_shape shape)
{
    return qd_graph_add(g,
                        (qd_node){QD_OP_LOAD_BATCH, {picks}, {shape, 1}, .with.samples = samples});
}

void qd_run_load_batch(const qd_op_call *c)
{
    c->ops->load_batch(c->backend, c->members, c->y, *c->node->with.samples, c->in[0], c->rows);
}

qd_value qd_augment(qd_graph *g, qd_value x, qd_value keys, uint32_t stream, uint32_t kinds,
                    float probability)
{
    qd_extent size = qd_extent_of(g, x);
    return qd_graph_add(g, (qd_node){QD_OP_AUGMENT,
                                     {x, keys},
                                     size,
                                     {.number = probability, .stream = stream, kinds},
                                     .scratch = {{1, 1, 1}, size.batches}});
}

void qd_run_augment(const qd_op_call *c)
{
    qd_shape image = c->node->size.shape;
    c->ops->augment(c->backend, c->members, c->y, c->in[0], c->in[1], c->scratch,
                    (qd_augmentation){qd_call_rows(c), image.channels, image.height, image.width,
                                      c->node->with.kinds, c->node->with.stream,
                                      c->node->op == QD_OP_AUGMENT_DX, c->node->with.number});
}

void qd_augment_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    dx[0] = qd_graph_add(
        g, (qd_node){QD_OP_AUGMENT_DX, {dy, node->in[1]}, node->size, node->with, node->scratch});
}

qd_value qd_one_hot(qd_graph *g, qd_value labels, int classes)
{
    qd_extent size = {{classes, 1, 1}, qd_extent_of(g, labels).batches};
    return qd_graph_add(g, (qd_node){QD_OP_ONE_HOT, {labels}, size});
}

void qd_run_one_hot(const qd_op_call *c)
{
    c->ops->one_hot(c->backend, c->members, c->y, c->in[0], qd_call_rows(c),
                    c->node->size.shape.channels);
}

qd_value qd_loss(qd_graph *g, qd_value logits, qd_value choices, qd_value total, float target,
                 float scale)
{
    return qd_graph_add(g, (qd_node){QD_OP_LOSS,
                                     {logits, choices, total},
                                     qd_extent_of(g, logits),
                                     {.number = scale, .target = target}});
}

void qd_run_loss(const qd_op_call *c)
{
    c->ops->loss(c->backend, c->members, c->in[2], c->y, c->in[0], c->in[1], qd_call_rows(c),
                 c->node->with.target, c->node->with.number);
}
