/* A pretrained ResNet-18, from the weights that timm and torchvision save, as a graph. */
#pragma once

#include "common/base/crypto.h"
#include "common/graph/graph.h"

enum { QD_RESNET_FEATURES = 512 };

typedef enum {
    QD_RESNET_POOLED, /* the mean of its last stage, of pictures stretched to 128x128 */
    QD_RESNET_STAGES, /* what qd_pretrained_shape describes */
} qd_resnet_output;

/* What the graph reads for pictures of this shape, from the blob with the weights. The caller
 * frees it. Faults in the blob are bad input. */
qd_mem *qd_resnet_load(qd_backend *backend, const qd_digest *digest, qd_shape picture,
                       qd_resnet_output output, qd_error *err);

/* Of pictures from -1 to 1. Grey goes to each colour; of more than three channels, each colour
 * gets the mean of every third. */
qd_value qd_resnet_apply(qd_graph *graph, int binding, qd_value pictures, qd_resnet_output output);
