/* A layer as users describe it. docs/networks.md gives the meanings. */
#pragma once

#include "common/graph/graph.h"

enum { QD_MAX_LAYERS = 64, QD_MAX_LAYER_TYPES = 64, QD_MAX_SOURCES = 8, QD_NETWORK_INPUT = -1 };

/* The options that a type of layer has, beside `name` and `from`. */
typedef enum {
    QD_HAS_OUTPUTS = 1 << 0,
    QD_HAS_KERNEL = 1 << 1,
    QD_HAS_STRIDE = 1 << 2,
    QD_HAS_PADDING = 1 << 3,
    QD_HAS_OUTPUT_PADDING = 1 << 4,
    QD_HAS_SCALE = 1 << 5,
    QD_HAS_STEPS = 1 << 6,
    QD_HAS_SHAPE = 1 << 7,
    QD_HAS_SLOPE = 1 << 8,
    QD_HAS_RATE = 1 << 9,
    QD_HAS_WEIGHT_OPTIONS = 1 << 10, /* bias, spectral_norm and init_std */
    QD_HAS_CLASSES = 1 << 11,
} qd_layer_option;

typedef enum { QD_ONE_SOURCE, QD_NO_SOURCE, QD_SEVERAL_SOURCES } qd_layer_sources;

typedef struct qd_lowering qd_lowering;

typedef struct {
    const char *name;
    /* Declares its parameters, and adds its nodes to the graph. x is its first source. */
    qd_value (*lower)(qd_lowering *, qd_value x);
    unsigned options;
    /* The Python module has a PyTorch layer for it. A network with any other stores its graph. */
    bool in_sequential;
    qd_layer_sources sources;
    int default_kernel; /* its stride is then the kernel's by default */
    qd_activation activation;
    /* It ends a table's generator, and no config may list it. It must be the last layer, and the
     * network's input ends in two values for each of its outputs, which only it sees. */
    bool is_head;
} qd_layer_type;

/* What the layer `pretrained_features` gives for such pictures: the first three stages of a
 * ResNet-18 that sees them at eight times this size. */
static inline qd_shape qd_pretrained_shape(qd_shape picture)
{
    int side = QD_MAX(picture.height, picture.width) <= 32 ? 8 : 16;
    return (qd_shape){64 + 128 + 256, side, side};
}

/* Ends with a nameless one. */
extern const qd_layer_type qd_layer_types[];
/* NULL if there is none. */
const qd_layer_type *qd_layer_type_named(const char *name);

enum { QD_LAYER_NAME_SIZE = 32 };

typedef struct {
    int position;                  /* of an earlier layer, or QD_NETWORK_INPUT */
    char text[QD_LAYER_NAME_SIZE]; /* as it was given */
} qd_layer_source;

/* `outputs`, `steps` and `classes` may be 0 in a config, where they follow from the data. */
typedef struct {
    const qd_layer_type *type;
    /* If it is empty, its tensors go by its position, as in torch.nn.Sequential. */
    char name[QD_LAYER_NAME_SIZE];
    qd_layer_source from[QD_MAX_SOURCES]; /* with none, it takes the layer before */
    int from_count;
    int outputs; /* features or channels */
    int kernel, stride, padding, output_padding;
    int scale, steps, classes;
    int shape[3]; /* the sizes that a reshape gives, then zeros */
    double slope, rate;
    double init_std; /* of normal weights beside zero biases; 0 starts it as PyTorch does */
    bool no_bias, spectral_norm;
} qd_layer_spec;

static inline bool qd_layer_is(const qd_layer_spec *layer, const char *type)
{
    return layer->type == qd_layer_type_named(type);
}

typedef struct {
    int count;
    qd_layer_spec layers[QD_MAX_LAYERS];
} qd_layer_list;
