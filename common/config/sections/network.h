/* The keys under network. */
#pragma once

#include <stdbool.h>

typedef enum { QD_NETWORK_FOUR_LAYER_PERCEPTRON } qd_network_name;

typedef struct {
    qd_network_name name;
    int latent_size;
} qd_network_settings;
