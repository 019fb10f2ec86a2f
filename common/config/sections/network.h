/* The keys under network. */
#pragma once

#include <stdbool.h>

typedef enum { QD_NETWORK_FOUR_LAYER_PERCEPTRON } qd_network_name;

typedef enum {
    QD_LOSS_BCE,
    QD_LOSS_MSE,
    QD_LOSS_HEURISTIC,
    QD_LOSS_MUSTANGS,
    QD_LOSS_HINGE,
    QD_LOSS_WASSERSTEIN
} qd_loss_name;
/* Mustangs draws from the first three. */
enum { QD_MUSTANG_COUNT = QD_LOSS_MUSTANGS };

typedef struct {
    qd_network_name name;
    int latent_size;
} qd_network_settings;
