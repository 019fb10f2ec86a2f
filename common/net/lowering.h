/* What a type of layer is given, to lower one layer to a graph. Only this folder includes it. */
#pragma once

#include "common/graph/ops.h"
#include "common/net/net.h"

/* A layer is lowered once while its network is built, which finds its shape and tensors, and again
 * for each graph that the network is applied in. Input that it cannot take goes to qd_graph_reject.
 */
struct qd_lowering {
    qd_graph *graph;
    const qd_net_args *args; /* its x is the whole input, with a head's noise */
    const qd_layer *layer;
    const qd_layer_spec *spec;
    int position;
    qd_shape in; /* of the first source */
    qd_value sources[QD_MAX_SOURCES];
    int source_count;
    qd_layer *declaring; /* the layer, while the network is built; else NULL */
};

qd_value qd_lower_tensor(qd_lowering *l, qd_slot slot, qd_layer_tensor tensor);
/* Refuses a shape that is too large. */
bool qd_lower_check(qd_lowering *l, qd_shape out);
