/* A network as ONNX nodes, as they work when samples are drawn. */
#pragma once

#include "common/net/net.h"
#include "master/export/onnx_graph.h"

/* [batch, values], [batch, steps, values] or [batch, channels, height, width]. */
qd_sizes qd_onnx_sizes_of(qd_shape shape);

/* x and the output have the sizes of the network's input and output. `classes` has an integer for
 * each row, if the network takes one. The parameters are used up. */
bool qd_onnx_network(qd_onnx_graph *graph, const qd_net *net, float *parameters, qd_onnx_value x,
                     qd_onnx_value classes, qd_onnx_value *output, qd_error *err);
