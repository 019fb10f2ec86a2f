#include "common/model/graph_json.h"

#include "common/net/forward.h"

#include <stdlib.h>

static void write_shape(qd_bytes *out, qd_shape shape)
{
    if (shape.sequence)
        qd_bytes_printf(out, ",\"shape\":[%d,%d]", shape.height, shape.width);
    else
        qd_bytes_printf(out, ",\"shape\":[%d,%d,%d]", shape.channels, shape.height, shape.width);
}

static void write_attributes(qd_bytes *out, qd_node node)
{
    qd_attributes with = node.with;
    if (with.kernel)
        qd_bytes_printf(out, ",\"kernel\":%d,\"stride\":%d,\"padding\":%d", with.kernel,
                        with.stride, with.padding);
    if (with.axes.outer)
        qd_bytes_printf(out, ",\"axes\":[%d,%d,%d]", with.axes.outer, with.axes.middle,
                        with.axes.inner);
    if (with.scale_y)
        qd_bytes_printf(out, ",\"scales\":[%d,%d]", with.scale_y, with.scale_x);
    if (node.op == QD_OP_SLICE)
        qd_bytes_printf(out, ",\"first\":%d", with.first);
    if (node.op == QD_OP_ACTIVATE)
        qd_bytes_printf(out, ",\"activation\":\"%s\"", qd_activation_name(with.activation));
    if (node.op == QD_OP_SCALE || node.op == QD_OP_GUMBEL_SOFTMAX ||
        with.activation == QD_LEAKY_RELU)
        qd_bytes_printf(out, ",\"number\":%.9g", with.number);
}

/* places[] has the place in the list of each node so far. */
static void write_node(qd_bytes *out, const qd_net *net, qd_node node, const int *places)
{
    if (node.op == QD_OP_INPUT && node.with.binding == QD_BIND_PARAMETERS) {
        qd_parameter p = qd_net_parameter_at(net, node.with.offset);
        qd_bytes_printf(out, "{\"op\":\"%s\",\"name\":\"%s\"",
                        p.slot < QD_FIRST_BUFFER ? "parameter" : "buffer", p.tensor.name);
        for (int i = 0; i < p.tensor.rank; i++)
            qd_bytes_printf(out, "%s%d", i ? "," : ",\"shape\":[", (int)p.tensor.dims[i]);
        qd_bytes_printf(out, "]}");
        return;
    }
    bool labels = node.op == QD_OP_INPUT && node.with.binding == QD_BIND_LABELS;
    bool pretrained = node.op == QD_OP_INPUT && node.with.binding == QD_BIND_PRETRAINED;
    qd_bytes_printf(out, "{\"op\":\"%s\",\"in\":[",
                    labels       ? "classes"
                    : pretrained ? "pretrained_features"
                                 : qd_op_name(node.op));
    for (int i = 0; i < QD_MAX_INPUTS && node.in[i]; i++)
        qd_bytes_printf(out, "%s%d", i ? "," : "", places[node.in[i]]);
    qd_bytes_printf(out, "]");
    write_shape(out, node.size.shape);
    write_attributes(out, node);
    qd_bytes_printf(out, "}");
}

cJSON *qd_graph_to_json(const qd_net *net)
{
    qd_graph graph = {0};
    qd_bytes text = {0};
    qd_value output = qd_inference_graph(&graph, net);
    bool *needed = qd_graph_ancestors(&graph, output);
    int *places = needed ? calloc(output + 1, sizeof *places) : NULL;
    for (qd_value value = 1, count = 0; places && value <= output; value++) {
        if (!needed[value])
            continue;
        qd_bytes_printf(&text, count ? "," : "[");
        write_node(&text, net, qd_graph_node(&graph, value), places);
        places[value] = count++;
    }
    qd_bytes_printf(&text, "]");
    cJSON *json = places && !text.failed ? cJSON_CreateRaw(text.data) : NULL;
    free(places);
    free(needed);
    qd_bytes_release(&text);
    qd_graph_release(&graph);
    return json;
}
