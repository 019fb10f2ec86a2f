/* Walks a network's inference graph. A value has whatever sizes its node gave it, and is reshaped
 * for a node that needs others. */
#include "master/export/onnx_network.h"

#include "common/graph/ops.h"
#include "common/net/forward.h"
#include "kernels/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    qd_onnx_value name;
    qd_sizes sizes; /* none if they are not known */
} exported;

typedef struct {
    qd_onnx_graph *onnx;
    qd_graph graph;
    const qd_net *net;
    float *parameters;
    exported *values; /* by node; weights become constants where they are used */
    qd_node node;
} walk;

qd_sizes qd_onnx_sizes_of(qd_shape shape)
{
    if (shape.sequence)
        return QD_SIZES(-1, shape.height, shape.width);
    return shape.height * shape.width == 1
               ? QD_SIZES(-1, shape.channels)
               : QD_SIZES(-1, shape.channels, shape.height, shape.width);
}

static qd_sizes image_sizes(qd_shape shape)
{
    return QD_SIZES(-1, shape.channels, shape.height, shape.width);
}

static qd_sizes axes_sizes(qd_axes axes)
{
    return QD_SIZES(-1, axes.outer, axes.middle, axes.inner);
}

/* With the features second: each step of a sequence is a row. */
static qd_sizes feature_sizes(qd_shape shape)
{
    return shape.sequence ? QD_SIZES(-1, shape.width) : qd_onnx_sizes_of(shape);
}

static qd_onnx_value conformed(const walk *w, qd_value value, qd_sizes sizes)
{
    exported x = w->values[value];
    bool fits = sizes.count == x.sizes.count &&
                memcmp(sizes.values, x.sizes.values, sizeof sizes.values) == 0;
    return fits ? x.name : qd_onnx_graph_reshape(w->onnx, x.name, sizes);
}

static qd_onnx_value input(const walk *w, int which, qd_sizes sizes)
{
    return conformed(w, w->node.in[which], sizes);
}

static qd_shape input_shape(const walk *w, int which)
{
    return qd_shape_of(&w->graph, w->node.in[which]);
}

/* Where the tensor that is an input of the node starts. Spectral norm is folded into its weights.
 */
static size_t offset_of(const walk *w, int which)
{
    qd_node source = qd_graph_node(&w->graph, w->node.in[which]);
    if (source.op == QD_OP_SPECTRAL_NORM)
        source = qd_graph_node(&w->graph, source.in[0]);
    return source.with.offset;
}

static float *values_of(const walk *w, int which)
{
    return w->parameters + offset_of(w, which);
}

static qd_onnx_value tensor_as(const walk *w, int which, qd_sizes sizes)
{
    return qd_onnx_graph_constant(w->onnx, QD_ONNX_FLOAT, sizes, values_of(w, which));
}

static qd_onnx_value tensor(const walk *w, int which)
{
    qd_tensor stored = qd_net_parameter_at(w->net, offset_of(w, which)).tensor;
    qd_sizes sizes = {stored.rank};
    memcpy(sizes.values, stored.dims, sizeof sizes.values);
    return tensor_as(w, which, sizes);
}

/* Divides the weights by u . W v. */
static exported fold_spectral_norm(const walk *w)
{
    qd_axes axes = w->node.with.axes;
    const float *u = values_of(w, 1), *v = values_of(w, 2);
    float *weights = values_of(w, 0), *weight = weights;
    double sigma = 0;
    for (int outer = 0; outer < axes.outer; outer++)
        for (int middle = 0; middle < axes.middle; middle++)
            for (int inner = 0; inner < axes.inner; inner++)
                sigma += (double)u[middle] * *weight++ * v[outer * axes.inner + inner];
    while (weight > weights)
        *--weight /= (float)sigma;
    return (exported){0};
}

static exported matmul(const walk *w)
{
    qd_shape in = input_shape(w, 0);
    bool transposes = w->node.op == QD_OP_MATMUL;
    int steps = in.sequence ? in.height : 1, inputs = qd_shape_size(in) / steps;
    int outputs = qd_shape_size(w->node.size.shape) / steps;
    qd_onnx_value x = input(w, 0, QD_SIZES(-1, inputs));
    qd_onnx_value weights =
        tensor_as(w, 1, transposes ? QD_SIZES(outputs, inputs) : QD_SIZES(inputs, outputs));
    qd_onnx_graph_set_integer(w->onnx, "transB", transposes);
    return (exported){QD_NODE(w->onnx, "Gemm", x, weights), QD_SIZES(-1, outputs)};
}

static exported window(const walk *w, const char *operation)
{
    qd_attributes with = w->node.with;
    qd_shape in = input_shape(w, 0), out = w->node.size.shape;
    qd_onnx_value inputs[2] = {input(w, 0, image_sizes(in))};
    if (w->node.in[1])
        inputs[1] = tensor(w, 1);
    qd_onnx_graph_set_integers(w->onnx, "kernel_shape", QD_SIZES(with.kernel, with.kernel));
    qd_onnx_graph_set_integers(w->onnx, "strides", QD_SIZES(with.stride, with.stride));
    qd_onnx_graph_set_integers(w->onnx, "pads",
                               QD_SIZES(with.padding, with.padding, with.padding, with.padding));
    if (w->node.op == QD_OP_CONV_DX) {
        int extra = out.height - (in.height - 1) * with.stride + 2 * with.padding - with.kernel;
        qd_onnx_graph_set_integers(w->onnx, "output_padding", QD_SIZES(extra, extra));
    }
    return (exported){qd_onnx_graph_node(w->onnx, operation, inputs, w->node.in[1] ? 2 : 1),
                      image_sizes(out)};
}

static qd_onnx_value activated(qd_onnx_graph *g, qd_onnx_value x, qd_attributes with)
{
    switch (with.activation) {
    case QD_IDENTITY:
        break;
    case QD_RELU:
        return QD_NODE(g, "Relu", x);
    case QD_LEAKY_RELU:
        qd_onnx_graph_set_float(g, "alpha", with.number);
        return QD_NODE(g, "LeakyRelu", x);
    case QD_TANH:
        return QD_NODE(g, "Tanh", x);
    case QD_SIGMOID:
        return QD_NODE(g, "Sigmoid", x);
    case QD_ELU:
        return QD_NODE(g, "Elu", x);
    case QD_SOFTPLUS:
        return QD_NODE(g, "Softplus", x);
    case QD_GELU: {
        qd_onnx_value y = QD_NODE(g, "Div", x, qd_onnx_graph_float(g, (float)M_SQRT2));
        y = QD_NODE(g, "Erf", y);
        y = QD_NODE(g, "Add", y, qd_onnx_graph_float(g, 1));
        y = QD_NODE(g, "Mul", x, y);
        return QD_NODE(g, "Mul", y, qd_onnx_graph_float(g, 0.5F));
    }
    case QD_SILU:
        return QD_NODE(g, "Mul", x, QD_NODE(g, "Sigmoid", x));
    }
    return x;
}

static exported activate(const walk *w)
{
    exported x = w->values[w->node.in[0]];
    if (w->node.in[1]) {
        x.sizes = feature_sizes(w->node.size.shape);
        x.name = input(w, 0, x.sizes);
        qd_sizes each = {x.sizes.count - 1, {x.sizes.values[1], 1, 1}};
        x.name = QD_NODE(w->onnx, "Add", x.name, tensor_as(w, 1, each));
    }
    return (exported){activated(w->onnx, x.name, w->node.with), x.sizes};
}

static exported batch_norm(const walk *w)
{
    qd_sizes sizes = feature_sizes(w->node.size.shape);
    qd_onnx_value inputs[QD_MAX_INPUTS] = {input(w, 0, sizes)};
    for (int i = 1; i < QD_MAX_INPUTS; i++)
        inputs[i] = tensor(w, i);
    qd_onnx_graph_set_float(w->onnx, "epsilon", QD_NORM_EPSILON);
    return (exported){qd_onnx_graph_node(w->onnx, "BatchNormalization", inputs, QD_MAX_INPUTS),
                      sizes};
}

/* From PyTorch's input, forget, candidate, output to ONNX's input, output, forget, candidate. */
static qd_onnx_value gate_tensor(const walk *w, int which, qd_sizes sizes)
{
    size_t each = (size_t)w->node.size.shape.width * (sizes.count == 3 ? sizes.values[2] : 1);
    float *gates = values_of(w, which);
    for (float *value = gates; value < gates + each; value++) {
        float output = value[3 * each];
        value[3 * each] = value[2 * each];
        value[2 * each] = value[each];
        value[each] = output;
    }
    return tensor_as(w, which, sizes);
}

/* ONNX Runtime takes sequences only with the steps first. */
static exported lstm(const walk *w)
{
    qd_onnx_graph *g = w->onnx;
    qd_shape in = input_shape(w, 0);
    int hidden = w->node.size.shape.width, gates = 4 * hidden;
    qd_onnx_value x = input(w, 0, qd_onnx_sizes_of(in));
    qd_onnx_value weights = gate_tensor(w, 1, QD_SIZES(1, gates, in.width));
    qd_onnx_value bias = gate_tensor(w, 2, QD_SIZES(1, gates));
    qd_onnx_value recurrent = gate_tensor(w, 3, QD_SIZES(1, gates, hidden));
    qd_onnx_value recurrent_bias = gate_tensor(w, 4, QD_SIZES(1, gates));
    qd_onnx_graph_set_integer(g, "axis", 1);
    bias = QD_NODE(g, "Concat", bias, recurrent_bias);
    qd_onnx_graph_set_integers(g, "perm", QD_SIZES(1, 0, 2));
    x = QD_NODE(g, "Transpose", x);
    qd_onnx_graph_set_integer(g, "hidden_size", hidden);
    x = QD_NODE(g, "LSTM", x, weights, recurrent, bias);
    qd_onnx_graph_set_integers(g, "perm", QD_SIZES(2, 0, 1, 3));
    return (exported){QD_NODE(g, "Transpose", x)};
}

/* `axis` is left out if it is 0. */
static exported combine(const walk *w, const char *operation, int axis)
{
    qd_onnx_value inputs[2];
    int count = w->node.in[1] ? 2 : 1;
    for (int i = 0; i < count; i++)
        inputs[i] = input(w, i, qd_onnx_sizes_of(input_shape(w, i)));
    if (axis)
        qd_onnx_graph_set_integer(w->onnx, "axis", axis);
    return (exported){qd_onnx_graph_node(w->onnx, operation, inputs, count),
                      qd_onnx_sizes_of(w->node.size.shape)};
}

static exported slice(const walk *w)
{
    qd_axes axes = w->node.with.axes;
    qd_onnx_value x = input(w, 0, axes_sizes(axes));
    axes.middle = qd_shape_size(w->node.size.shape) / axes.outer / axes.inner;
    qd_onnx_value first = qd_onnx_graph_integers(w->onnx, QD_SIZES(w->node.with.first));
    qd_onnx_value end = qd_onnx_graph_integers(w->onnx, QD_SIZES(w->node.with.first + axes.middle));
    x = QD_NODE(w->onnx, "Slice", x, first, end, qd_onnx_graph_integers(w->onnx, QD_SIZES(2)));
    return (exported){x, axes_sizes(axes)};
}

static exported resample(const walk *w)
{
    qd_onnx_graph *g = w->onnx;
    qd_attributes with = w->node.with;
    qd_axes small = with.axes;
    qd_axes large = {small.outer, small.middle * with.scale_y, small.inner * with.scale_x};
    qd_onnx_value x = input(w, 0, axes_sizes(w->node.op == QD_OP_UPSAMPLE ? small : large));
    if (w->node.op == QD_OP_SUM_POOL) {
        qd_onnx_graph_set_integers(g, "kernel_shape", QD_SIZES(with.scale_y, with.scale_x));
        qd_onnx_graph_set_integers(g, "strides", QD_SIZES(with.scale_y, with.scale_x));
        x = QD_NODE(g, "AveragePool", x);
        x = QD_NODE(g, "Mul", x, qd_onnx_graph_float(g, (float)(with.scale_y * with.scale_x)));
        return (exported){x, axes_sizes(small)};
    }
    float scales[] = {1, 1, (float)with.scale_y, (float)with.scale_x};
    qd_onnx_value factors = qd_onnx_graph_constant(g, QD_ONNX_FLOAT, QD_SIZES(4), scales);
    qd_onnx_graph_set_text(g, "coordinate_transformation_mode", "asymmetric");
    qd_onnx_graph_set_text(g, "nearest_mode", "floor");
    return (exported){QD_NODE(g, "Resize", x, (qd_onnx_value){""}, factors), axes_sizes(large)};
}

/* As rows of an identity matrix would be, so that a class out of range is the runtime's error. */
static exported one_hot(const walk *w)
{
    qd_onnx_graph *g = w->onnx;
    int classes = w->node.size.shape.channels;
    int64_t bounds[] = {0, classes, 1};
    qd_onnx_value range[3];
    for (int i = 0; i < 3; i++)
        range[i] = qd_onnx_graph_constant(g, QD_ONNX_INT64, (qd_sizes){0}, &bounds[i]);
    qd_onnx_value all = qd_onnx_graph_node(g, "Range", range, 3);
    qd_onnx_value own = input(w, 0, QD_SIZES(-1, 1));
    /* Gather would count a negative class from the end. */
    own = QD_NODE(g, "Where", QD_NODE(g, "Less", own, range[0]), range[1], own);
    own = QD_NODE(g, "Gather", all, own);
    return (exported){qd_onnx_graph_cast(g, QD_NODE(g, "Equal", own, all), QD_ONNX_FLOAT),
                      QD_SIZES(-1, classes)};
}

static exported gumbel(const walk *w)
{
    qd_onnx_graph *g = w->onnx;
    qd_sizes sizes = qd_onnx_sizes_of(w->node.size.shape);
    qd_onnx_value squares[2];
    for (int i = 0; i < 2; i++) {
        qd_onnx_value normal = input(w, i, sizes);
        squares[i] = QD_NODE(g, "Mul", normal, normal);
    }
    qd_onnx_value y = qd_onnx_graph_node(g, "Add", squares, 2);
    y = QD_NODE(g, "Mul", y, qd_onnx_graph_float(g, 0.5F));
    y = QD_NODE(g, "Max", y, qd_onnx_graph_float(g, 1e-30F));
    return (exported){QD_NODE(g, "Neg", QD_NODE(g, "Log", y)), sizes};
}

/* A column of a layout. A free value counts as a block of one, whose level always wins. */
typedef struct {
    int first, choices;
    qd_layout_column column;
} block;

static int by_choices(const void *left, const void *right)
{
    const block *a = left, *b = right;
    return a->choices != b->choices ? a->choices - b->choices : a->first - b->first;
}

/* [batch, count]: the level that each block chooses. Neighbours of one size share their nodes, so
 * the graph does not grow with the columns. `places` has room for all their levels. */
static qd_onnx_value winners(walk *w, qd_onnx_value sums, const block *blocks, int count,
                             int64_t *places)
{
    qd_onnx_graph *g = w->onnx;
    qd_onnx_value *groups = qd_alloc(count, sizeof *groups, &w->graph.failure);
    if (!groups)
        return sums;
    int made = 0;
    for (int start = 0, end = 0; start < count; start = end) {
        int choices = blocks[start].choices, used = 0;
        for (; end < count && blocks[end].choices == choices; end++)
            for (int level = 0; level < choices; level++)
                places[used++] = blocks[end].first + level;
        qd_onnx_value own =
            qd_onnx_graph_constant(g, QD_ONNX_INT64, QD_SIZES(end - start, choices), places);
        qd_onnx_graph_set_integer(g, "axis", 1);
        own = QD_NODE(g, "Gather", sums, own);
        qd_onnx_graph_set_integer(g, "axis", 2);
        qd_onnx_graph_set_integer(g, "keepdims", 0);
        groups[made++] = QD_NODE(g, "ArgMax", own);
    }
    qd_onnx_graph_set_integer(g, "axis", 1);
    qd_onnx_value all = qd_onnx_graph_node(g, "Concat", groups, made);
    free(groups);
    return all;
}

/* A place is on if its block chooses its level, or a number's gate. It then gives 1, or the number.
 * `scratch` has three integers for each place. */
static qd_onnx_value chosen_row(walk *w, int width, block *blocks, int64_t *scratch)
{
    qd_onnx_graph *g = w->onnx;
    float *layout = values_of(w, 2);
    int count = 0;
    for (int first = 0; first < width;) {
        qd_layout_column column = qd_layout_column_at(layout, first, width);
        blocks[count++] = (block){first, QD_MAX(column.levels, 1), column};
        first += column.size;
    }
    qsort(blocks, count, sizeof *blocks, by_choices);
    int64_t *owners = scratch, *levels = owners + width;
    float *is_level = layout; /* which has been read */
    for (const block *b = blocks; b < blocks + count; b++) {
        for (int i = 0; i < b->column.size; i++) {
            owners[b->first + i] = b - blocks;
            levels[b->first + i] = QD_MIN(i, b->choices - 1);
            is_level[b->first + i] = i < b->column.levels ? 1 : 0;
        }
    }
    qd_sizes row = QD_SIZES(width), rows = QD_SIZES(-1, width);
    qd_onnx_value x = input(w, 0, rows);
    qd_onnx_value on =
        winners(w, QD_NODE(g, "Add", x, input(w, 1, rows)), blocks, count, levels + width);
    qd_onnx_value owner = qd_onnx_graph_constant(g, QD_ONNX_INT64, row, owners);
    qd_onnx_graph_set_integer(g, "axis", 1);
    on = QD_NODE(g, "Gather", on, owner);
    on = QD_NODE(g, "Equal", on, qd_onnx_graph_constant(g, QD_ONNX_INT64, row, levels));
    on = qd_onnx_graph_cast(g, on, QD_ONNX_FLOAT);
    /* Arithmetic in place of Where, so that a NaN in x shows. */
    qd_onnx_value ones = qd_onnx_graph_constant(g, QD_ONNX_FLOAT, row, is_level);
    x = QD_NODE(g, "Mul", x, QD_NODE(g, "Sub", qd_onnx_graph_float(g, 1), ones));
    return QD_NODE(g, "Mul", QD_NODE(g, "Add", x, ones), on);
}

static exported gumbel_softmax(walk *w)
{
    int width = qd_shape_size(w->node.size.shape);
    exported y = {.sizes = QD_SIZES(-1, width)};
    block *blocks = qd_alloc(width, sizeof *blocks, &w->graph.failure);
    int64_t *scratch = blocks ? qd_alloc(width, 3 * sizeof *scratch, &w->graph.failure) : NULL;
    if (scratch)
        y.name = chosen_row(w, width, blocks, scratch);
    free(scratch);
    free(blocks);
    return y;
}

static exported export_node(walk *w, qd_onnx_value x, qd_onnx_value classes)
{
    int feature_axis = w->node.size.shape.sequence ? 2 : 1;
    exported first = w->values[w->node.in[0]];
    switch (w->node.op) {
    case QD_OP_INPUT:
        return w->node.with.binding == QD_BIND_LABELS
                   ? (exported){classes}
                   : (exported){x, qd_onnx_sizes_of(w->net->input)};
    case QD_OP_RESHAPE:
        return first;
    case QD_OP_MATMUL:
    case QD_OP_MATMUL_DX:
        return matmul(w);
    case QD_OP_CONV:
        return window(w, "Conv");
    case QD_OP_CONV_DX:
        return window(w, "ConvTranspose");
    case QD_OP_MAX_POOL:
        return window(w, "MaxPool");
    case QD_OP_ACTIVATE:
        return activate(w);
    case QD_OP_ADD:
        return combine(w, "Add", 0);
    case QD_OP_MULTIPLY:
        return combine(w, "Mul", 0);
    case QD_OP_CONCAT:
        return combine(w, "Concat", feature_axis);
    case QD_OP_SOFTMAX:
        return combine(w, "Softmax", feature_axis);
    case QD_OP_SCALE:
        first.name =
            QD_NODE(w->onnx, "Mul", first.name, qd_onnx_graph_float(w->onnx, w->node.with.number));
        return first;
    case QD_OP_SLICE:
        return slice(w);
    case QD_OP_UPSAMPLE:
    case QD_OP_SUM_POOL:
        return resample(w);
    case QD_OP_BATCH_NORM:
        return batch_norm(w);
    case QD_OP_SPECTRAL_NORM:
        return fold_spectral_norm(w);
    case QD_OP_LSTM:
        return lstm(w);
    case QD_OP_ONE_HOT:
        return one_hot(w);
    case QD_OP_GUMBEL:
        return gumbel(w);
    case QD_OP_GUMBEL_SOFTMAX:
        return gumbel_softmax(w);
    default:
        qd_graph_reject(&w->graph, "the operation %s has no ONNX form", qd_op_name(w->node.op));
        return first;
    }
}

bool qd_onnx_network(qd_onnx_graph *graph, const qd_net *net, float *parameters, qd_onnx_value x,
                     qd_onnx_value classes, qd_onnx_value *output, qd_error *err)
{
    walk w = {graph, .net = net, .parameters = parameters};
    qd_value last = qd_inference_graph(&w.graph, net);
    bool *needed = qd_graph_ancestors(&w.graph, last);
    w.values = needed ? qd_alloc(last + 1, sizeof *w.values, &w.graph.failure) : NULL;
    for (qd_value value = 1; w.values && value <= last; value++) {
        w.node = qd_graph_node(&w.graph, value);
        if (needed[value])
            w.values[value] = export_node(&w, x, classes);
    }
    if (w.values)
        *output = conformed(&w, last, qd_onnx_sizes_of(net->output));
    free(w.values);
    free(needed);
    qd_graph_release(&w.graph);
    return qd_graph_check(&w.graph, err);
}
