/* How the master talks to the ONNX Runtime plug-in, over that program's input and output.
 *
 * It is a process of its own since builds of ONNX Runtime, conda-forge's among them, bring a newer
 * C++ library than the one that oneDNN has already loaded into the master.
 *
 * It reads a greeting and the model, and writes an answer. Then, until its input ends, it reads an
 * int `rows` and that many samples, and writes an answer, features[rows, features] and
 * logits[rows, classes]. An answer with an error is the last thing that it writes. */
#pragma once

#include "kernels/error.h"

enum { QD_ONNX_VERSION = 1 };

typedef struct {
    int version, threads;
    int shape[3]; /* a sample's channels, height and width */
    size_t model_size;
} qd_onnx_greeting;

typedef struct {
    qd_error error;
    int features, classes; /* no classes without an output named "logits" */
    int batch;             /* the most rows at once */
} qd_onnx_answer;
