/* The named networks. */
#pragma once

#include "common/config/config.h"
#include "common/net/net.h"

typedef enum { QD_GENERATOR, QD_DISCRIMINATOR, QD_ROLE_COUNT } qd_role;

/* "generator", "discriminator" */
extern const char *const qd_role_names[QD_ROLE_COUNT];

/* Replaces each `auto` by what suits the data. */
void qd_network_resolve(qd_network_settings *network, const qd_dataset *data);

/* The pair that the config names. Of the data it needs the shape, and borrows any classes and
 * layout. A discriminator ends in a logit. */
bool qd_preset_gan(qd_net nets[QD_ROLE_COUNT], const qd_config *config, const qd_dataset *data,
                   qd_error *err);

/* Strided convolutions down to at most 8x8, then 64 features, then a logit for each class.
 * With no classes it ends at the features. */
bool qd_preset_extractor(qd_net *net, qd_shape sample, int classes, qd_error *err);

/* The classifier behind Lipizzaner's MNIST score, whose file carries no layer list. */
bool qd_preset_lipizzaner_classifier(qd_net *net, qd_error *err);
