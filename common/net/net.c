#include "common/net/net.h"

#include <stdio.h>
#include <string.h>

static bool is_weighted(const qd_layer *layer)
{
    return layer->spec.kind <= QD_LAYER_TRANSPOSED_CONVOLUTION;
}

bool qd_layer_has(const qd_layer *layer, qd_slot slot)
{
    bool normalises = layer->spec.kind == QD_LAYER_BATCH_NORM,
         recurs = layer->spec.kind == QD_LAYER_LSTM;
    switch (slot) {
    case QD_WEIGHT:
    case QD_BIAS:
        return normalises || recurs ||
               (is_weighted(layer) && !(slot == QD_BIAS && layer->spec.no_bias));
    case QD_RECURRENT_WEIGHT:
    case QD_RECURRENT_BIAS:
        return recurs;
    case QD_RUNNING_MEAN:
    case QD_RUNNING_VARIANCE:
        return normalises;
    default:
        return layer->spec.spectral_norm;
    }
}

qd_activation qd_layer_activation(const qd_layer *layer)
{
    static const qd_activation activations[QD_LAYER_KIND_COUNT] = {
        [QD_LAYER_RELU] = QD_RELU, [QD_LAYER_LEAKY_RELU] = QD_LEAKY_RELU,
        [QD_LAYER_TANH] = QD_TANH, [QD_LAYER_SIGMOID] = QD_SIGMOID,
        [QD_LAYER_ELU] = QD_ELU,   [QD_LAYER_SOFTPLUS] = QD_SOFTPLUS,
        [QD_LAYER_GELU] = QD_GELU, [QD_LAYER_SILU] = QD_SILU,
    };
    return activations[layer->spec.kind];
}

qd_shape_label qd_shape_label_of(qd_shape shape)
{
    qd_shape_label label;
    if (shape.sequence)
        snprintf(label.text, sizeof label.text, "%d steps of %d", shape.height, shape.width);
    else if (shape.height == 1 && shape.width == 1)
        snprintf(label.text, sizeof label.text, "%d", shape.channels);
    else
        snprintf(label.text, sizeof label.text, "%dx%dx%d", shape.channels, shape.height,
                 shape.width);
    return label;
}

/* The inputs of one output of a linear layer or an LSTM. */
static int input_features(const qd_layer *layer)
{
    return layer->in.sequence ? layer->in.width : qd_shape_size(layer->in);
}

static qd_tensor weight_tensor(const qd_layer *layer)
{
    int64_t outputs = layer->spec.outputs, channels = layer->in.channels, side = layer->spec.kernel;
    switch (layer->spec.kind) {
    case QD_LAYER_LINEAR:
        return (qd_tensor){"", QD_F32, 2, {outputs, input_features(layer)}};
    case QD_LAYER_CONVOLUTION:
        return (qd_tensor){"", QD_F32, 4, {outputs, channels, side, side}};
    case QD_LAYER_TRANSPOSED_CONVOLUTION:
        return (qd_tensor){"", QD_F32, 4, {channels, outputs, side, side}};
    case QD_LAYER_LSTM:
        return (qd_tensor){"", QD_F32, 2, {4 * outputs, input_features(layer)}};
    default:
        return (qd_tensor){"", QD_F32, 1, {layer->in.sequence ? layer->in.width : channels}};
    }
}

/* As a double, since a layer that is yet to be refused may have any number. */
static double value_count(qd_tensor tensor)
{
    double count = 1;
    for (int i = 0; i < tensor.rank; i++)
        count *= (double)tensor.dims[i];
    return count;
}

qd_axes qd_layer_weight_axes(const qd_layer *layer)
{
    int outer = layer->spec.kind == QD_LAYER_TRANSPOSED_CONVOLUTION ? layer->in.channels : 1;
    int middle = layer->spec.outputs;
    return (qd_axes){outer, middle, (int)(value_count(weight_tensor(layer)) / outer / middle)};
}

static qd_tensor tensor_in(const qd_layer *layer, qd_slot slot)
{
    qd_tensor weights = weight_tensor(layer), vector = {"", QD_F32, 1, {weights.dims[0]}};
    if (slot == QD_WEIGHT)
        return weights;
    if (slot == QD_RECURRENT_WEIGHT)
        return (qd_tensor){"", QD_F32, 2, {weights.dims[0], layer->spec.outputs}};
    if (is_weighted(layer))
        vector.dims[0] = slot == QD_SPECTRAL_V
                             ? (int64_t)(value_count(weights) / layer->spec.outputs)
                             : layer->spec.outputs;
    return vector;
}

static const char *slot_name(const qd_layer *layer, qd_slot slot)
{
    static const char *const names[QD_SLOT_COUNT] = {"weight",     "bias",         "weight_hh_l0",
                                                     "bias_hh_l0", "running_mean", "running_var",
                                                     "weight_u",   "weight_v"};
    if (layer->spec.kind == QD_LAYER_LSTM && slot <= QD_BIAS)
        return slot == QD_WEIGHT ? "weight_ih_l0" : "bias_ih_l0";
    return slot == QD_WEIGHT && layer->spec.spectral_norm ? "weight_orig" : names[slot];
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

static int side_after(const qd_layer_spec *spec, int64_t side)
{
    if (spec->kind == QD_LAYER_UPSAMPLE)
        return bounded(side * spec->scale);
    if (spec->kind == QD_LAYER_TRANSPOSED_CONVOLUTION)
        return bounded((side - 1) * spec->stride - 2 * (int64_t)spec->padding + spec->kernel +
                       spec->output_padding);
    int64_t room = side + 2 * (int64_t)spec->padding - spec->kernel;
    return room < 0 ? 0 : bounded(room / spec->stride + 1);
}

static bool infer_image(qd_layer *layer, qd_error *err)
{
    const qd_layer_spec *spec = &layer->spec;
    if (layer->in.sequence)
        return qd_reject(err, "it takes an image; reshape the sequence first");
    if (spec->output_padding && spec->output_padding >= spec->stride)
        return qd_reject(err, "its output_padding must be less than its stride");
    layer->out = (qd_shape){is_weighted(layer) ? spec->outputs : layer->in.channels,
                            side_after(spec, layer->in.height), side_after(spec, layer->in.width)};
    return (layer->out.height && layer->out.width) ||
           qd_reject(err, "a %dx%d window with padding %d leaves nothing of %dx%d pixels",
                     spec->kernel, spec->kernel, spec->padding, layer->in.height, layer->in.width);
}

static bool infer_reshaped(qd_layer *layer, qd_error *err)
{
    const int *sizes = layer->spec.shape;
    layer->out = sizes[2]   ? (qd_shape){sizes[0], sizes[1], sizes[2]}
                 : sizes[1] ? sequence_of(sizes[0], sizes[1])
                            : (qd_shape){sizes[0], 1, 1};
    return (qd_shape_valid(layer->out) && qd_shape_size(layer->out) == qd_shape_size(layer->in)) ||
           qd_reject(err, "its %d values cannot become %s", qd_shape_size(layer->in),
                     qd_shape_label_of(layer->out).text);
}

static bool infer_output(qd_layer *layer, qd_error *err)
{
    const qd_layer_spec *spec = &layer->spec;
    qd_shape in = layer->in;
    if (!spec->outputs && (is_weighted(layer) || spec->kind == QD_LAYER_LSTM))
        return qd_reject(err,
                         "it needs its number of outputs; only the last such layer can do without");
    if (!in.sequence && (spec->kind == QD_LAYER_LSTM || spec->kind == QD_LAYER_LAST_STEP))
        return qd_reject(err, "it takes a sequence; make one with repeat or reshape");
    switch (spec->kind) {
    case QD_LAYER_LINEAR:
    case QD_LAYER_LSTM:
        layer->out =
            in.sequence ? sequence_of(in.height, spec->outputs) : (qd_shape){spec->outputs, 1, 1};
        return true;
    case QD_LAYER_CONVOLUTION:
    case QD_LAYER_TRANSPOSED_CONVOLUTION:
    case QD_LAYER_MAX_POOL:
    case QD_LAYER_UPSAMPLE:
        return infer_image(layer, err);
    case QD_LAYER_RESHAPE:
        return infer_reshaped(layer, err);
    case QD_LAYER_FLATTEN:
    case QD_LAYER_LAST_STEP:
        layer->out =
            (qd_shape){spec->kind == QD_LAYER_FLATTEN ? qd_shape_size(in) : in.width, 1, 1};
        return true;
    case QD_LAYER_REPEAT:
        layer->out = sequence_of(spec->steps, qd_shape_size(in));
        return spec->steps ||
               qd_reject(err, "it needs its number of steps, as the data is no sequence");
    default:
        layer->out = in;
        return true;
    }
}

static bool name_layer(const qd_net *net, qd_layer *layer, qd_error *err)
{
    if (!qd_layer_has(layer, QD_WEIGHT))
        return true;
    if (!*layer->spec.name)
        snprintf(layer->spec.name, sizeof layer->spec.name, "%d", (int)(layer - net->layers));
    for (const qd_layer *earlier = net->layers; earlier < layer; earlier++)
        if (strcmp(earlier->spec.name, layer->spec.name) == 0)
            return qd_reject(err, "layer %d is named %s too", (int)(earlier - net->layers),
                             layer->spec.name);
    return true;
}

static bool add_layer(qd_net *net, const qd_layer_spec *spec, qd_error *err)
{
    qd_layer *layer = &net->layers[net->count];
    *layer = (qd_layer){.spec = *spec, .in = net->output};
    if (!infer_output(layer, err) || !name_layer(net, layer, err))
        return false;
    if (!qd_shape_valid(layer->out))
        return qd_reject(err, "its output of %s is over the limit of %d values",
                         qd_shape_label_of(layer->out).text, QD_MAX_SAMPLE_SIZE);
    net->output = layer->out;
    net->count++;
    return true;
}

static bool lay_out(qd_net *net, qd_slot first, qd_slot end, qd_error *err)
{
    for (qd_layer *layer = net->layers; layer < net->layers + net->count; layer++) {
        for (qd_slot slot = first; slot < end; slot++) {
            if (!qd_layer_has(layer, slot))
                continue;
            double count = value_count(tensor_in(layer, slot));
            if ((double)net->words + count > QD_MAX_PARAMETERS)
                return qd_reject(err, "the network has over %d parameters", QD_MAX_PARAMETERS);
            layer->at[slot] = net->words;
            net->words += qd_aligned_words((size_t)count);
        }
    }
    return true;
}

bool qd_net_build(qd_net *net, qd_shape input, const qd_layer_list *list, qd_error *err)
{
    if (!qd_shape_valid(input))
        return qd_reject(err, "a network's input has 1 to %d values", QD_MAX_SAMPLE_SIZE);
    memset(net, 0, sizeof *net);
    net->input = net->output = input;
    for (int i = 0; i < list->count; i++)
        if (!add_layer(net, &list->layers[i], err))
            return qd_wrap(err, "layer %d (%s) gets %s", i,
                           qd_layer_kind_names[list->layers[i].kind],
                           qd_shape_label_of(net->output).text);
    if (!lay_out(net, QD_WEIGHT, QD_FIRST_BUFFER, err))
        return false;
    net->trained_words = net->words;
    return lay_out(net, QD_FIRST_BUFFER, QD_SLOT_COUNT, err) &&
           (net->words || qd_reject(err, "the network has no parameters"));
}

double qd_net_cost(const qd_net *net)
{
    double cost = 0;
    for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);) {
        /* Each matrix or filter is used once for each step or place. */
        qd_shape places =
            p.layer->spec.kind == QD_LAYER_TRANSPOSED_CONVOLUTION ? p.layer->in : p.layer->out;
        if (p.tensor.rank > 1)
            cost += (double)p.count * places.height * (places.sequence ? 1 : places.width);
    }
    return cost;
}

bool qd_net_next_parameter(const qd_net *net, qd_parameter *parameter)
{
    for (int cursor = parameter->cursor; cursor < net->count * QD_SLOT_COUNT; cursor++) {
        const qd_layer *layer = &net->layers[cursor / QD_SLOT_COUNT];
        qd_slot slot = cursor % QD_SLOT_COUNT;
        if (!qd_layer_has(layer, slot))
            continue;
        qd_tensor tensor = tensor_in(layer, slot);
        snprintf(tensor.name, sizeof tensor.name, "%s.%s", layer->spec.name,
                 slot_name(layer, slot));
        *parameter = (qd_parameter){tensor, layer->at[slot], (size_t)value_count(tensor), layer,
                                    slot,   cursor + 1};
        return true;
    }
    return false;
}
