/* Lists of layers as text. What is written is JSON, which is YAML too, so configs and network
 * files share one form and one reader. */
#pragma once

#include "common/config/settings.h"

/* A file's list, which may have a head. Errors name the place, and `key` with the layer's position.
 */
bool qd_layers_read(qd_layer_list *list, const qd_branch *given, const char *key, qd_error *err);
/* One line. */
void qd_layer_write(const qd_layer_spec *layer, qd_bytes *out);

/* For network.generator and network.discriminator. */
extern const qd_codec qd_generator_codec, qd_discriminator_codec;
