/* An ONNX model as a feature extractor, through the optional ONNX Runtime plug-in. That is the
 * program ../lib/quadrille/quadrille-onnx from the running one, or the one that
 * QUADRILLE_ONNX_PLUGIN names. SIGPIPE must be ignored. */
#pragma once

#include "common/base/file.h"
#include "common/base/shape.h"

#include <sys/types.h>

typedef struct {
    pid_t process;
    FILE *to, *from;
    size_t sample_size;
    int features, classes, batch;
} qd_onnx;

/* A missing plug-in is bad input, as is a model that does not suit. Release it whether or not this
 * succeeds. */
bool qd_onnx_open(qd_onnx *onnx, qd_mapping model, qd_shape sample, int threads, qd_error *err);
void qd_onnx_release(qd_onnx *onnx);

/* Fills features[rows, features] and logits[rows, classes]. One thread at a time. Heeds
 * qd_interrupted. */
bool qd_onnx_run(const qd_onnx *onnx, const float *samples, int rows, float *features,
                 float *logits, qd_error *err);
