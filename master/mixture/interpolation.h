/* Noise along the arc between two random points. */
#pragma once

#include "kernels/random.h"

/* Fills noise[size] with the point at `part`, from 0 to 1, of the way between the key's two
 * standard normal points. A straight line would pass through points that are shorter than any that
 * a generator was trained on. */
void qd_interpolate_noise(qd_key key, double part, int size, float *noise);
