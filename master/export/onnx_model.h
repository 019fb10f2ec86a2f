/* A generator or a mixture as one ONNX model. docs/export.md gives its inputs and outputs. */
#pragma once

#include "master/mixture/mixture.h"

/* The model's inputs beside `noise`. */
typedef struct {
    bool choice;  /* without it, the mixture must have one member */
    bool classes; /* without it, any classes follow from the noise */
} qd_onnx_inputs;

typedef struct {
    bool has_classes;
    const char *leaves_out; /* what `generate` does and the model does not; NULL if nothing */
} qd_onnx_summary;

/* Members without weight are left out. */
bool qd_onnx_encode(qd_bytes *out, const qd_mixture *mixture, qd_onnx_inputs inputs,
                    qd_onnx_summary *summary, qd_error *err);
