/* A pretrained ResNet-18, from the weights that timm and torchvision save, as a graph. */
#pragma once

#include "common/formats/safetensors.h"
#include "common/graph/graph.h"

enum { QD_RESNET_FEATURES = 512, QD_RESNET_SIDE = 128 };

/* Appends the floats that the graph reads for pictures of this shape. Faults in the file are bad
 * input. */
bool qd_resnet_parameters(qd_bytes *out, const qd_tensors *file, qd_shape picture, qd_error *err);

/* The pooled features of pictures from -1 to 1, which it stretches to the network's side. Grey
 * goes to each colour; of more than three channels, each colour gets the mean of every third. */
qd_value qd_resnet_features(qd_graph *graph, int binding, qd_value pictures);
