#include "common/net/pass.h"

#include "common/net/stage.h"

static void copy(const qd_stage *s, qd_span to, qd_span from)
{
    s->ops->transpose(s->backend, s->members, to, from,
                      (qd_axes){1, s->rows, qd_shape_size(s->layer->in)});
}

static void copy_forward(const qd_stage *s)
{
    copy(s, s->y, s->x);
}

static void copy_backward(const qd_stage *s)
{
    copy(s, s->dx, s->dy);
}

static void drop(const qd_stage *s, qd_span to, qd_span from)
{
    if (s->flow->mode == QD_INFER)
        copy(s, to, from);
    else
        s->ops->dropout(s->backend, s->members, to, from, s->flow->keys,
                        (size_t)s->rows * qd_shape_size(s->layer->in),
                        1 + s->flow->stream * QD_MAX_LAYERS + s->index, (float)s->layer->spec.rate);
}

static void dropout_forward(const qd_stage *s)
{
    drop(s, s->y, s->x);
}

static void dropout_backward(const qd_stage *s)
{
    drop(s, s->dx, s->dy);
}

static void pool_forward(const qd_stage *s)
{
    s->ops->max_pool(s->backend, s->members, s->y, s->x,
                     qd_stage_window(s, s->layer->in, s->layer->out));
}

static void pool_backward(const qd_stage *s)
{
    s->ops->max_pool_backward(s->backend, s->members, s->dx, s->dy, s->x,
                              qd_stage_window(s, s->layer->in, s->layer->out));
}

static qd_upsample_shape zoom_of(const qd_stage *s)
{
    qd_shape in = s->layer->in;
    const qd_layer_spec *spec = &s->layer->spec;
    return spec->kind == QD_LAYER_REPEAT
               ? (qd_upsample_shape){s->rows, 1, qd_shape_size(in), spec->steps, 1}
               : (qd_upsample_shape){s->rows * in.channels, in.height, in.width, spec->scale,
                                     spec->scale};
}

static void zoom_forward(const qd_stage *s)
{
    s->ops->upsample(s->backend, s->members, s->y, s->x, zoom_of(s));
}

static void zoom_backward(const qd_stage *s)
{
    s->ops->upsample_backward(s->backend, s->members, s->dx, s->dy, zoom_of(s));
}

/* The features of a sequence are its values, and each step counts as a row. */
static qd_bias_act units_of(qd_shape shape, int rows)
{
    return shape.sequence ? (qd_bias_act){rows * shape.height, shape.width, 1}
                          : (qd_bias_act){rows, shape.channels, shape.height * shape.width};
}

static size_t norm_words(const qd_layer *layer, int rows, bool with_backward)
{
    (void)with_backward;
    return (size_t)QD_MAX_BATCHES * 2 * units_of(layer->in, rows).channels;
}

static qd_norm norm_of(const qd_stage *s)
{
    const qd_flow *flow = s->flow;
    int batches = flow->mode == QD_INFER ? 1 : flow->batches;
    qd_bias_act units = units_of(s->layer->in, s->rows / batches);
    return (qd_norm){batches,
                     units.rows,
                     units.channels,
                     units.area,
                     QD_NORM_EPSILON,
                     flow->mode == QD_INFER,
                     flow->mode == QD_TRAIN ? flow->momentum : 0};
}

static qd_norm_state norm_state(const qd_stage *s)
{
    return (qd_norm_state){qd_stage_parameter(s, QD_WEIGHT), qd_stage_parameter(s, QD_BIAS),
                           qd_stage_parameter(s, QD_RUNNING_MEAN),
                           qd_stage_parameter(s, QD_RUNNING_VARIANCE), s->kept};
}

static void norm_forward(const qd_stage *s)
{
    s->ops->batch_norm(s->backend, s->members, s->y, s->x, norm_state(s), norm_of(s));
}

static void norm_backward(const qd_stage *s)
{
    s->ops->batch_norm_backward(s->backend, s->members, s->dx, qd_stage_gradient(s, QD_WEIGHT),
                                qd_stage_gradient(s, QD_BIAS), s->dy, s->x, norm_state(s),
                                norm_of(s));
}

static qd_stage_ops ops_of(const qd_layer *layer)
{
    switch (layer->spec.kind) {
    case QD_LAYER_LINEAR:
    case QD_LAYER_CONVOLUTION:
    case QD_LAYER_TRANSPOSED_CONVOLUTION:
        return qd_weighted_ops;
    case QD_LAYER_LSTM:
        return qd_lstm_ops;
    case QD_LAYER_LAST_STEP:
        return qd_last_step_ops;
    case QD_LAYER_BATCH_NORM:
        return (qd_stage_ops){norm_forward, norm_backward, norm_words};
    case QD_LAYER_MAX_POOL:
        return (qd_stage_ops){pool_forward, pool_backward};
    case QD_LAYER_UPSAMPLE:
    case QD_LAYER_REPEAT:
        return (qd_stage_ops){zoom_forward, zoom_backward};
    case QD_LAYER_DROPOUT:
        return (qd_stage_ops){dropout_forward, dropout_backward};
    default: /* a change of shape, or an activation that works on a copy */
        return (qd_stage_ops){copy_forward, copy_backward};
    }
}

/* Whether the layer is an activation that runs in place on the output of the layer before. */
static bool is_fused(const qd_net *net, int index)
{
    if (index == 0 || index == net->count)
        return false;
    qd_activation activation = qd_layer_activation(&net->layers[index]);
    return activation != QD_IDENTITY && !qd_activation_needs_input(activation) &&
           qd_layer_activation(&net->layers[index - 1]) == QD_IDENTITY;
}

static qd_stage stage_at(const qd_pass *pass, const qd_flow *flow, int index)
{
    int next = index + 1 + is_fused(pass->net, index + 1);
    return (qd_stage){
        .backend = pass->backend,
        .ops = pass->backend->ops,
        .flow = flow,
        .layer = &pass->net->layers[index],
        .index = index,
        .members = flow->members,
        .rows = flow->rows,
        .most_rows = pass->rows,
        .x = index == 0 ? flow->input : pass->inputs[index],
        .y = next == pass->net->count ? flow->output : pass->inputs[next],
        .kept = pass->kept[index],
    };
}

/* The activation that ends the stage. */
static qd_bias_act ending_of(const qd_net *net, const qd_stage *s)
{
    const qd_layer *last = s->layer + is_fused(net, s->index + 1);
    qd_bias_act units = units_of(s->layer->out, s->rows);
    units.activation = qd_layer_activation(last);
    units.slope = units.activation == QD_LEAKY_RELU ? (float)last->spec.slope : 0;
    return units;
}

/* The bias that goes with that activation, within parameters or their gradient. */
static qd_span bias_in(qd_span parameters, const qd_layer *layer)
{
    bool added_here =
        ops_of(layer).forward == qd_weighted_ops.forward && qd_layer_has(layer, QD_BIAS);
    return added_here ? qd_span_at(parameters, layer->at[QD_BIAS]) : (qd_span){0};
}

void qd_pass_init(qd_pass *pass, qd_arena *arena, const qd_net *net, int members, int rows,
                  bool with_backward)
{
    *pass = (qd_pass){.backend = arena->backend, .net = net, .rows = rows};
    size_t widest = 0;
    for (int i = 0; i < net->count; i++) {
        const qd_layer *layer = &net->layers[i];
        qd_stage_ops ops = ops_of(layer);
        size_t words = (size_t)rows * qd_shape_size(layer->in);
        size_t kept = ops.kept_words ? ops.kept_words(layer, rows, with_backward) : 0;
        if (i && !is_fused(net, i))
            pass->inputs[i] = qd_arena_take(arena, members, words);
        if (kept)
            pass->kept[i] = qd_arena_take(arena, members, kept);
        if (i || layer->spec.kind == QD_LAYER_BATCH_NORM)
            widest = QD_MAX(widest, words);
    }
    for (int i = 0; with_backward && i < 2; i++)
        pass->gradients[i] = qd_arena_take(arena, members, widest);
}

void qd_pass_forward(const qd_pass *pass, qd_flow flow)
{
    for (int index = 0; index < pass->net->count; index++) {
        if (is_fused(pass->net, index))
            continue;
        qd_stage s = stage_at(pass, &flow, index);
        qd_bias_act units = ending_of(pass->net, &s);
        qd_span bias = bias_in(flow.parameters, s.layer);
        ops_of(s.layer).forward(&s);
        if (bias.mem || units.activation != QD_IDENTITY)
            s.ops->activate(s.backend, s.members, s.y, bias, units);
    }
}

void qd_pass_backward(const qd_pass *pass, qd_flow flow, qd_span doutput, qd_span dparameters,
                      qd_span dinput)
{
    const qd_net *net = pass->net;
    int lowest = 0;
    while (!dinput.mem && !qd_layer_has(&net->layers[lowest], QD_WEIGHT))
        lowest++;
    qd_span dy = doutput;
    for (int index = net->count - 1, turn = 0; index >= lowest; index--) {
        if (is_fused(net, index))
            continue;
        qd_stage s = stage_at(pass, &flow, index);
        /* Batch norm always writes its input's gradient, wanted or not. */
        bool ends = index == lowest && (dinput.mem || s.layer->spec.kind != QD_LAYER_BATCH_NORM);
        s.dy = dy;
        s.dx = dy = ends ? dinput : pass->gradients[turn++ % 2];
        s.dparameters = dparameters;
        qd_bias_act units = ending_of(net, &s);
        qd_span dbias = bias_in(dparameters, s.layer);
        if (dbias.mem || units.activation != QD_IDENTITY)
            s.ops->activate_backward(s.backend, s.members, s.dy, dbias,
                                     qd_activation_needs_input(units.activation) ? s.x : s.y,
                                     units);
        ops_of(s.layer).backward(&s);
    }
}
