/* Batch norm and spectral norm. In QD_TRAIN they also write to the buffers among their inputs. */
#include "common/graph/op_table.h"

qd_value qd_batch_norm(qd_graph *g, qd_value x, qd_norm_values p, qd_mode mode)
{
    qd_extent size = qd_extent_of(g, x);
    qd_value y =
        qd_graph_add(g, (qd_node){QD_OP_BATCH_NORM,
                                  {x, p.scale, p.shift, p.running_mean, p.running_variance},
                                  size,
                                  .with.mode = mode});
    size_t statistics = (size_t)size.batches * 2 * qd_feature_axes(size.shape).middle;
    qd_graph_add_part(g, y, (qd_extent){.fixed = statistics});
    return y;
}

static qd_norm norm_of(const qd_op_call *c)
{
    qd_mode mode = c->node->with.mode;
    qd_bias_act layout = qd_features_of(c->node->size.shape, c->rows);
    return (qd_norm){c->node->size.batches,
                     layout.rows,
                     layout.channels,
                     layout.area,
                     QD_NORM_EPSILON,
                     mode == QD_INFER,
                     mode == QD_TRAIN ? c->momentum : 0};
}

void qd_run_batch_norm(const qd_op_call *c)
{
    qd_norm_state state = {c->in[1], c->in[2], c->in[3], c->in[4], c->parts[0]};
    c->ops->batch_norm(c->backend, c->members, c->y, c->in[0], state, norm_of(c));
}

void qd_batch_norm_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    if (node->with.mode == QD_INFER)
        qd_graph_reject(g, "batch_norm has no gradient on its running statistics");
    dx[0] = qd_graph_add(g, (qd_node){QD_OP_BATCH_NORM_DX,
                                      {dy, node->in[0], node->in[1], node->parts[0]},
                                      node->size,
                                      node->with});
    for (int i = 1; i <= 2; i++)
        dx[i] = qd_graph_add_part(g, dx[0], qd_extent_of(g, node->in[i]));
}

void qd_run_batch_norm_dx(const qd_op_call *c)
{
    qd_norm_state state = {.scale = c->in[2], .statistics = c->in[3]};
    c->ops->batch_norm_backward(c->backend, c->members, c->y, c->parts[0], c->parts[1], c->in[0],
                                c->in[1], state, norm_of(c));
}

qd_value qd_spectral_norm(qd_graph *g, qd_value weights, qd_value u, qd_value v, qd_axes axes,
                          qd_mode mode)
{
    size_t scratch = axes.middle + (size_t)axes.outer * axes.inner + QD_SCRATCH_WORDS;
    qd_value normalised = qd_graph_add(g, (qd_node){QD_OP_SPECTRAL_NORM,
                                                    {weights, u, v},
                                                    qd_extent_of(g, weights),
                                                    {.axes = axes, .mode = mode},
                                                    {.fixed = scratch}});
    qd_graph_add_part(g, normalised, (qd_extent){.fixed = 1});
    return normalised;
}

void qd_run_spectral_norm(const qd_op_call *c)
{
    qd_spectral_state state = {c->y, c->in[1], c->in[2], c->parts[0], c->scratch};
    c->ops->spectral_norm(c->backend, c->members, state, c->in[0], c->node->with.axes,
                          c->node->with.mode == QD_TRAIN);
}

void qd_spectral_norm_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy,
                               qd_value *dx)
{
    dx[0] = qd_graph_add(g, (qd_node){QD_OP_SPECTRAL_NORM_DW,
                                      {dy, y, node->in[1], node->in[2], node->parts[0]},
                                      node->size,
                                      node->with,
                                      node->scratch});
}

void qd_run_spectral_norm_dw(const qd_op_call *c)
{
    qd_spectral_state state = {c->in[1], c->in[2], c->in[3], c->in[4], c->scratch};
    c->ops->spectral_norm_backward(c->backend, c->members, c->y, state, c->node->with.axes);
}
