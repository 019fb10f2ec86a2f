/* The keys under network. */
#pragma once

#include "common/net/layer.h"

typedef enum {
    QD_NETWORK_AUTO,
    QD_NETWORK_FOUR_LAYER_PERCEPTRON,
    QD_NETWORK_CIRCULAR_PERCEPTRON,
    QD_NETWORK_MODES_PERCEPTRON,
    QD_NETWORK_CONVOLUTIONAL,
    QD_NETWORK_RNN,
    QD_NETWORK_TABLE_PERCEPTRON,
    QD_NETWORK_RESIDUAL,
    QD_NETWORK_CUSTOM,
} qd_network_name;

typedef enum {
    QD_LOSS_BCE,
    QD_LOSS_MSE,
    QD_LOSS_HEURISTIC,
    QD_LOSS_MUSTANGS,
    QD_LOSS_HINGE,
    QD_LOSS_WASSERSTEIN,
    QD_LOSS_RELATIVISTIC,
} qd_loss_name;

/* Mustangs draws from the first three. */
enum { QD_MUSTANG_COUNT = QD_LOSS_MUSTANGS };

typedef enum { QD_DRAW_AT_CREATION, QD_DRAW_ALWAYS } qd_loss_drawing;

typedef enum { QD_CONDITION_AUTO, QD_CONDITIONAL, QD_UNCONDITIONAL } qd_conditioning;

typedef struct {
    qd_network_name name;
    qd_conditioning conditional;
    bool pretrained_discriminator;
    int latent_size, width;
    qd_loss_name loss;
    qd_loss_drawing randomized;
    qd_layer_list generator, discriminator;
} qd_network_settings;
