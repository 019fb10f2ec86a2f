/* The network `residual`, for pictures. */
#pragma once

#include "common/config/config.h"
#include "common/formats/dataset.h"

bool qd_residual_suits(qd_shape sample);

/* Fills both empty lists. */
bool qd_residual_layers(qd_layer_list *generator, qd_layer_list *discriminator,
                        const qd_network_settings *network, const qd_dataset *data, qd_error *err);
