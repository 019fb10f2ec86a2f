/* The training pictures that other pictures lie nearest to, whatever their brightness and contrast,
 * and whether or not they are mirrored or slightly shifted. */
#pragma once

#include "master/eval/nearest.h"

/* As qd_nearest_samples. A distance is the root mean square difference of two pictures' middles,
 * each standardised, at the best of the shifts. Large pictures and sets are compared coarsely. */
bool qd_nearest_pictures(const qd_dataset *data, qd_points samples, const uint32_t *own,
                         int threads, qd_match *matches, qd_error *err);
