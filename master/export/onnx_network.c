#include "master/export/onnx_network.h"

#include "common/net/pass.h"

#include <math.h>
#include <string.h>

typedef struct {
    qd_onnx_graph *graph;
    const qd_net *net;
    const qd_layer *layer;
    float *parameters;
    qd_onnx_value x;
    qd_sizes sizes; /* that x has; none if they are not known */
} chain;

qd_sizes qd_onnx_sizes_of(qd_shape shape)
{
    if (shape.sequence)
        return QD_SIZES(-1, shape.height, shape.width);
    return shape.height * shape.width == 1
               ? QD_SIZES(-1, shape.channels)
               : QD_SIZES(-1, shape.channels, shape.height, shape.width);
}

static void conform(chain *c, qd_sizes sizes)
{
    if (sizes.count != c->sizes.count ||
        memcmp(sizes.values, c->sizes.values, sizeof sizes.values) != 0)
        c->x = qd_onnx_graph_reshape(c->graph, c->x, sizes);
    c->sizes = sizes;
}

static qd_sizes image_sizes(qd_shape shape)
{
    return QD_SIZES(-1, shape.channels, shape.height, shape.width);
}

static float *values_in(const chain *c, qd_slot slot)
{
    return c->parameters + c->layer->at[slot];
}

/* Nameless if the layer has no such tensor. */
static qd_onnx_value tensor_in(const chain *c, qd_slot slot)
{
    for (qd_parameter p = {0}; qd_net_next_parameter(c->net, &p);) {
        if (p.layer != c->layer || p.slot != slot)
            continue;
        qd_sizes sizes = {p.tensor.rank};
        memcpy(sizes.values, p.tensor.dims, sizeof sizes.values);
        return qd_onnx_graph_constant(c->graph, QD_ONNX_FLOAT, sizes, values_in(c, slot));
    }
    return (qd_onnx_value){""};
}

/* Divides the weights by u . W v. */
static void fold_spectral_norm(const chain *c)
{
    qd_axes axes = qd_layer_weight_axes(c->layer);
    const float *u = values_in(c, QD_SPECTRAL_U), *v = values_in(c, QD_SPECTRAL_V);
    float *weights = values_in(c, QD_WEIGHT), *weight = weights;
    double sigma = 0;
    for (int outer = 0; outer < axes.outer; outer++)
        for (int middle = 0; middle < axes.middle; middle++)
            for (int inner = 0; inner < axes.inner; inner++)
                sigma += (double)u[middle] * *weight++ * v[outer * axes.inner + inner];
    while (weight > weights)
        *--weight /= (float)sigma;
}

static void add_weighted(chain *c)
{
    const qd_layer_spec *spec = &c->layer->spec;
    qd_shape in = c->layer->in;
    bool linear = spec->kind == QD_LAYER_LINEAR,
         transposed = !linear && spec->kind != QD_LAYER_CONVOLUTION;
    if (spec->spectral_norm)
        fold_spectral_norm(c);
    conform(c, linear ? QD_SIZES(-1, in.sequence ? in.width : qd_shape_size(in)) : image_sizes(in));
    qd_onnx_value inputs[] = {c->x, tensor_in(c, QD_WEIGHT), tensor_in(c, QD_BIAS)};
    if (linear) {
        qd_onnx_graph_set_integer(c->graph, "transB", 1);
    } else {
        qd_onnx_graph_set_integers(c->graph, "strides", QD_SIZES(spec->stride, spec->stride));
        qd_onnx_graph_set_integers(
            c->graph, "pads", QD_SIZES(spec->padding, spec->padding, spec->padding, spec->padding));
    }
    if (transposed)
        qd_onnx_graph_set_integers(c->graph, "output_padding",
                                   QD_SIZES(spec->output_padding, spec->output_padding));
    c->x = qd_onnx_graph_node(c->graph,
                              linear       ? "Gemm"
                              : transposed ? "ConvTranspose"
                                           : "Conv",
                              inputs, spec->no_bias ? 2 : 3);
    c->sizes = linear ? QD_SIZES(-1, spec->outputs) : image_sizes(c->layer->out);
}

static void add_batch_norm(chain *c)
{
    qd_shape in = c->layer->in;
    conform(c, in.sequence ? QD_SIZES(-1, in.width) : qd_onnx_sizes_of(in));
    qd_onnx_graph_set_float(c->graph, "epsilon", QD_NORM_EPSILON);
    c->x = QD_NODE(c->graph, "BatchNormalization", c->x, tensor_in(c, QD_WEIGHT),
                   tensor_in(c, QD_BIAS), tensor_in(c, QD_RUNNING_MEAN),
                   tensor_in(c, QD_RUNNING_VARIANCE));
}

/* From PyTorch's input, forget, candidate, output to ONNX's input, output, forget, candidate. */
static float *reorder_gates(float *gates, size_t each)
{
    for (float *value = gates; value < gates + each; value++) {
        float output = value[3 * each];
        value[3 * each] = value[2 * each];
        value[2 * each] = value[each];
        value[each] = output;
    }
    return gates;
}

static qd_onnx_value gate_tensor(const chain *c, qd_slot slot, qd_sizes sizes)
{
    size_t each = (size_t)c->layer->spec.outputs * (sizes.count == 3 ? sizes.values[2] : 1);
    return qd_onnx_graph_constant(c->graph, QD_ONNX_FLOAT, sizes,
                                  reorder_gates(values_in(c, slot), each));
}

/* ONNX Runtime takes sequences only with the steps first. */
static void add_lstm(chain *c)
{
    int hidden = c->layer->spec.outputs, gates = 4 * hidden;
    conform(c, qd_onnx_sizes_of(c->layer->in));
    qd_onnx_graph_set_integer(c->graph, "axis", 1);
    qd_onnx_value biases = QD_NODE(c->graph, "Concat", gate_tensor(c, QD_BIAS, QD_SIZES(1, gates)),
                                   gate_tensor(c, QD_RECURRENT_BIAS, QD_SIZES(1, gates)));
    qd_onnx_graph_set_integers(c->graph, "perm", QD_SIZES(1, 0, 2));
    c->x = QD_NODE(c->graph, "Transpose", c->x);
    qd_onnx_graph_set_integer(c->graph, "hidden_size", hidden);
    c->x = QD_NODE(c->graph, "LSTM", c->x,
                   gate_tensor(c, QD_WEIGHT, QD_SIZES(1, gates, c->layer->in.width)),
                   gate_tensor(c, QD_RECURRENT_WEIGHT, QD_SIZES(1, gates, hidden)), biases);
    qd_onnx_graph_set_integers(c->graph, "perm", QD_SIZES(2, 0, 1, 3));
    c->x = QD_NODE(c->graph, "Transpose", c->x);
    c->sizes = (qd_sizes){0};
}

static void add_resampling(chain *c)
{
    const qd_layer_spec *spec = &c->layer->spec;
    conform(c, image_sizes(c->layer->in));
    if (spec->kind == QD_LAYER_MAX_POOL) {
        qd_onnx_graph_set_integers(c->graph, "kernel_shape", QD_SIZES(spec->kernel, spec->kernel));
        qd_onnx_graph_set_integers(c->graph, "strides", QD_SIZES(spec->stride, spec->stride));
        c->x = QD_NODE(c->graph, "MaxPool", c->x);
    } else {
        float scales[] = {1, 1, (float)spec->scale, (float)spec->scale};
        qd_onnx_graph_set_text(c->graph, "coordinate_transformation_mode", "asymmetric");
        qd_onnx_graph_set_text(c->graph, "nearest_mode", "floor");
        c->x = QD_NODE(c->graph, "Resize", c->x, (qd_onnx_value){""},
                       qd_onnx_graph_constant(c->graph, QD_ONNX_FLOAT, QD_SIZES(4), scales));
    }
    c->sizes = image_sizes(c->layer->out);
}

static void add_repeat(chain *c)
{
    conform(c, QD_SIZES(-1, 1, qd_shape_size(c->layer->in)));
    c->x = QD_NODE(c->graph, "Tile", c->x,
                   qd_onnx_graph_integers(c->graph, QD_SIZES(1, c->layer->spec.steps, 1)));
    c->sizes = qd_onnx_sizes_of(c->layer->out);
}

static void add_last_step(chain *c)
{
    int64_t last = c->layer->in.height - 1;
    conform(c, qd_onnx_sizes_of(c->layer->in));
    qd_onnx_graph_set_integer(c->graph, "axis", 1);
    c->x = QD_NODE(c->graph, "Gather", c->x,
                   qd_onnx_graph_constant(c->graph, QD_ONNX_INT64, (qd_sizes){0}, &last));
    c->sizes = qd_onnx_sizes_of(c->layer->out);
}

static qd_onnx_value gelu(qd_onnx_graph *graph, qd_onnx_value x)
{
    qd_onnx_value y = QD_NODE(graph, "Div", x, qd_onnx_graph_float(graph, (float)M_SQRT2));
    y = QD_NODE(graph, "Erf", y);
    y = QD_NODE(graph, "Add", y, qd_onnx_graph_float(graph, 1));
    y = QD_NODE(graph, "Mul", x, y);
    return QD_NODE(graph, "Mul", y, qd_onnx_graph_float(graph, 0.5F));
}

/* There is no default case, so that the compiler names a kind of layer that is missing. */
static void add_layer(chain *c)
{
    static const char *const activations[QD_LAYER_KIND_COUNT] = {
        [QD_LAYER_RELU] = "Relu", [QD_LAYER_LEAKY_RELU] = "LeakyRelu",
        [QD_LAYER_TANH] = "Tanh", [QD_LAYER_SIGMOID] = "Sigmoid",
        [QD_LAYER_ELU] = "Elu",   [QD_LAYER_SOFTPLUS] = "Softplus"};
    switch (c->layer->spec.kind) {
    case QD_LAYER_LINEAR:
    case QD_LAYER_CONVOLUTION:
    case QD_LAYER_TRANSPOSED_CONVOLUTION:
        add_weighted(c);
        break;
    case QD_LAYER_BATCH_NORM:
        add_batch_norm(c);
        break;
    case QD_LAYER_LSTM:
        add_lstm(c);
        break;
    case QD_LAYER_MAX_POOL:
    case QD_LAYER_UPSAMPLE:
        add_resampling(c);
        break;
    case QD_LAYER_REPEAT:
        add_repeat(c);
        break;
    case QD_LAYER_LAST_STEP:
        add_last_step(c);
        break;
    case QD_LAYER_LEAKY_RELU:
        qd_onnx_graph_set_float(c->graph, "alpha", (float)c->layer->spec.slope);
        /* fall through */
    case QD_LAYER_RELU:
    case QD_LAYER_TANH:
    case QD_LAYER_SIGMOID:
    case QD_LAYER_ELU:
    case QD_LAYER_SOFTPLUS:
        c->x = QD_NODE(c->graph, activations[c->layer->spec.kind], c->x);
        break;
    case QD_LAYER_GELU:
        c->x = gelu(c->graph, c->x);
        break;
    case QD_LAYER_SILU:
        c->x = QD_NODE(c->graph, "Mul", c->x, QD_NODE(c->graph, "Sigmoid", c->x));
        break;
    case QD_LAYER_DROPOUT:
    case QD_LAYER_RESHAPE: /* the next layer reshapes its input as it needs */
    case QD_LAYER_FLATTEN:
    case QD_LAYER_KIND_COUNT:
        break;
    }
}

qd_onnx_value qd_onnx_network(qd_onnx_graph *graph, const qd_net *net, float *parameters,
                              qd_onnx_value x)
{
    chain c = {graph, net, net->layers, parameters, x, qd_onnx_sizes_of(net->input)};
    for (; c.layer < net->layers + net->count; c.layer++)
        add_layer(&c);
    conform(&c, qd_onnx_sizes_of(net->output));
    return c.x;
}
