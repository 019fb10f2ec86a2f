#include "common/net/pass.h"

/* A layer together with the activation after it, if there is one. */
typedef struct {
    const qd_layer *layer;
    int next; /* the layer that starts the next stage */
    qd_span x, y;
    qd_units units;
    qd_window window;
} stage;

static bool starts_stage(const qd_net *net, int index)
{
    return qd_layer_activation(&net->layers[index]) == QD_IDENTITY;
}

static stage stage_at(const qd_pass *pass, qd_flow flow, int index)
{
    const qd_net *net = pass->net;
    const qd_layer *layer = &net->layers[index];
    qd_shape in = layer->in, out = layer->out;
    stage s = {
        .layer = layer,
        .next = index + 1,
        .units = {flow.rows, out.channels, out.height * out.width, QD_IDENTITY, 0},
        .window = {flow.rows, in.channels, in.height, in.width, out.channels, out.height, out.width,
                   layer->kernel, layer->stride, layer->padding},
    };
    if (s.next < net->count && !starts_stage(net, s.next)) {
        s.units.activation = qd_layer_activation(&net->layers[s.next]);
        s.units.slope = (float)net->layers[s.next++].slope;
    }
    s.x = index == 0 ? flow.input : pass->inputs[index];
    s.y = s.next == net->count ? flow.output : pass->inputs[s.next];
    return s;
}

/* The layer's bias within parameters or their gradient; left out if either is absent. */
static qd_span bias_in(qd_span parameters, const qd_layer *layer)
{
    return qd_layer_has_parameters(layer) ? qd_span_at(parameters, layer->bias_at) : (qd_span){0};
}

void qd_pass_init(qd_pass *pass, qd_arena *arena, const qd_net *net, int members, int rows,
                  bool with_backward)
{
    *pass = (qd_pass){.backend = arena->backend, .net = net};
    size_t widest = 0;
    for (int i = 1; i < net->count; i++) {
        size_t words = (size_t)rows * qd_shape_size(net->layers[i].in);
        if (starts_stage(net, i)) {
            pass->inputs[i] = qd_arena_take(arena, members, words);
            widest = QD_MAX(widest, words);
        }
    }
    for (int i = 0; with_backward && i < 2; i++)
        pass->gradients[i] = qd_arena_take(arena, members, widest);
}

void qd_pass_forward(const qd_pass *pass, qd_flow flow)
{
    qd_backend *backend = pass->backend;
    const qd_backend_ops *ops = backend->ops;
    for (int index = 0; index < pass->net->count;) {
        stage s = stage_at(pass, flow, index);
        qd_span weights = qd_span_at(flow.parameters, s.layer->weight_at);
        qd_span bias = bias_in(flow.parameters, s.layer);
        if (s.layer->kind == QD_LAYER_LINEAR)
            ops->product(backend, flow.members, s.y, s.x, weights,
                         (qd_product){flow.rows, s.layer->outputs, qd_shape_size(s.layer->in),
                                      .transpose_b = true});
        else if (s.layer->kind == QD_LAYER_CONVOLUTION)
            ops->convolve(backend, flow.members, s.y, s.x, weights, s.window);
        else
            ops->max_pool(backend, flow.members, s.y, s.x, s.window);
        if (bias.mem || s.units.activation != QD_IDENTITY)
            ops->activate(backend, flow.members, s.y, bias, s.units);
        index = s.next;
    }
}

static void stage_backward(qd_backend *backend, qd_flow flow, const stage *s, qd_span dy,
                           qd_span dparameters, qd_span dx)
{
    const qd_backend_ops *ops = backend->ops;
    qd_span weights = qd_span_at(flow.parameters, s->layer->weight_at);
    qd_span dweights = qd_span_at(dparameters, s->layer->weight_at);
    qd_span dbias = bias_in(dparameters, s->layer);
    int inputs = qd_shape_size(s->layer->in), outputs = s->layer->outputs;

    if (dbias.mem || s->units.activation != QD_IDENTITY)
        ops->activate_backward(backend, flow.members, dy, dbias, s->y, s->units);
    if (s->layer->kind == QD_LAYER_LINEAR) {
        if (dweights.mem)
            ops->product(backend, flow.members, dweights, dy, s->x,
                         (qd_product){outputs, inputs, flow.rows, .transpose_a = true});
        if (dx.mem)
            ops->product(backend, flow.members, dx, dy, weights,
                         (qd_product){.m = flow.rows, .n = inputs, .k = outputs});
    } else if (s->layer->kind == QD_LAYER_CONVOLUTION) {
        if (dweights.mem)
            ops->convolve_filter_gradient(backend, flow.members, dweights, dy, s->x, s->window);
        if (dx.mem)
            ops->convolve_backward(backend, flow.members, dx, dy, weights, s->window);
    } else if (dx.mem) {
        ops->max_pool_backward(backend, flow.members, dx, dy, s->x, s->window);
    }
}

void qd_pass_backward(const qd_pass *pass, qd_flow flow, qd_span doutput, qd_span dparameters,
                      qd_span dinput)
{
    qd_span dy = doutput;
    for (int index = pass->net->count - 1, turn = 0; index >= 0; index--) {
        if (!starts_stage(pass->net, index))
            continue;
        stage s = stage_at(pass, flow, index);
        qd_span dx = index == 0 ? dinput : pass->gradients[turn++ % 2];
        stage_backward(pass->backend, flow, &s, dy, dparameters, dx);
        dy = dx;
    }
}
