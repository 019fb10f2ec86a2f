#include "common/net/net.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool qd_layer_has_parameters(const qd_layer *layer)
{
    return layer->kind == QD_LAYER_LINEAR || layer->kind == QD_LAYER_CONVOLUTION;
}

qd_activation qd_layer_activation(const qd_layer *layer)
{
    switch (layer->kind) {
    case QD_LAYER_RELU:
        return QD_RELU;
    case QD_LAYER_LEAKY_RELU:
        return QD_LEAKY_RELU;
    case QD_LAYER_TANH:
        return QD_TANH;
    case QD_LAYER_SIGMOID:
        return QD_SIGMOID;
    default:
        return QD_IDENTITY;
    }
}

static double fan_in(const qd_layer *layer)
{
    return layer->kind == QD_LAYER_LINEAR
               ? qd_shape_size(layer->in)
               : (double)layer->in.channels * layer->kernel * layer->kernel;
}

static bool slide_window(qd_layer *layer, int channels, qd_error *err)
{
    int height = layer->in.height + 2 * layer->padding,
        width = layer->in.width + 2 * layer->padding;
    if (layer->kernel < 1 || layer->stride < 1 || layer->kernel > QD_MIN(height, width))
        return qd_reject(err, "a window of %d with stride %d does not fit its %dx%d input",
                         layer->kernel, layer->stride, layer->in.height, layer->in.width);
    layer->out = (qd_shape){channels, (height - layer->kernel) / layer->stride + 1,
                            (width - layer->kernel) / layer->stride + 1};
    return true;
}

static bool infer_output(qd_layer *layer, const qd_layer *previous, qd_error *err)
{
    switch (layer->kind) {
    case QD_LAYER_LINEAR:
        layer->out = (qd_shape){layer->outputs, 1, 1};
        return true;
    case QD_LAYER_CONVOLUTION:
        return slide_window(layer, layer->outputs, err);
    case QD_LAYER_MAX_POOL:
        return slide_window(layer, layer->in.channels, err);
    default:
        /* It runs in place, fused with the layer before. */
        layer->out = layer->in;
        return (previous && qd_layer_activation(previous) == QD_IDENTITY) ||
               qd_reject(err, "an activation must follow a layer that is not one");
    }
}

static bool add_layer(qd_net *net, const qd_layer *description, qd_error *err)
{
    qd_layer *layer = &net->layers[net->count];
    *layer = *description;
    layer->in = net->output;
    if (!infer_output(layer, net->count ? layer - 1 : NULL, err))
        return false;
    if (!qd_shape_valid(layer->out))
        return qd_reject(err, "its output must have 1 to %d values", QD_MAX_SAMPLE_SIZE);
    if (qd_layer_has_parameters(layer)) {
        double weights = fan_in(layer) * layer->outputs;
        if ((double)net->words + weights > QD_MAX_PARAMETERS)
            return qd_reject(err, "the network has over %d parameters", QD_MAX_PARAMETERS);
        if (!*layer->name)
            snprintf(layer->name, sizeof layer->name, "%d", net->count);
        layer->weight_at = net->words;
        layer->bias_at = layer->weight_at + qd_aligned_words((size_t)weights);
        net->words = layer->bias_at + qd_aligned_words(layer->outputs);
    }
    net->output = layer->out;
    net->count++;
    return true;
}

bool qd_net_build(qd_net *net, qd_shape input, const qd_layer *layers, int count, qd_error *err)
{
    if (count < 1 || count > QD_MAX_LAYERS)
        return qd_reject(err, "a network has 1 to %d layers", QD_MAX_LAYERS);
    if (!qd_shape_valid(input))
        return qd_reject(err, "a network's input has 1 to %d values", QD_MAX_SAMPLE_SIZE);
    *net = (qd_net){.input = input, .output = input};
    for (int i = 0; i < count; i++)
        if (!add_layer(net, &layers[i], err))
            return qd_wrap(err, "layer %d", i);
    return net->words || qd_reject(err, "the network has no parameters");
}

double qd_net_cost(const qd_net *net)
{
    double cost = 0;
    for (const qd_layer *layer = net->layers; layer < net->layers + net->count; layer++)
        if (qd_layer_has_parameters(layer))
            cost += fan_in(layer) * qd_shape_size(layer->out);
    return cost;
}

bool qd_net_next_parameter(const qd_net *net, qd_parameter *parameter)
{
    int cursor = parameter->cursor;
    while (cursor < 2 * net->count && !qd_layer_has_parameters(&net->layers[cursor / 2]))
        cursor++;
    if (cursor == 2 * net->count)
        return false;
    const qd_layer *layer = &net->layers[cursor / 2];
    bool is_bias = cursor % 2;
    *parameter = (qd_parameter){
        .tensor = {"", QD_F32, 1, {layer->outputs}},
        .at = is_bias ? layer->bias_at : layer->weight_at,
        .fan_in = (int)fan_in(layer),
        .cursor = cursor + 1,
    };
    if (!is_bias && layer->kind == QD_LAYER_LINEAR)
        parameter->tensor = (qd_tensor){"", QD_F32, 2, {layer->outputs, parameter->fan_in}};
    else if (!is_bias)
        parameter->tensor = (qd_tensor){
            "", QD_F32, 4, {layer->outputs, layer->in.channels, layer->kernel, layer->kernel}};
    snprintf(parameter->tensor.name, sizeof parameter->tensor.name, "%s.%s", layer->name,
             is_bias ? "bias" : "weight");
    return true;
}

bool qd_net_initialise(const qd_net *net, qd_backend *backend, qd_span parameters, qd_key key,
                       qd_error *err)
{
    float *values = qd_alloc(net->words, sizeof *values, err);
    if (!values)
        return false;
    for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);) {
        float bound = 1 / sqrtf((float)p.fan_in);
        size_t count = qd_tensor_bytes(&p.tensor) / sizeof *values;
        qd_block block = {0};
        for (size_t i = 0; i < count; i++) {
            if (i % 4 == 0)
                block = qd_philox(key, (uint32_t)(i / 4), (uint32_t)p.cursor, 0, 0);
            values[p.at + i] = (2 * qd_unit(block.word[i % 4]) - 1) * bound;
        }
    }
    backend->ops->upload(backend, parameters, values, net->words);
    free(values);
    return true;
}
