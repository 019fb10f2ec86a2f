/* The types of layer. Each is a row of the table at the end. */
#include "common/net/lowering.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* Part of each dropout mask's key, so it stays whatever QD_MAX_LAYERS becomes. */
enum { STREAMS_OF_A_NETWORK = 64 };

static qd_shape row_of(int values)
{
    return (qd_shape){values, 1, 1};
}

static qd_shape sequence_of(int steps, int values)
{
    return (qd_shape){1, steps, values, true};
}

/* A size that would overflow becomes one that is merely refused. */
static int bounded(int64_t size)
{
    return (int)QD_MAX(0, QD_MIN(size, (int64_t)QD_MAX_SAMPLE_SIZE + 1));
}

static bool require(qd_lowering *l, bool condition, const char *otherwise)
{
    if (!condition)
        qd_graph_reject(l->graph, "%s", otherwise);
    return condition;
}

static bool has_outputs(qd_lowering *l)
{
    return require(l, l->spec->outputs,
                   "it needs its number of outputs; only the last such layer can do without");
}

static bool takes_image(qd_lowering *l)
{
    return require(l, !l->in.sequence, "it takes an image; reshape the sequence first");
}

static bool takes_sequence(qd_lowering *l)
{
    return require(l, l->in.sequence, "it takes a sequence; make one with repeat or reshape");
}

static int side_after(const qd_layer_spec *spec, int64_t side, bool transposed)
{
    int stride = spec->type->options & QD_HAS_STRIDE ? spec->stride : spec->kernel;
    if (transposed)
        return bounded((side - 1) * stride - 2 * (int64_t)spec->padding + spec->kernel +
                       spec->output_padding);
    int64_t room = side + 2 * (int64_t)spec->padding - spec->kernel;
    return room < 0 ? 0 : bounded(room / stride + 1);
}

/* The image that the layer's window gives. */
static bool slide_window(qd_lowering *l, int channels, bool transposed, qd_shape *out)
{
    const qd_layer_spec *spec = l->spec;
    if (!takes_image(l) || !require(l, !spec->output_padding || spec->output_padding < spec->stride,
                                    "its output_padding must be less than its stride"))
        return false;
    *out = (qd_shape){channels, side_after(spec, l->in.height, transposed),
                      side_after(spec, l->in.width, transposed)};
    if (!out->height || !out->width)
        return qd_graph_reject(
            l->graph, "a %dx%d window with padding %d leaves nothing of %dx%d pixels", spec->kernel,
            spec->kernel, spec->padding, l->in.height, l->in.width);
    return qd_lower_check(l, *out);
}

/* As PyTorch starts a tensor whose layer has that fan. */
static qd_initializer uniform_for(double fan)
{
    return (qd_initializer){QD_INIT_UNIFORM, 1 / sqrtf((float)fan)};
}

static qd_value vector(qd_lowering *l, qd_slot slot, const char *name, int size,
                       qd_initializer initializer)
{
    return qd_lower_tensor(l, slot, (qd_layer_tensor){name, 1, {size}, initializer});
}

static double fan_of(const qd_layer_tensor *weights)
{
    return qd_tensor_values(weights) / weights->dims[0];
}

/* The weights of a linear layer or a convolution, whose outputs are the given one of their axes. */
static qd_value weights_of(qd_lowering *l, qd_layer_tensor weights, int output_axis)
{
    const qd_layer_spec *spec = l->spec;
    weights.name = spec->spectral_norm ? "weight_orig" : "weight";
    weights.initializer = spec->init_std > 0
                              ? (qd_initializer){QD_INIT_NORMAL, (float)spec->init_std}
                              : uniform_for(fan_of(&weights));
    weights.output_axis = output_axis;
    qd_value stored = qd_lower_tensor(l, QD_WEIGHT, weights);
    if (!stored || !spec->spectral_norm)
        return stored;
    qd_axes axes = qd_weight_axes(&weights);
    qd_initializer any_direction = {QD_INIT_UNIFORM, 1};
    qd_value u = vector(l, QD_SPECTRAL_U, "weight_u", axes.middle, any_direction);
    qd_value v = vector(l, QD_SPECTRAL_V, "weight_v", axes.outer * axes.inner, any_direction);
    return qd_spectral_norm(l->graph, stored, u, v, axes, l->args->mode);
}

static qd_value with_bias(qd_lowering *l, qd_value y)
{
    if (!y || l->spec->no_bias)
        return y;
    qd_initializer initializer = l->spec->init_std > 0 ? (qd_initializer){QD_INIT_CONSTANT, 0}
                                                       : l->layer->tensors[QD_WEIGHT].initializer;
    return qd_add_bias(l->graph, y, vector(l, QD_BIAS, "bias", l->spec->outputs, initializer));
}

static qd_value linear(qd_lowering *l, qd_value x)
{
    int outputs = l->spec->outputs, inputs = l->in.sequence ? l->in.width : qd_shape_size(l->in);
    qd_shape out = l->in.sequence ? sequence_of(l->in.height, outputs) : row_of(outputs);
    if (!has_outputs(l) || !qd_lower_check(l, out))
        return 0;
    qd_value weights = weights_of(l, (qd_layer_tensor){.rank = 2, {outputs, inputs}}, 0);
    return with_bias(l, qd_matmul(l->graph, x, weights, out));
}

static qd_value filter(qd_lowering *l, qd_value x, bool transposed)
{
    const qd_layer_spec *spec = l->spec;
    qd_shape out;
    if (!has_outputs(l) || !slide_window(l, spec->outputs, transposed, &out))
        return 0;
    qd_layer_tensor filters = {.rank = 4, {0, 0, spec->kernel, spec->kernel}};
    filters.dims[transposed] = spec->outputs;
    filters.dims[!transposed] = l->in.channels;
    qd_attributes window = {.kernel = spec->kernel, spec->stride, spec->padding};
    return with_bias(l, (transposed ? qd_conv_dx : qd_conv)(
                            l->graph, x, weights_of(l, filters, transposed), window, out));
}

static qd_value convolution(qd_lowering *l, qd_value x)
{
    return filter(l, x, false);
}

static qd_value transposed_convolution(qd_lowering *l, qd_value x)
{
    return filter(l, x, true);
}

static qd_value batch_norm(qd_lowering *l, qd_value x)
{
    int features = qd_feature_axes(l->in).middle;
    qd_initializer zeros = {QD_INIT_CONSTANT, 0}, ones = {QD_INIT_CONSTANT, 1};
    qd_norm_values p = {.scale = vector(l, QD_WEIGHT, "weight", features, ones)};
    p.shift = vector(l, QD_BIAS, "bias", features, zeros);
    p.running_mean = vector(l, QD_RUNNING_MEAN, "running_mean", features, zeros);
    p.running_variance = vector(l, QD_RUNNING_VARIANCE, "running_var", features, ones);
    return qd_batch_norm(l->graph, x, p, l->args->mode);
}

static qd_value lstm(qd_lowering *l, qd_value x)
{
    int hidden = l->spec->outputs, gates = 4 * hidden;
    if (!has_outputs(l) || !takes_sequence(l) ||
        !qd_lower_check(l, sequence_of(l->in.height, hidden)))
        return 0;
    qd_initializer start = uniform_for(hidden);
    qd_lstm_values p = {qd_lower_tensor(
        l, QD_WEIGHT, (qd_layer_tensor){"weight_ih_l0", 2, {gates, l->in.width}, start})};
    p.bias = vector(l, QD_BIAS, "bias_ih_l0", gates, start);
    p.recurrent_weights = qd_lower_tensor(
        l, QD_RECURRENT_WEIGHT, (qd_layer_tensor){"weight_hh_l0", 2, {gates, hidden}, start});
    p.recurrent_bias = vector(l, QD_RECURRENT_BIAS, "bias_hh_l0", gates, start);
    return qd_lstm(l->graph, x, p, hidden);
}

static qd_value embedding(qd_lowering *l, qd_value none)
{
    (void)none;
    const qd_layer_spec *spec = l->spec;
    if (!require(l, spec->outputs, "it needs its number of outputs") ||
        !require(l, spec->classes,
                 "it needs data with labels. Pictures get them from a subfolder for each class, or "
                 "from an IDX file of labels, unless dataloader.labels is none; tables, sequences "
                 "and NPY arrays have none"))
        return 0;
    qd_layer_tensor table = {"weight", 2, {spec->classes, spec->outputs}, {QD_INIT_NORMAL, 1}};
    qd_value weights = qd_lower_tensor(l, QD_WEIGHT, table);
    return qd_matmul_dx(l->graph, qd_one_hot(l->graph, l->args->labels, spec->classes), weights,
                        row_of(spec->outputs));
}

static qd_value pretrained_features(qd_lowering *l, qd_value none)
{
    (void)none;
    qd_extent size = qd_extent_of(l->graph, l->args->x);
    if (!require(l, qd_shape_is_image(size.shape), "it is for a discriminator of pictures"))
        return 0;
    size.shape = qd_pretrained_shape(size.shape);
    return l->args->pretrained ? l->args->pretrained
                               : qd_input(l->graph, QD_BIND_PRETRAINED, 0, size);
}

static qd_value max_pool(qd_lowering *l, qd_value x)
{
    qd_shape out;
    return slide_window(l, l->in.channels, false, &out)
               ? qd_max_pool(l->graph, x, l->spec->kernel, l->spec->stride, out)
               : 0;
}

static qd_value top_left(qd_graph *g, qd_value x, int height, int width)
{
    qd_shape in = qd_shape_of(g, x);
    x = qd_slice(g, x, (qd_axes){in.channels, in.height, in.width}, 0,
                 (qd_shape){in.channels, height, in.width});
    return qd_slice(g, x, (qd_axes){in.channels * height, in.width, 1}, 0,
                    (qd_shape){in.channels, height, width});
}

static qd_value crop(qd_lowering *l, qd_value x)
{
    const int *sizes = l->spec->shape;
    return takes_image(l) &&
                   require(l, sizes[1] && !sizes[2], "its shape must be [height, width]") &&
                   require(l, sizes[0] <= l->in.height && sizes[1] <= l->in.width,
                           "its shape is larger than that")
               ? top_left(l->graph, x, sizes[0], sizes[1])
               : 0;
}

/* As in PyTorch, the last lines and columns are left out if they fill no window. */
static qd_value average_pool(qd_lowering *l, qd_value x)
{
    qd_graph *g = l->graph;
    qd_shape out;
    int side = l->spec->kernel, channels = l->in.channels;
    if (!slide_window(l, channels, false, &out))
        return 0;
    x = top_left(g, x, out.height * side, out.width * side);
    x = qd_sum_pool(g, x, (qd_axes){channels, out.height, out.width}, side, side, out);
    return qd_scale(g, x, 1.0F / (float)(side * side));
}

static qd_value upsample(qd_lowering *l, qd_value x)
{
    qd_shape in = l->in;
    int64_t scale = l->spec->scale;
    qd_shape out = {in.channels, bounded(in.height * scale), bounded(in.width * scale)};
    return takes_image(l) && qd_lower_check(l, out)
               ? qd_upsample(l->graph, x, (qd_axes){in.channels, in.height, in.width}, (int)scale,
                             (int)scale, out)
               : 0;
}

static qd_value dropout(qd_lowering *l, qd_value x)
{
    uint32_t stream = 1 + l->args->stream * STREAMS_OF_A_NETWORK + l->position;
    return l->args->mode == QD_INFER
               ? x
               : qd_dropout(l->graph, x, l->args->keys, stream, (float)l->spec->rate);
}

static qd_value reshape(qd_lowering *l, qd_value x)
{
    const int *sizes = l->spec->shape;
    qd_shape out = sizes[2]   ? (qd_shape){sizes[0], sizes[1], sizes[2]}
                   : sizes[1] ? sequence_of(sizes[0], sizes[1])
                              : row_of(sizes[0]);
    return qd_shape_valid(out) && qd_shape_size(out) == qd_shape_size(l->in)
               ? qd_reshape(l->graph, x, out)
               : qd_graph_reject(l->graph, "its %d values cannot become %s", qd_shape_size(l->in),
                                 qd_shape_label_of(out).text);
}

static qd_value flatten(qd_lowering *l, qd_value x)
{
    return qd_reshape(l->graph, x, row_of(qd_shape_size(l->in)));
}

static qd_value repeat(qd_lowering *l, qd_value x)
{
    qd_shape out = sequence_of(l->spec->steps, qd_shape_size(l->in));
    return require(l, l->spec->steps, "it needs its number of steps, as the data is no sequence") &&
                   qd_lower_check(l, out)
               ? qd_broadcast(l->graph, x, out)
               : 0;
}

static qd_value last_step(qd_lowering *l, qd_value x)
{
    qd_shape in = l->in;
    return takes_sequence(l) ? qd_slice(l->graph, x, (qd_axes){1, in.height, in.width},
                                        in.height - 1, row_of(in.width))
                             : 0;
}

static bool is_row(qd_shape shape)
{
    return !shape.sequence && shape.height * shape.width == 1;
}

/* Combines the sources in turn. A row that meets an image or a sequence is repeated at each place.
 */
static qd_value merge(qd_lowering *l, qd_value (*combine)(qd_graph *, qd_value, qd_value),
                      bool appends)
{
    qd_graph *g = l->graph;
    qd_value y = l->sources[0];
    for (int i = 1; y && i < l->source_count; i++) {
        qd_value x = l->sources[i];
        qd_shape a = qd_shape_of(g, y), b = qd_shape_of(g, x), out = is_row(a) ? b : a;
        int first = qd_feature_axes(a).middle, second = qd_feature_axes(b).middle;
        bool same_places = is_row(a) || is_row(b) ||
                           qd_shape_equal(qd_with_features(a, 1), qd_with_features(b, 1));
        if (!same_places || (!appends && first != second))
            return qd_graph_reject(g, "it cannot %s %s and %s",
                                   appends ? "join" : l->spec->type->name,
                                   qd_shape_label_of(a).text, qd_shape_label_of(b).text);
        if (!qd_lower_check(l, qd_with_features(out, appends ? first + second : first)))
            return 0;
        y = combine(g, is_row(a) && !is_row(b) ? qd_broadcast(g, y, b) : y,
                    is_row(b) && !is_row(a) ? qd_broadcast(g, x, a) : x);
    }
    return y;
}

static qd_value add(qd_lowering *l, qd_value x)
{
    (void)x;
    return merge(l, qd_add, false);
}

static qd_value multiply(qd_lowering *l, qd_value x)
{
    (void)x;
    return merge(l, qd_multiply, false);
}

static qd_value concat(qd_lowering *l, qd_value x)
{
    (void)x;
    return merge(l, qd_concat, true);
}

static qd_value softmax(qd_lowering *l, qd_value x)
{
    return qd_softmax(l->graph, x);
}

static qd_value gumbel_softmax(qd_lowering *l, qd_value x)
{
    const float temperature = 0.7F;
    qd_graph *g = l->graph;
    int width = l->spec->outputs;
    if (width != qd_shape_size(l->in))
        return qd_graph_reject(g, "it must get as many values as its %d outputs", width);
    qd_shape row = row_of(width);
    qd_axes whole = qd_feature_axes(qd_shape_of(g, l->args->x));
    qd_value a = qd_slice(g, l->args->x, whole, whole.middle - 2 * width, row);
    qd_value b = qd_slice(g, l->args->x, whole, whole.middle - width, row);
    qd_value noise = qd_gumbel(g, a, b);
    qd_value bias = vector(l, QD_BIAS, "bias", width, (qd_initializer){QD_INIT_CONSTANT, 0});
    qd_value layout =
        vector(l, QD_LAYOUT, "layout", width, (qd_initializer){QD_INIT_CONSTANT, QD_FREE_VALUE});
    return qd_gumbel_softmax(g, qd_add_bias(g, qd_reshape(g, x, row), bias), noise, layout,
                             temperature);
}

static qd_value activate(qd_lowering *l, qd_value x)
{
    const qd_layer_type *type = l->spec->type;
    return qd_activate(l->graph, x, type->activation,
                       type->options & QD_HAS_SLOPE ? (float)l->spec->slope : 0);
}

enum {
    WEIGHTS = QD_HAS_OUTPUTS | QD_HAS_WEIGHT_OPTIONS,
    FILTERS = WEIGHTS | QD_HAS_KERNEL | QD_HAS_STRIDE | QD_HAS_PADDING,
};

const qd_layer_type qd_layer_types[] = {
    {"linear", linear, WEIGHTS, true},
    {"convolution", convolution, FILTERS, true},
    {"transposed_convolution", transposed_convolution, FILTERS | QD_HAS_OUTPUT_PADDING, true},
    {"batch_norm", batch_norm, 0, true},
    {"lstm", lstm, QD_HAS_OUTPUTS, true},
    {"embedding", embedding, QD_HAS_OUTPUTS | QD_HAS_CLASSES, .sources = QD_NO_SOURCE},
    {"max_pool", max_pool, QD_HAS_KERNEL | QD_HAS_STRIDE, true, .default_kernel = 2},
    {"average_pool", average_pool, QD_HAS_KERNEL, .default_kernel = 2},
    {"upsample", upsample, QD_HAS_SCALE, true},
    {"dropout", dropout, QD_HAS_RATE, true},
    {"reshape", reshape, QD_HAS_SHAPE, true},
    {"crop", crop, QD_HAS_SHAPE},
    {"flatten", flatten, 0, true},
    {"repeat", repeat, QD_HAS_STEPS, true},
    {"last_step", last_step, 0, true},
    {"add", add, .sources = QD_SEVERAL_SOURCES},
    {"multiply", multiply, .sources = QD_SEVERAL_SOURCES},
    {"concat", concat, .sources = QD_SEVERAL_SOURCES},
    {"softmax", softmax},
    {"relu", activate, 0, true, .activation = QD_RELU},
    {"leaky_relu", activate, QD_HAS_SLOPE, true, .activation = QD_LEAKY_RELU},
    {"tanh", activate, 0, true, .activation = QD_TANH},
    {"sigmoid", activate, 0, true, .activation = QD_SIGMOID},
    {"elu", activate, 0, true, .activation = QD_ELU},
    {"softplus", activate, 0, true, .activation = QD_SOFTPLUS},
    {"gelu", activate, 0, true, .activation = QD_GELU},
    {"silu", activate, 0, true, .activation = QD_SILU},
    {"pretrained_features", pretrained_features, .sources = QD_NO_SOURCE},
    {"gumbel_softmax", gumbel_softmax, QD_HAS_OUTPUTS, true, .is_head = true},
    {0},
};

static_assert(QD_COUNT(qd_layer_types) <= QD_MAX_LAYER_TYPES, "raise QD_MAX_LAYER_TYPES");

const qd_layer_type *qd_layer_type_named(const char *name)
{
    for (const qd_layer_type *type = qd_layer_types; type->name; type++)
        if (strcmp(type->name, name) == 0)
            return type;
    return NULL;
}
