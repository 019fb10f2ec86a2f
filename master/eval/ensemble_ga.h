/* A genetic algorithm over an ensemble's members and weights. */
#pragma once

#include "common/score/mixture_weights.h"

/* Replaces the mixture by the best ensemble of its members that was tried. Sizes are capped at
 * their number. Heeds qd_interrupted. */
bool qd_genetic_search(const qd_objective *objective, const qd_ensemble_settings *settings,
                       qd_key key, int threads, qd_mixture_weights *mix, qd_error *err);
