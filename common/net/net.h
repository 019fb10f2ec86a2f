/* A network's architecture: a list of layers over one flat buffer of parameters. */
#pragma once

#include "common/formats/dataset.h"
#include "common/formats/safetensors.h"
#include "common/graph/program.h"
#include "common/net/layer.h"

enum { QD_MAX_PARAMETERS = 1 << 30 };

/* The places for a layer's tensors. Those from QD_FIRST_BUFFER on are not trained. A tensor's first
 * values are keyed by its place among all the layers', so one more would change every seed's. */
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
    QD_FIRST_BUFFER = QD_RUNNING_MEAN,
    QD_LAYOUT = QD_RUNNING_MEAN /* of a head */
} qd_slot;

typedef struct {
    enum { QD_INIT_CONSTANT, QD_INIT_UNIFORM, QD_INIT_NORMAL } kind;
    float size; /* the value, the bound or the deviation */
} qd_initializer;

typedef struct {
    const char *name; /* PyTorch's, within the layer; NULL if the layer has no such tensor */
    int rank, dims[QD_MAX_RANK];
    qd_initializer initializer;
    int output_axis; /* of weights */
    size_t at;       /* words into the parameters */
} qd_layer_tensor;

/* As a double, since a tensor that is yet to be refused may have any number. */
double qd_tensor_values(const qd_layer_tensor *tensor);
/* Weights as spectral normalisation sees them: the outputs are the middle axis. */
qd_axes qd_weight_axes(const qd_layer_tensor *weights);

typedef struct {
    qd_layer_spec spec;
    qd_shape in, out;
    qd_layer_tensor tensors[QD_SLOT_COUNT];
} qd_layer;

/* A row's class is one float, its number. */
#define QD_LABEL_SHAPE ((qd_shape){1, 1, 1})

typedef struct {
    qd_shape input, output;
    /* None, unless a layer reads the class. The shares and names are the caller's to set. */
    qd_classes classes;
    bool pretrained; /* whether a layer reads the input's pretrained features */
    int count;
    qd_layer layers[QD_MAX_LAYERS];
    /* The parameters have zeros between tensors, so that each is aligned. Buffers come last. */
    size_t trained_words, words;
    /* The first values of a head's bias and layout, one for each output. Borrowed: the caller sets
     * them between qd_net_build and qd_net_initialise. NULL gives zeros, and free values. */
    const float *first_bias, *layout;
} qd_net;

/* Infers the shapes and lays out the parameters. A list that cannot work is bad input. With a
 * head, the input is a row: the other layers' values, and then twice the head's outputs. */
bool qd_net_build(qd_net *net, qd_shape input, const qd_layer_list *list, qd_error *err);
/* Its last layer, if that is a head; else NULL. */
const qd_layer *qd_net_head(const qd_net *net);
/* Whether training moves any of its buffers, as batch norm and spectral norm do. */
bool qd_net_keeps_statistics(const qd_net *net);
/* The part of the input that the layers before a head see; without one, all of it. */
qd_shape qd_net_latent(const qd_net *net);
/* A layer whose output nothing takes is bad input. */
bool qd_net_check_connected(const qd_net *net, qd_error *err);
/* Whether it is a plain chain, of layers that the Python module has, named only if they have
 * tensors. */
bool qd_net_is_sequential(const qd_net *net);

/* Beyond the bindings of every graph that applies a network. */
enum { QD_BIND_PRETRAINED = 7 };

typedef struct {
    int binding; /* of its parameters */
    qd_mode mode;
    qd_value x;
    qd_value labels;         /* for a network with classes: the number of each row's */
    qd_value keys;           /* unless it infers: each member's qd_key, for dropout */
    uint32_t stream;         /* tells apart the networks that share those keys */
    qd_value *layer_outputs; /* optional: gets each layer's */
    qd_value pretrained; /* x's features, if it reads them; without, QD_BIND_PRETRAINED has them */
} qd_net_args;

/* Adds the network's nodes to the graph, and gives its output. */
qd_value qd_net_apply(qd_graph *graph, const qd_net *net, qd_net_args args);

enum { QD_MAX_TRAINED_TENSORS = QD_MAX_LAYERS * QD_FIRST_BUFFER };

/* Carries the cotangents back to the trained parameters of the network that was applied with
 * `binding`. Fills outputs[QD_MAX_TRAINED_TENSORS] so that the gradient, laid out as they are, goes
 * to `gradient_binding`, and returns their number. */
int qd_net_gradient(qd_graph *graph, const qd_net *net, int binding, const qd_cotangent *cotangents,
                    int count, int gradient_binding, qd_output *outputs);

/* Multiply-adds for one sample going forward. */
double qd_net_cost(const qd_net *net);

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
/* The tensor that starts there. */
qd_parameter qd_net_parameter_at(const qd_net *net, size_t at);

/* Draws the parameters as PyTorch does, or as a layer's init_std says. */
bool qd_net_initialise(const qd_net *net, qd_backend *backend, qd_span parameters, qd_key key,
                       qd_error *err);

/* "64", "30 steps of 4" or "3x64x64". */
typedef struct {
    char text[48];
} qd_shape_label;
qd_shape_label qd_shape_label_of(qd_shape shape);

/* "layer 2 (linear)" or "layer 2 (linear, named skip)". */
typedef struct {
    char text[96];
} qd_layer_label;
qd_layer_label qd_layer_label_of(const qd_layer_spec *layer, int position);
