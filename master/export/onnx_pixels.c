#include "master/export/onnx_pixels.h"

static qd_onnx_value to_bytes(qd_onnx_graph *g, qd_onnx_value x)
{
    x = QD_NODE(g, "Add", x, qd_onnx_graph_float(g, 1));
    return QD_NODE(g, "Mul", x, qd_onnx_graph_float(g, 127.5F));
}

/* In doubles, since a float does not hold every 32-bit integer. */
static qd_onnx_value to_ranges(qd_onnx_graph *g, const qd_scaling *scaling, qd_onnx_value x,
                               int64_t channels)
{
    qd_sizes each = QD_SIZES(channels, 1, 1);
    qd_onnx_value low = qd_onnx_graph_constant(g, QD_ONNX_DOUBLE, each, scaling->low);
    qd_onnx_value high = qd_onnx_graph_constant(g, QD_ONNX_DOUBLE, each, scaling->high);
    x = qd_onnx_graph_cast(g, x, QD_ONNX_DOUBLE);
    x = QD_NODE(g, "Add", x, qd_onnx_graph_double(g, 1));
    x = QD_NODE(g, "Mul", x, qd_onnx_graph_double(g, 0.5));
    x = QD_NODE(g, "Mul", x, QD_NODE(g, "Sub", high, low));
    return QD_NODE(g, "Min", QD_NODE(g, "Add", low, x), high);
}

void qd_onnx_decode_pixels(qd_onnx_graph *graph, const qd_scaling *scaling, qd_onnx_value raw,
                           qd_sizes sizes)
{
    static const qd_onnx_type types[] = {
        [QD_PIXEL_UINT8] = QD_ONNX_UINT8,   [QD_PIXEL_INT8] = QD_ONNX_INT8,
        [QD_PIXEL_UINT16] = QD_ONNX_UINT16, [QD_PIXEL_INT16] = QD_ONNX_INT16,
        [QD_PIXEL_UINT32] = QD_ONNX_UINT32, [QD_PIXEL_INT32] = QD_ONNX_INT32,
        [QD_PIXEL_FLOAT32] = QD_ONNX_FLOAT};
    qd_onnx_type type = types[scaling->dtype];
    qd_onnx_value x =
        QD_NODE(graph, "Clip", raw, qd_onnx_graph_float(graph, -1), qd_onnx_graph_float(graph, 1));
    x = scaling->kind == QD_DATA_BYTES ? to_bytes(graph, x)
                                       : to_ranges(graph, scaling, x, sizes.values[1]);
    if (type != QD_ONNX_FLOAT)
        x = QD_NODE(graph, "Round", x);
    qd_onnx_graph_output(graph, "samples", type, sizes, qd_onnx_graph_cast(graph, x, type));
}
