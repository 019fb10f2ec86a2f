/* A network's architecture: a list of layers over one flat buffer of parameters. */
#pragma once

#include "common/base/shape.h"
#include "common/wire/safetensors.h"

enum { QD_MAX_LAYERS = 64, QD_MAX_PARAMETERS = 1 << 30 };

typedef enum {
    QD_LAYER_LINEAR, /* flattens its input */
    QD_LAYER_CONVOLUTION,
    QD_LAYER_MAX_POOL,
    QD_LAYER_RELU,
    QD_LAYER_LEAKY_RELU,
    QD_LAYER_TANH,
    QD_LAYER_SIGMOID,
} qd_layer_kind;

typedef struct {
    qd_layer_kind kind;
    char name[32]; /* of its tensors; if empty, its position, as in torch.nn.Sequential */
    int outputs;   /* features or channels */
    int kernel, stride, padding;
    double slope;

    /* Filled in by qd_net_build. */
    qd_shape in, out;
    size_t weight_at, bias_at; /* words into the parameters */
} qd_layer;

typedef struct {
    qd_shape input, output;
    int count;
    qd_layer layers[QD_MAX_LAYERS];
    size_t words; /* of the parameters, with zeros between tensors so that each is aligned */
} qd_net;

/* Infers the shapes and lays out the parameters. A list that cannot work is bad input. */
bool qd_net_build(qd_net *net, qd_shape input, const qd_layer *layers, int count, qd_error *err);

bool qd_layer_has_parameters(const qd_layer *layer);
/* QD_IDENTITY for a layer that is no activation. */
qd_activation qd_layer_activation(const qd_layer *layer);

/* Multiply-adds for one sample going forward. */
double qd_net_cost(const qd_net *net);

/* Steps through the weights and biases, under PyTorch's names and shapes:
 *     for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);) */
typedef struct {
    qd_tensor tensor;
    size_t at;
    int fan_in;
    int cursor;
} qd_parameter;

bool qd_net_next_parameter(const qd_net *net, qd_parameter *parameter);

/* Draws the parameters as PyTorch does: uniform within 1 / sqrt(fan in). */
bool qd_net_initialise(const qd_net *net, qd_backend *backend, qd_span parameters, qd_key key,
                       qd_error *err);

/* Rounds up to 64 bytes. */
static inline size_t qd_aligned_words(size_t words)
{
    return (words + 15) / 16 * 16;
}
