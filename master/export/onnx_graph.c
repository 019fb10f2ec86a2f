#include "master/export/onnx_graph.h"

#include "master/export/protobuf.h"

#include <stdio.h>

/* The field numbers of onnx.proto. */
enum { MODEL_IR = 1, MODEL_PRODUCER, MODEL_PRODUCER_VERSION, MODEL_GRAPH = 7, MODEL_OPSET };
enum { MODEL_METADATA = 14, OPSET_VERSION = 2, ENTRY_KEY = 1, ENTRY_VALUE };
enum { GRAPH_NODE = 1, GRAPH_NAME, GRAPH_CONSTANT = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_OPERATION = 4, NODE_ATTRIBUTE };
enum { TENSOR_SIZE = 1, TENSOR_TYPE, TENSOR_NAME = 8, TENSOR_DATA };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_FLOAT, ATTRIBUTE_INT, ATTRIBUTE_TEXT, ATTRIBUTE_INTS = 8 };
enum { ATTRIBUTE_TYPE = 20, IS_FLOAT = 1, IS_INT, IS_TEXT, IS_INTS = 7 };
enum { INFO_NAME = 1, INFO_TYPE, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE };
enum { SHAPE_AXIS = 1, AXIS_SIZE = 1, AXIS_NAME };

enum { IR_VERSION = 8, OPERATOR_SET = 17 };

static qd_onnx_value new_value(qd_onnx_graph *graph)
{
    qd_onnx_value value;
    snprintf(value.name, sizeof value.name, "t%d", graph->values++);
    return value;
}

static qd_onnx_value declare(qd_onnx_graph *graph, int field, const char *name, qd_onnx_type type,
                             qd_sizes sizes)
{
    qd_bytes axis = {0}, shape = {0}, tensor = {0}, kind = {0}, info = {0};
    for (int i = 0; i < sizes.count; i++) {
        if (sizes.values[i] < 0)
            qd_proto_text(&axis, AXIS_NAME, "batch");
        else
            qd_proto_integer(&axis, AXIS_SIZE, sizes.values[i]);
        qd_proto_message(&shape, SHAPE_AXIS, &axis);
    }
    qd_proto_integer(&tensor, TYPE_ELEMENT, type);
    qd_proto_message(&tensor, TYPE_SHAPE, &shape);
    qd_proto_message(&kind, TYPE_TENSOR, &tensor);
    qd_proto_text(&info, INFO_NAME, name);
    qd_proto_message(&info, INFO_TYPE, &kind);
    qd_proto_message(&graph->fields, field, &info);
    qd_onnx_value value;
    snprintf(value.name, sizeof value.name, "%s", name);
    return value;
}

static qd_onnx_value add_node(qd_onnx_graph *graph, const char *operation,
                              const qd_onnx_value *inputs, int count, qd_onnx_value output)
{
    qd_bytes node = graph->attributes;
    graph->attributes = (qd_bytes){0};
    for (int i = 0; i < count; i++)
        qd_proto_text(&node, NODE_INPUT, inputs[i].name);
    qd_proto_text(&node, NODE_OUTPUT, output.name);
    qd_proto_text(&node, NODE_OPERATION, operation);
    qd_proto_message(&graph->fields, GRAPH_NODE, &node);
    return output;
}

qd_onnx_value qd_onnx_graph_node(qd_onnx_graph *graph, const char *operation,
                                 const qd_onnx_value *inputs, int count)
{
    return add_node(graph, operation, inputs, count, new_value(graph));
}

qd_onnx_value qd_onnx_graph_input(qd_onnx_graph *graph, const char *name, qd_onnx_type type,
                                  qd_sizes sizes)
{
    return declare(graph, GRAPH_INPUT, name, type, sizes);
}

void qd_onnx_graph_output(qd_onnx_graph *graph, const char *name, qd_onnx_type type, qd_sizes sizes,
                          qd_onnx_value value)
{
    add_node(graph, "Identity", &value, 1, declare(graph, GRAPH_OUTPUT, name, type, sizes));
}

qd_onnx_value qd_onnx_graph_constant(qd_onnx_graph *graph, qd_onnx_type type, qd_sizes sizes,
                                     const void *data)
{
    qd_bytes tensor = {0};
    qd_onnx_value value = new_value(graph);
    size_t size = type == QD_ONNX_UINT8 ? 1 : type == QD_ONNX_FLOAT ? 4 : 8;
    for (int i = 0; i < sizes.count; i++) {
        qd_proto_integer(&tensor, TENSOR_SIZE, sizes.values[i]);
        size *= sizes.values[i];
    }
    qd_proto_integer(&tensor, TENSOR_TYPE, type);
    qd_proto_text(&tensor, TENSOR_NAME, value.name);
    qd_proto_bytes(&tensor, TENSOR_DATA, data, size);
    qd_proto_message(&graph->fields, GRAPH_CONSTANT, &tensor);
    return value;
}

qd_onnx_value qd_onnx_graph_float(qd_onnx_graph *graph, float scalar)
{
    return qd_onnx_graph_constant(graph, QD_ONNX_FLOAT, (qd_sizes){0}, &scalar);
}

qd_onnx_value qd_onnx_graph_double(qd_onnx_graph *graph, double scalar)
{
    return qd_onnx_graph_constant(graph, QD_ONNX_DOUBLE, (qd_sizes){0}, &scalar);
}

qd_onnx_value qd_onnx_graph_integers(qd_onnx_graph *graph, qd_sizes list)
{
    return qd_onnx_graph_constant(graph, QD_ONNX_INT64, QD_SIZES(list.count), list.values);
}

/* Releases the attribute, which holds its value. */
static void set(qd_onnx_graph *graph, const char *name, int type, qd_bytes *attribute)
{
    qd_proto_text(attribute, ATTRIBUTE_NAME, name);
    qd_proto_integer(attribute, ATTRIBUTE_TYPE, type);
    qd_proto_message(&graph->attributes, NODE_ATTRIBUTE, attribute);
}

void qd_onnx_graph_set_integer(qd_onnx_graph *graph, const char *name, int64_t value)
{
    qd_bytes attribute = {0};
    qd_proto_integer(&attribute, ATTRIBUTE_INT, value);
    set(graph, name, IS_INT, &attribute);
}

void qd_onnx_graph_set_integers(qd_onnx_graph *graph, const char *name, qd_sizes list)
{
    qd_bytes attribute = {0};
    for (int i = 0; i < list.count; i++)
        qd_proto_integer(&attribute, ATTRIBUTE_INTS, list.values[i]);
    set(graph, name, IS_INTS, &attribute);
}

void qd_onnx_graph_set_float(qd_onnx_graph *graph, const char *name, float value)
{
    qd_bytes attribute = {0};
    qd_proto_float(&attribute, ATTRIBUTE_FLOAT, value);
    set(graph, name, IS_FLOAT, &attribute);
}

void qd_onnx_graph_set_text(qd_onnx_graph *graph, const char *name, const char *text)
{
    qd_bytes attribute = {0};
    qd_proto_text(&attribute, ATTRIBUTE_TEXT, text);
    set(graph, name, IS_TEXT, &attribute);
}

qd_onnx_value qd_onnx_graph_cast(qd_onnx_graph *graph, qd_onnx_value x, qd_onnx_type type)
{
    qd_onnx_graph_set_integer(graph, "to", type);
    return QD_NODE(graph, "Cast", x);
}

qd_onnx_value qd_onnx_graph_reshape(qd_onnx_graph *graph, qd_onnx_value x, qd_sizes sizes)
{
    return QD_NODE(graph, "Reshape", x, qd_onnx_graph_integers(graph, sizes));
}

void qd_onnx_graph_note(qd_onnx_graph *graph, const char *key, const char *text)
{
    qd_bytes entry = {0};
    qd_proto_text(&entry, ENTRY_KEY, key);
    qd_proto_text(&entry, ENTRY_VALUE, text);
    qd_proto_message(&graph->metadata, MODEL_METADATA, &entry);
}

void qd_onnx_graph_finish(qd_onnx_graph *graph, qd_bytes *out)
{
    qd_bytes operator_set = {0};
    qd_proto_integer(out, MODEL_IR, IR_VERSION);
    qd_proto_text(out, MODEL_PRODUCER, "Quadrille");
    qd_proto_text(out, MODEL_PRODUCER_VERSION, QD_VERSION);
    qd_proto_text(&graph->fields, GRAPH_NAME, "generator");
    qd_proto_message(out, MODEL_GRAPH, &graph->fields);
    qd_proto_integer(&operator_set, OPSET_VERSION, OPERATOR_SET);
    qd_proto_message(out, MODEL_OPSET, &operator_set);
    qd_bytes_append(out, graph->metadata.data, graph->metadata.size);
    out->failed |= graph->metadata.failed;
    qd_onnx_graph_release(graph);
}

void qd_onnx_graph_release(qd_onnx_graph *graph)
{
    qd_bytes_release(&graph->fields);
    qd_bytes_release(&graph->attributes);
    qd_bytes_release(&graph->metadata);
}
