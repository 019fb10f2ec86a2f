/* What turns a sample into the features that scores are computed on. */
#pragma once

#include "common/base/crypto.h"
#include "common/model/serialize.h"
#include "common/score/onnx.h"

#include <pthread.h>

typedef enum {
    QD_FEATURES_LOGITS, /* a classifier's output */
    QD_FEATURES_HIDDEN, /* the input of a classifier's last layer */
    QD_FEATURES_OUTPUT, /* the output of a network that predicts no classes */
    QD_FEATURES_VALUES, /* the sample itself, standardised */
    QD_FEATURES_ONNX,   /* what ONNX Runtime makes of it, on the master alone */
    QD_FEATURES_RESNET, /* those of a pretrained ResNet-18, likewise */
} qd_feature_source;

typedef struct qd_gpu_extractor qd_gpu_extractor;

typedef struct {
    qd_feature_source source;
    int features, classes;
    qd_model model; /* only its backend and sample shape, for the last three sources; and ResNet's
                       parameters */
    float *means, *scales; /* for QD_FEATURES_VALUES alone */
    qd_onnx onnx;
    qd_gpu_extractor *on_gpu; /* optional, and owned */
} qd_extractor;

/* The same extractor on a GPU, for the holder of the lock. */
struct qd_gpu_extractor {
    pthread_mutex_t lock;
    qd_backend *backend; /* owned */
    qd_extractor extractor;
    bool failed;
};

bool qd_extractor_encode_network(qd_bytes *out, qd_feature_source source, const qd_net *net,
                                 qd_backend *backend, qd_span parameters, qd_error *err);
/* Feature i is (value i - means[i]) * scales[i]. */
bool qd_extractor_encode_values(qd_bytes *out, qd_shape sample, const float *means,
                                const float *scales, qd_error *err);

/* Reads a blob made by the two above, or the weights of Lipizzaner's MNIST classifier. One that
 * does not take this shape of sample is bad input. Release it whether or not this succeeds. */
bool qd_extractor_open(qd_extractor *extractor, qd_backend *backend, const qd_digest *digest,
                       qd_shape sample, qd_error *err);
/* The same for a blob that holds an ONNX model, which will compute on this many threads. */
bool qd_extractor_open_onnx(qd_extractor *extractor, qd_backend *backend, const qd_digest *digest,
                            qd_shape sample, int threads, qd_error *err);
/* The same for one with ResNet-18's weights. */
bool qd_extractor_open_resnet(qd_extractor *extractor, qd_backend *backend, const qd_digest *digest,
                              qd_shape sample, qd_error *err);
void qd_extractor_release(qd_extractor *extractor);
