/* Building an ONNX graph (operator set 17), node by node. */
#pragma once

#include "common/base/bytes.h"

#include <stdint.h>

/* TensorProto.DataType */
typedef enum {
    QD_ONNX_FLOAT = 1,
    QD_ONNX_UINT8,
    QD_ONNX_INT8,
    QD_ONNX_UINT16,
    QD_ONNX_INT16,
    QD_ONNX_INT32,
    QD_ONNX_INT64,
    QD_ONNX_DOUBLE = 11,
    QD_ONNX_UINT32
} qd_onnx_type;

/* The name of a tensor in the graph. */
typedef struct {
    char name[24];
} qd_onnx_value;

typedef struct {
    int count;
    int64_t values[4];
} qd_sizes;

#define QD_SIZES(...)                                                                              \
    ((qd_sizes){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

/* Starts zeroed. Running out of memory shows in the end, as with qd_bytes. */
typedef struct {
    qd_bytes fields;     /* of the GraphProto */
    qd_bytes attributes; /* of the next node */
    qd_bytes metadata;
    int values;
} qd_onnx_graph;

/* A size of -1 is the batch's. */
qd_onnx_value qd_onnx_graph_input(qd_onnx_graph *graph, const char *name, qd_onnx_type type,
                                  qd_sizes sizes);
void qd_onnx_graph_output(qd_onnx_graph *graph, const char *name, qd_onnx_type type, qd_sizes sizes,
                          qd_onnx_value value);

/* Of uint8, float, int64 or double. */
qd_onnx_value qd_onnx_graph_constant(qd_onnx_graph *graph, qd_onnx_type type, qd_sizes sizes,
                                     const void *data);
qd_onnx_value qd_onnx_graph_float(qd_onnx_graph *graph, float scalar);
qd_onnx_value qd_onnx_graph_double(qd_onnx_graph *graph, double scalar);
qd_onnx_value qd_onnx_graph_integers(qd_onnx_graph *graph, qd_sizes list);

/* These set attributes of the next node. */
void qd_onnx_graph_set_integer(qd_onnx_graph *graph, const char *name, int64_t value);
void qd_onnx_graph_set_integers(qd_onnx_graph *graph, const char *name, qd_sizes list);
void qd_onnx_graph_set_float(qd_onnx_graph *graph, const char *name, float value);
void qd_onnx_graph_set_text(qd_onnx_graph *graph, const char *name, const char *text);

/* Returns its first output. An input with an empty name is one that is left out. */
qd_onnx_value qd_onnx_graph_node(qd_onnx_graph *graph, const char *operation,
                                 const qd_onnx_value *inputs, int count);
#define QD_NODE(graph, operation, ...)                                                             \
    qd_onnx_graph_node(graph, operation, (qd_onnx_value[]){__VA_ARGS__},                           \
                       sizeof((qd_onnx_value[]){__VA_ARGS__}) / sizeof(qd_onnx_value))

qd_onnx_value qd_onnx_graph_cast(qd_onnx_graph *graph, qd_onnx_value x, qd_onnx_type type);
qd_onnx_value qd_onnx_graph_reshape(qd_onnx_graph *graph, qd_onnx_value x, qd_sizes sizes);

void qd_onnx_graph_note(qd_onnx_graph *graph, const char *key, const char *text);
/* Appends the ModelProto, and releases the graph. */
void qd_onnx_graph_finish(qd_onnx_graph *graph, qd_bytes *out);
void qd_onnx_graph_release(qd_onnx_graph *graph);
