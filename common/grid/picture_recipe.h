/* The defaults of the network `residual` that follow from the pictures, and from nothing else. */
#pragma once

#include "common/grid/workload.h"

enum { QD_MOST_PICTURE_PASSES = 2000 };

/* Adjusts the keys that were `unsettled`, once they have the recipe's values. */
bool qd_picture_recipe_adjust(qd_config *config, unsigned unsettled, const qd_dataset *data,
                              qd_error *err);
/* For trainer.n_iterations: auto. */
void qd_picture_recipe_set_length(qd_config *config, qd_workload workload);
