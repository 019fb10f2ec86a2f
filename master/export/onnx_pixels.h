/* From the networks' units to those of pictures or rows of bytes, as ONNX nodes. */
#pragma once

#include "common/formats/scaling.h"
#include "master/export/onnx_graph.h"

/* Adds the output `samples`, in the data's own type: what qd_pixel_decode makes of `raw`. */
void qd_onnx_decode_pixels(qd_onnx_graph *graph, const qd_scaling *scaling, qd_onnx_value raw,
                           qd_sizes sizes);
