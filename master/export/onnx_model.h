/* A generator or a mixture as one ONNX model. docs/results.md gives its inputs and outputs. */
#pragma once

#include "master/mixture/mixture.h"

typedef struct {
    bool takes_class;
    const char *leaves_out; /* what `generate` does and the model does not; NULL if nothing */
} qd_onnx_summary;

/* Members without weight are left out. With `choose`, the model has the input `choice`; without
 * it, the mixture must have one member. */
bool qd_onnx_encode(qd_bytes *out, const qd_mixture *mixture, bool choose, qd_onnx_summary *summary,
                    qd_error *err);
