/* The best ensemble of a limited size. */
#pragma once

#include "common/score/mixture_weights.h"

enum { QD_MOST_SUBSETS = 300 };

/* Replaces the mixture by the best of at most `limit` of its members; 0 is no limit. The result is
 * the optimum if the limit does not bind, is 1, or leaves at most QD_MOST_SUBSETS choices.
 * Otherwise it comes from a local search, and a line says so. Heeds qd_interrupted. */
bool qd_subset_search(const qd_objective *objective, int limit, int threads,
                      qd_mixture_weights *mix, qd_error *err);
