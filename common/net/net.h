/* A network's architecture: a list of layers over one flat buffer of parameters. */
#pragma once

#include "common/base/shape.h"
#include "common/formats/safetensors.h"
#include "common/graph/arena.h"
#include "common/net/layer.h"

enum { QD_MAX_PARAMETERS = 1 << 30 };

/* A layer's tensors. Those from QD_FIRST_BUFFER on are not trained. */
typedef enum {
    QD_WEIGHT,
    QD_BIAS,
    QD_RECURRENT_WEIGHT,
    QD_RECURRENT_BIAS,
    QD_RUNNING_MEAN,
    QD_RUNNING_VARIANCE,
    QD_SPECTRAL_U,
    QD_SPECTRAL_V,
    QD_SLOT_COUNT,
    QD_FIRST_BUFFER = QD_RUNNING_MEAN
} qd_slot;

typedef struct {
    qd_layer_spec spec;
    qd_shape in, out;
    size_t at[QD_SLOT_COUNT]; /* words into the parameters, for the tensors that it has */
} qd_layer;

typedef struct {
    qd_shape input, output;
    int count;
    qd_layer layers[QD_MAX_LAYERS];
    /* The parameters have zeros between tensors, so that each is aligned. Buffers come last. */
    size_t trained_words, words;
} qd_net;

/* Infers the shapes and lays out the parameters. A list that cannot work is bad input. */
bool qd_net_build(qd_net *net, qd_shape input, const qd_layer_list *list, qd_error *err);

/* Multiply-adds for one sample going forward. */
double qd_net_cost(const qd_net *net);

bool qd_layer_has(const qd_layer *layer, qd_slot slot);
/* QD_IDENTITY for a layer that is no activation. */
qd_activation qd_layer_activation(const qd_layer *layer);
/* The weights as spectral normalisation sees them: the outputs are the middle axis. */
qd_axes qd_layer_weight_axes(const qd_layer *layer);

/* Steps through the tensors, under PyTorch's names and shapes:
 * for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);) */
typedef struct {
    qd_tensor tensor;
    size_t at, count;
    const qd_layer *layer;
    qd_slot slot;
    int cursor;
} qd_parameter;

bool qd_net_next_parameter(const qd_net *net, qd_parameter *parameter);

/* Draws the parameters as PyTorch does, or as a layer's init_std says. */
bool qd_net_initialise(const qd_net *net, qd_backend *backend, qd_span parameters, qd_key key,
                       qd_error *err);

/* "64", "30 steps of 4" or "3x64x64". */
typedef struct {
    char text[48];
} qd_shape_label;
qd_shape_label qd_shape_label_of(qd_shape shape);
