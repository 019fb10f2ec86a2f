/* Linear layers and both kinds of convolution, with or without spectral normalisation. */
#include "common/net/stage.h"

void qd_dense_forward(const qd_stage *s, qd_span y, qd_span x, qd_span weights, qd_dense d)
{
    s->ops->matmul(s->backend, s->members, y, x, weights,
                   (qd_matmul_shape){d.rows, d.outputs, d.inputs, .transpose_b = true});
}

void qd_dense_weight_gradient(const qd_stage *s, qd_span dweights, qd_span dy, qd_span x,
                              qd_dense d)
{
    if (dweights.mem)
        s->ops->matmul(s->backend, s->members, dweights, dy, x,
                       (qd_matmul_shape){d.outputs, d.inputs, d.rows, .transpose_a = true});
}

void qd_dense_input_gradient(const qd_stage *s, qd_span dx, qd_span dy, qd_span weights, qd_dense d)
{
    if (dx.mem)
        s->ops->matmul(s->backend, s->members, dx, dy, weights,
                       (qd_matmul_shape){d.rows, d.inputs, d.outputs});
}

static qd_spectral_state spectral_state_in(qd_span kept, const qd_layer *layer, size_t *used)
{
    qd_axes axes = qd_layer_weight_axes(layer);
    size_t columns = (size_t)axes.outer * axes.inner;
    qd_spectral_state state = {.normalised = qd_span_carve(kept, used, columns * axes.middle)};
    state.sigma = qd_span_carve(kept, used, 1);
    state.scratch = qd_span_carve(kept, used, axes.middle + columns + QD_SCRATCH_WORDS);
    return state;
}

static qd_spectral_state spectral_state(const qd_stage *s)
{
    qd_spectral_state state = spectral_state_in(s->kept, s->layer, &(size_t){0});
    state.u = qd_stage_parameter(s, QD_SPECTRAL_U);
    state.v = qd_stage_parameter(s, QD_SPECTRAL_V);
    return state;
}

static size_t kept_words(const qd_layer *layer, int rows, bool with_backward)
{
    (void)rows;
    (void)with_backward;
    size_t used = 0;
    if (layer->spec.spectral_norm)
        spectral_state_in((qd_span){0}, layer, &used);
    return used;
}

static qd_span weights_in_use(const qd_stage *s)
{
    return s->layer->spec.spectral_norm ? spectral_state(s).normalised
                                        : qd_stage_parameter(s, QD_WEIGHT);
}

/* A transposed convolution is an ordinary one, from its output to its input, run backward. */
static bool is_transposed(const qd_stage *s)
{
    return s->layer->spec.kind == QD_LAYER_TRANSPOSED_CONVOLUTION;
}

static qd_conv_shape window_of(const qd_stage *s)
{
    const qd_layer *layer = s->layer;
    return is_transposed(s) ? qd_stage_window(s, layer->out, layer->in)
                            : qd_stage_window(s, layer->in, layer->out);
}

/* A window that covers its whole image is a matrix product, which is faster and takes a whole
 * group in one launch. DCGAN's first and last layers are such. */
static bool is_dense(const qd_stage *s)
{
    qd_conv_shape w = window_of(s);
    return s->layer->spec.kind == QD_LAYER_LINEAR ||
           (!w.padding && w.kernel == w.height && w.kernel == w.width);
}

static qd_dense dense_of(const qd_stage *s)
{
    qd_shape in = s->layer->in, out = s->layer->out;
    if (in.sequence)
        return (qd_dense){s->rows * in.height, in.width, out.width};
    return is_transposed(s) ? (qd_dense){s->rows, qd_shape_size(out), qd_shape_size(in)}
                            : (qd_dense){s->rows, qd_shape_size(in), qd_shape_size(out)};
}

/* The layer's linear map, or its adjoint. */
static void apply(const qd_stage *s, qd_span to, qd_span from, bool adjoint)
{
    if (is_dense(s))
        (adjoint ? qd_dense_input_gradient : qd_dense_forward)(s, to, from, weights_in_use(s),
                                                               dense_of(s));
    else
        (adjoint ? s->ops->conv_dx : s->ops->conv)(s->backend, s->members, to, from,
                                                   weights_in_use(s), window_of(s));
}

static void forward(const qd_stage *s)
{
    if (s->layer->spec.spectral_norm)
        s->ops->spectral_norm(s->backend, s->members, spectral_state(s),
                              qd_stage_parameter(s, QD_WEIGHT), qd_layer_weight_axes(s->layer),
                              s->flow->mode == QD_TRAIN);
    apply(s, s->y, s->x, is_transposed(s));
}

static void weight_gradient(const qd_stage *s)
{
    qd_span dweights = qd_stage_gradient(s, QD_WEIGHT);
    qd_span small = is_transposed(s) ? s->x : s->dy, large = is_transposed(s) ? s->dy : s->x;
    if (is_dense(s))
        qd_dense_weight_gradient(s, dweights, small, large, dense_of(s));
    else
        s->ops->conv_dw(s->backend, s->members, dweights, small, large, window_of(s));
    if (s->layer->spec.spectral_norm)
        s->ops->spectral_norm_backward(s->backend, s->members, dweights, spectral_state(s),
                                       qd_layer_weight_axes(s->layer));
}

static void backward(const qd_stage *s)
{
    if (s->dparameters.mem)
        weight_gradient(s);
    if (s->dx.mem)
        apply(s, s->dx, s->dy, !is_transposed(s));
}

const qd_stage_ops qd_weighted_ops = {forward, backward, kept_words};
