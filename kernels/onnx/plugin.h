/* What the ONNX Runtime plug-in offers: a model as a feature extractor. */
#pragma once

#include "kernels/error.h"

#define QD_ONNX_PLUGIN_SYMBOL "qd_onnx_plugin_entry"
enum { QD_ONNX_PLUGIN_VERSION = 1 };

typedef struct {
    struct qd_onnx_session *session;
    int features, classes; /* no classes without an output named "logits" */
    int batch;             /* the most samples in one call */
} qd_onnx_model;

typedef struct {
    int version;
    /* For samples of shape[channels, height, width]. A model that cannot take them is bad input.
     * Close it whether or not this succeeds. */
    bool (*open)(qd_onnx_model *model, const void *bytes, size_t size, const int shape[3],
                 int threads, qd_error *err);
    /* Fills features[rows, features] and logits[rows, classes]. One thread at a time. */
    bool (*run)(const qd_onnx_model *model, const float *samples, int rows, float *features,
                float *logits, qd_error *err);
    void (*close)(qd_onnx_model *model);
} qd_onnx_plugin;

__attribute__((visibility("default"))) const qd_onnx_plugin *qd_onnx_plugin_entry(void);
