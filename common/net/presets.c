#include "common/net/presets.h"

const char *const qd_role_names[QD_ROLE_COUNT] = {"generator", "discriminator"};

#define LINEAR(count) ((qd_layer){.kind = QD_LAYER_LINEAR, .outputs = (count)})
#define LEAKY ((qd_layer){.kind = QD_LAYER_LEAKY_RELU, .slope = 0.2})
#define RELU ((qd_layer){.kind = QD_LAYER_RELU})

bool qd_preset_gan(qd_net nets[QD_ROLE_COUNT], const qd_config *config, qd_shape sample,
                   qd_error *err)
{
    qd_shape latent = {config->network.latent_size, 1, 1};
    const qd_layer generator[] = {
        LINEAR(256),
        LEAKY,
        LINEAR(256),
        LEAKY,
        LINEAR(qd_shape_size(sample)),
        {.kind = QD_LAYER_TANH},
    };
    const qd_layer discriminator[] = {LINEAR(256), LEAKY, LINEAR(256), LEAKY, LINEAR(1)};
    return (qd_net_build(&nets[QD_GENERATOR], latent, generator, QD_COUNT(generator), err) &&
            qd_net_build(&nets[QD_DISCRIMINATOR], sample, discriminator, QD_COUNT(discriminator),
                         err)) ||
           qd_wrap(err, "network.name");
}

bool qd_preset_extractor(qd_net *net, qd_shape sample, int classes, qd_error *err)
{
    qd_layer layers[QD_MAX_LAYERS];
    int count = 0, channels = 16;
    for (int side = QD_MAX(sample.height, sample.width); side > 8; side = (side + 1) / 2) {
        layers[count++] = (qd_layer){.kind = QD_LAYER_CONVOLUTION,
                                     .outputs = channels,
                                     .kernel = 3,
                                     .stride = 2,
                                     .padding = 1};
        layers[count++] = RELU;
        channels = QD_MIN(2 * channels, 64);
    }
    layers[count++] = LINEAR(64);
    layers[count++] = LEAKY; /* a dead ReLU would be a feature that never varies */
    if (classes)
        layers[count++] = LINEAR(classes);
    return qd_net_build(net, sample, layers, count, err);
}

bool qd_preset_lipizzaner_classifier(qd_net *net, qd_error *err)
{
    const qd_layer pool = {.kind = QD_LAYER_MAX_POOL, .kernel = 2, .stride = 2};
    const qd_layer layers[] = {
        {.kind = QD_LAYER_CONVOLUTION, .name = "conv1", .outputs = 10, .kernel = 5, .stride = 1},
        pool,
        RELU,
        {.kind = QD_LAYER_CONVOLUTION, .name = "conv2", .outputs = 20, .kernel = 5, .stride = 1},
        pool,
        RELU,
        {.kind = QD_LAYER_LINEAR, .name = "fc1", .outputs = 50},
        RELU,
        {.kind = QD_LAYER_LINEAR, .name = "fc2", .outputs = 10},
    };
    return qd_net_build(net, (qd_shape){1, 28, 28}, layers, QD_COUNT(layers), err);
}
