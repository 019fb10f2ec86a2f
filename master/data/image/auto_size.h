/* The size that pictures get where the config gives none. */
#pragma once

#include "master/data/image/survey.h"

enum { QD_LARGEST_AUTO_SIDE = 64 };

/* Sets the shape's width and height. Small pictures of one size keep it. Others get a size that the
 * convolutional networks take and that half of them reach, in their proportions unless `square`. */
bool qd_auto_size(qd_shape *shape, const qd_survey *const *surveys, int count, bool square,
                  qd_error *err);
