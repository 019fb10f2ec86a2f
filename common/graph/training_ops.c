/* Where a training step starts and ends: noise, real samples, classes and the loss. */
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
