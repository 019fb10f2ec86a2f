/* The run folder's pictures: sheets of images, and plots of other data. Rows of bytes get none. */
#pragma once

#include "common/formats/dataset.h"
#include "master/mixture/mixture.h"

/* real.png: samples as the networks are fed them. */
bool qd_sample_grid_of_real(const qd_dataset *data, const char *folder, qd_error *err);
/* In the mixture's folder: the sheets mixture-1 to mixture-10, or the one plot mixture-1. A
 * `share` under 1 makes fewer sheets, and at the least a small one. */
bool qd_sample_grids_of_mixture(const qd_mixture *mixture, const qd_config *config,
                                const qd_dataset *data, double share, qd_error *err);
