/* An ONNX model as a feature extractor, through the optional ONNX Runtime plug-in. That is
 * ../lib/quadrille/libquadrille-onnx.so from the running program, or the file that
 * QUADRILLE_ONNX_PLUGIN names. */
#pragma once

#include "common/base/file.h"
#include "common/base/shape.h"
#include "kernels/onnx/plugin.h"

typedef struct {
    const qd_onnx_plugin *plugin;
    qd_onnx_model model;
    size_t sample_size;
} qd_onnx;

/* A missing plug-in is bad input, as is a model that does not suit. Release it whether or not this
 * succeeds. */
bool qd_onnx_open(qd_onnx *onnx, qd_mapping file, qd_shape sample, int threads, qd_error *err);
void qd_onnx_release(qd_onnx *onnx);

/* Fills features[rows, features] and logits[rows, classes]. One thread at a time. Heeds
 * qd_interrupted. */
bool qd_onnx_run(const qd_onnx *onnx, const float *samples, int rows, float *features,
                 float *logits, qd_error *err);
