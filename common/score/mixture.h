/* The weights of a mixture of generators. */
#pragma once

#include "common/config/config.h"
#include "common/score/frechet.h"

enum { QD_FIT_COMPONENTS = 64, QD_FIT_EVALUATIONS = 60 };

/* The weights[count] that bring the mixture closest to the real data, along at most
 * QD_FIT_COMPONENTS principal components. A member whose moments are not finite gets none,
 * unless all are so. */
bool qd_mixture_fit(const qd_reference *reference, const qd_moments *const *members, int count,
                    double *weights, qd_error *err);

/* The score that the members' moments, so weighted, would get. */
bool qd_mixture_estimate(const qd_reference *reference, const qd_moments *const *members, int count,
                         const double *weights, qd_score *score, qd_error *err);

/* How many of `total` samples each member draws. The weights sum to 1. */
void qd_mixture_share(const double *weights, int count, int total, qd_sampling_mode mode,
                      qd_key key, int *shares);
