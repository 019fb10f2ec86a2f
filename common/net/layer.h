/* A layer as users describe it. docs/networks.md gives the meanings. */
#pragma once

#include <stdbool.h>

enum { QD_MAX_LAYERS = 64 };

typedef enum {
    QD_LAYER_LINEAR, /* flattens an image, and takes a sequence step by step */
    QD_LAYER_CONVOLUTION,
    QD_LAYER_TRANSPOSED_CONVOLUTION,
    QD_LAYER_BATCH_NORM,
    QD_LAYER_LSTM,
    QD_LAYER_MAX_POOL,
    QD_LAYER_UPSAMPLE,
    QD_LAYER_DROPOUT,
    QD_LAYER_RESHAPE,
    QD_LAYER_FLATTEN,
    QD_LAYER_REPEAT,
    QD_LAYER_LAST_STEP,
    QD_LAYER_RELU,
    QD_LAYER_LEAKY_RELU,
    QD_LAYER_TANH,
    QD_LAYER_SIGMOID,
    QD_LAYER_ELU,
    QD_LAYER_SOFTPLUS,
    QD_LAYER_GELU,
    QD_LAYER_SILU,
    QD_LAYER_KIND_COUNT
} qd_layer_kind;

/* `outputs` and `steps` may be 0 in a config, where they follow from the data. */
typedef struct {
    qd_layer_kind kind;
    char name[32]; /* of its tensors; if empty, its position, as in torch.nn.Sequential */
    int outputs;   /* features or channels */
    int kernel, stride, padding, output_padding;
    int scale, steps;
    int shape[3]; /* the sizes that a reshape gives, then zeros */
    double slope, rate;
    double init_std; /* of normal weights beside zero biases; 0 starts it as PyTorch does */
    bool no_bias, spectral_norm;
} qd_layer_spec;

typedef struct {
    int count;
    qd_layer_spec layers[QD_MAX_LAYERS];
} qd_layer_list;

extern const char *const qd_layer_kind_names[QD_LAYER_KIND_COUNT + 1];
