/* A network's layers as ONNX nodes, as they work when samples are drawn. */
#pragma once

#include "common/net/net.h"
#include "master/export/onnx_graph.h"

/* [batch, values], [batch, steps, values] or [batch, channels, height, width]. */
qd_sizes qd_onnx_sizes_of(qd_shape shape);

/* x and the result have the sizes of the network's input and output. The parameters are used up. */
qd_onnx_value qd_onnx_network(qd_onnx_graph *graph, const qd_net *net, float *parameters,
                              qd_onnx_value x);
