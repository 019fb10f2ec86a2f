#include "common/score/resnet.h"

#include "common/base/blob.h"
#include "common/formats/safetensors.h"
#include "common/graph/arena.h"
#include "common/graph/ops.h"
#include "common/net/layer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { COLOURS = 3, POOLED_SIDE = 128, FIRST_CHANNELS = 64 };

/* ImageNet's, of values from 0 to 1. */
static const float MEANS[COLOURS] = {0.485F, 0.456F, 0.406F};
static const float DEVIATIONS[COLOURS] = {0.229F, 0.224F, 0.225F};

/* One walk both adds the nodes and, given the file, lays out what they read. */
typedef struct {
    qd_graph *graph;
    int binding;
    size_t words;
    const qd_tensors *file;
    qd_bytes *parameters;
} builder;

/* Gives zeros to fill, until the next call; or NULL, if there is no file or it has failed. */
static float *next_tensor(builder *b, size_t count, qd_value *value)
{
    size_t words = qd_aligned_words(count);
    *value = qd_input(b->graph, b->binding, b->words, (qd_extent){.fixed = count});
    b->words += words;
    float *values = b->file && *value ? qd_bytes_extend(b->parameters, 4 * words) : NULL;
    return values ? memset(values, 0, 4 * words) : NULL;
}

static void read_tensor(builder *b, const char *layer, const char *name, qd_tensor tensor,
                        float *values)
{
    snprintf(tensor.name, sizeof tensor.name, "%s.%s", layer, name);
    const void *stored =
        b->graph->failure.code ? NULL : qd_tensors_need(b->file, &tensor, &b->graph->failure);
    if (stored)
        memcpy(values, stored, qd_tensor_bytes(&tensor));
}

/* Keys's cubic with a = -3/4, as PyTorch resizes. */
static double cubic(double distance)
{
    double d = fabs(distance);
    return d < 1 ? (1.25 * d - 2.25) * d * d + 1 : -0.75 * (((d - 5) * d + 8) * d - 4);
}

/* Adds to weights[size, side], whose lines are a pitch apart. */
static void add_resizing(float *weights, size_t pitch, int size, int side, double factor)
{
    for (int to = 0; to < size; to++) {
        double centre = (to + 0.5) * side / size - 0.5;
        for (int from = (int)floor(centre) - 1; from <= (int)floor(centre) + 2; from++)
            weights[to * pitch + QD_MIN(QD_MAX(from, 0), side - 1)] +=
                (float)(factor * cubic(from - centre));
    }
}

/* Two matrix products: one along each line, and one over the lines of all channels. */
static qd_value resize(builder *b, qd_value x, int size)
{
    qd_graph *g = b->graph;
    qd_shape in = qd_shape_of(g, x);
    int lines = in.channels * in.height;
    qd_value across, down;
    float *weights = next_tensor(b, (size_t)size * in.width, &across);
    if (weights)
        add_resizing(weights, in.width, size, in.width, 1);
    weights = next_tensor(b, (size_t)COLOURS * size * lines, &down);
    for (int colour = 0; weights && colour < COLOURS; colour++) {
        int first = colour % in.channels, count = (in.channels - first + COLOURS - 1) / COLOURS;
        for (int channel = first; channel < in.channels; channel += COLOURS)
            add_resizing(weights + (size_t)colour * size * lines + (size_t)channel * in.height,
                         lines, size, in.height, 1.0 / count);
    }
    x = qd_matmul(g, qd_reshape(g, x, (qd_shape){1, lines, in.width, true}), across,
                  (qd_shape){1, lines, size, true});
    x = qd_conv(g, qd_reshape(g, x, (qd_shape){lines, 1, size}), down,
                (qd_attributes){.kernel = 1, .stride = 1}, (qd_shape){COLOURS * size, 1, size});
    return qd_reshape(g, x, (qd_shape){COLOURS, size, size});
}

/* factor x + offset, less each colour's `mean`. */
static qd_value rescale(builder *b, qd_value x, float factor, float offset, const float *mean)
{
    qd_value bias;
    float *values = next_tensor(b, COLOURS, &bias);
    for (int colour = 0; values && colour < COLOURS; colour++)
        values[colour] = offset - (mean ? mean[colour] : 0);
    return qd_add_bias(b->graph, qd_scale(b->graph, x, factor), bias);
}

static qd_value relu(const builder *b, qd_value x)
{
    return qd_activate(b->graph, x, QD_RELU, 0);
}

/* Clips what the cubic overshoots, at each end in turn, and centres the rest. */
static qd_value centre_colours(builder *b, qd_value x)
{
    x = relu(b, rescale(b, x, 0.5F, 0.5F, NULL));
    x = relu(b, rescale(b, x, -1, 1, NULL));
    return rescale(b, x, -1, 1, MEANS);
}

/* A convolution, with the batch norm after it folded in. The first divides by the deviations. */
static qd_value convolve(builder *b, qd_value x, const char *name, const char *norm, int outputs,
                         int kernel, int stride)
{
    enum { SCALE, SHIFT, MEAN, VARIANCE, NORM_TENSORS };
    static const char *const names[] = {"weight", "bias", "running_mean", "running_var"};
    qd_shape in = qd_shape_of(b->graph, x);
    size_t taps = (size_t)kernel * kernel, depth = in.channels * taps;
    float stored[NORM_TENSORS][QD_RESNET_FEATURES] = {0};
    qd_value filters, bias;
    float *values = next_tensor(b, outputs * depth, &filters);
    if (values) {
        read_tensor(b, name, "weight",
                    (qd_tensor){"", QD_F32, 4, {outputs, in.channels, kernel, kernel}}, values);
        for (int i = 0; i < NORM_TENSORS; i++)
            read_tensor(b, norm, names[i], (qd_tensor){"", QD_F32, 1, {outputs}}, stored[i]);
        for (int i = 0; i < outputs; i++)
            stored[SCALE][i] /= sqrtf(stored[VARIANCE][i] + QD_NORM_EPSILON);
        for (size_t i = 0; i < outputs * depth; i++)
            values[i] *= stored[SCALE][i / depth] /
                         (in.channels == COLOURS ? DEVIATIONS[i % depth / taps] : 1);
    }
    values = next_tensor(b, outputs, &bias);
    for (int i = 0; values && i < outputs; i++)
        values[i] = stored[SHIFT][i] - stored[MEAN][i] * stored[SCALE][i];
    x = qd_conv(b->graph, x, filters, (qd_attributes){.kernel = kernel, stride, kernel / 2},
                (qd_shape){outputs, in.height / stride, in.width / stride});
    return qd_add_bias(b->graph, x, bias);
}

/* Its windows reach one pixel over the top and the left. After a ReLU, zeros there never win. */
static qd_value pool(qd_graph *g, qd_value x)
{
    qd_shape in = qd_shape_of(g, x), padded = {in.channels, in.height + 1, in.width + 1};
    x = qd_pad(g, x, (qd_axes){in.channels * in.height, padded.width, 1}, 1,
               (qd_shape){in.channels, in.height, padded.width});
    x = qd_pad(g, x, (qd_axes){in.channels, padded.height, padded.width}, 1, padded);
    return qd_max_pool(g, x, 3, 2, (qd_shape){in.channels, in.height / 2, in.width / 2});
}

static qd_value residual_block(builder *b, qd_value x, int number, int block)
{
    static const char *const parts[] = {"conv1", "bn1",          "conv2",
                                        "bn2",   "downsample.0", "downsample.1"};
    char names[QD_COUNT(parts)][48];
    for (size_t i = 0; i < QD_COUNT(parts); i++)
        snprintf(names[i], sizeof *names, "layer%d.%d.%s", number + 1, block, parts[i]);
    int channels = FIRST_CHANNELS << number, stride = number && !block ? 2 : 1;
    qd_value y = relu(b, convolve(b, x, names[0], names[1], channels, 3, stride));
    y = convolve(b, y, names[2], names[3], channels, 3, 1);
    if (stride > 1)
        x = convolve(b, x, names[4], names[5], channels, 1, stride);
    return relu(b, qd_add(b->graph, y, x));
}

static qd_value stage(builder *b, qd_value x, int number)
{
    return residual_block(b, residual_block(b, x, number, 0), number, 1);
}

static qd_value average(qd_graph *g, qd_value x, int window)
{
    qd_shape in = qd_shape_of(g, x), out = {in.channels, in.height / window, in.width / window};
    x = qd_sum_pool(g, x, (qd_axes){out.channels, out.height, out.width}, window, window, out);
    return qd_scale(g, x, 1.0F / (float)(window * window));
}

static qd_value walk(builder *b, qd_value x, qd_resnet_output output)
{
    qd_graph *g = b->graph;
    qd_shape joined = qd_pretrained_shape(qd_shape_of(g, x));
    x = centre_colours(b,
                       resize(b, x, output == QD_RESNET_POOLED ? POOLED_SIDE : 8 * joined.width));
    x = pool(g, relu(b, convolve(b, x, "conv1", "bn1", FIRST_CHANNELS, 7, 2)));
    qd_value first = stage(b, x, 0), second = stage(b, first, 1), third = stage(b, second, 2);
    if (output == QD_RESNET_POOLED)
        return average(g, stage(b, third, 3), POOLED_SIDE / 32);
    qd_shape small = qd_shape_of(g, third);
    x = qd_concat(g, average(g, first, 2), second);
    return qd_concat(g, x,
                     qd_upsample(g, third, (qd_axes){small.channels, small.height, small.width}, 2,
                                 2, qd_with_features(joined, small.channels)));
}

qd_mem *qd_resnet_load(qd_backend *backend, const qd_digest *digest, qd_shape picture,
                       qd_resnet_output output, qd_error *err)
{
    enum { PARAMETERS, PICTURES };
    qd_graph graph = {0};
    qd_mapping blob = {0};
    qd_tensors file = {0};
    qd_bytes values = {0};
    qd_mem *parameters = NULL;
    if (qd_blob_map(&blob, digest, err) && qd_tensors_parse(&file, blob.data, blob.size, err)) {
        walk(&(builder){&graph, PARAMETERS, 0, &file, &values},
             qd_input_batch(&graph, PICTURES, picture), output);
        if (qd_graph_check(&graph, err) && qd_bytes_check(&values, err))
            parameters = backend->ops->alloc(backend, values.size / sizeof(float), err);
    }
    if (parameters)
        backend->ops->upload(backend, (qd_span){parameters}, values.data,
                             values.size / sizeof(float));
    qd_graph_release(&graph);
    qd_bytes_release(&values);
    qd_tensors_release(&file);
    qd_mapping_release(&blob);
    return parameters;
}

qd_value qd_resnet_apply(qd_graph *graph, int binding, qd_value pictures, qd_resnet_output output)
{
    return walk(&(builder){graph, binding}, pictures, output);
}
