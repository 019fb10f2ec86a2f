/* From the networks' units to the data's, as ONNX nodes. */
#pragma once

#include "common/formats/scaling.h"
#include "master/export/onnx_graph.h"

/* Adds the output `samples`: what qd_scaling_decode makes of `raw`, which has
 * these sizes. */
bool qd_onnx_decode(qd_onnx_graph *graph, const qd_scaling *scaling, qd_onnx_value raw,
                    qd_sizes sizes, qd_error *err);
