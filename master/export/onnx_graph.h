/* Building an ONNX graph (operator set 17), node by node. */
#pragma once

#include "common/base/bytes.h"

#include <stdint.h>

/* TensorProto.DataType */
typedef enum {
    QD_ONNX_FLOAT = 1,
    QD_ONNX_UINT8,
    QD_ONNX_INT64 = 7,
    QD_ONNX_DOUBLE = 11
} qd_onnx_type;

/* The name of a tensor in the graph. */
typedef struct {
    char name[24];
} qd_value;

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
} qd_diagram;

/* A size of -1 is the batch's. */
qd_value qd_diagram_input(qd_diagram *graph, const char *name, qd_onnx_type type, qd_sizes sizes);
void qd_diagram_output(qd_diagram *graph, const char *name, qd_onnx_type type, qd_sizes sizes,
                       qd_value value);

qd_value qd_diagram_constant(qd_diagram *graph, qd_onnx_type type, qd_sizes sizes,
                             const void *data);
qd_value qd_diagram_float(qd_diagram *graph, float scalar);
qd_value qd_diagram_double(qd_diagram *graph, double scalar);
qd_value qd_diagram_integers(qd_diagram *graph, qd_sizes list);

/* These set attributes of the next node. */
void qd_diagram_set_integer(qd_diagram *graph, const char *name, int64_t value);
void qd_diagram_set_integers(qd_diagram *graph, const char *name, qd_sizes list);
void qd_diagram_set_float(qd_diagram *graph, const char *name, float value);
void qd_diagram_set_text(qd_diagram *graph, const char *name, const char *text);

/* Returns its first output. An input with an empty name is one that is left out. */
qd_value qd_diagram_node(qd_diagram *graph, const char *operation, const qd_value *inputs,
                         int count);
#define QD_NODE(graph, operation, ...)                                                             \
    qd_diagram_node(graph, operation, (qd_value[]){__VA_ARGS__},                                   \
                    sizeof((qd_value[]){__VA_ARGS__}) / sizeof(qd_value))

qd_value qd_diagram_cast(qd_diagram *graph, qd_value x, qd_onnx_type type);
qd_value qd_diagram_reshape(qd_diagram *graph, qd_value x, qd_sizes sizes);

void qd_diagram_note(qd_diagram *graph, const char *key, const char *text);
/* Appends the ModelProto, and releases the graph. */
void qd_diagram_finish(qd_diagram *graph, qd_bytes *out);
void qd_diagram_release(qd_diagram *graph);
