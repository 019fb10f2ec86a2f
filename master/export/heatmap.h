/* What a mixture's discriminators make of each part of a scatter plot. */
#pragma once

#include "master/export/plot.h"
#include "master/mixture/mixture.h"

/* Fills a plot's shades with the verdicts of the discriminators that lie beside the mixture's
 * generators, averaged by its weights and stretched to span 0 to 1. Without any, all are 0. */
bool qd_heatmap_of_mixture(const qd_mixture *mixture, qd_backend *backend,
                           const qd_scaling *scaling, float shades[QD_SHADE_SIDE * QD_SHADE_SIDE],
                           qd_error *err);
