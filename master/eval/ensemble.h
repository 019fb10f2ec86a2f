/* Choosing an ensemble's members and weights from any number of generators. */
#pragma once

#include "common/score/mixture_weights.h"
#include "master/eval/inputs.h"

qd_criterion qd_ensemble_criterion(const qd_config *config);
/* Settings that contradict each other are bad input. */
bool qd_ensemble_check(const qd_ensemble_settings *settings, qd_error *err);

/* The mixture's members rise, and each has weight. It is empty if no candidate is usable. */
bool qd_ensemble_search(const qd_objective *objective, const qd_ensemble_settings *settings,
                        qd_key key, int threads, qd_mixture_weights *mix, qd_error *err);

/* The same for the generators in files[count], which it measures first. */
bool qd_ensemble_fit(const qd_inputs *inputs, const qd_config *config, const qd_path *files,
                     int count, int threads, qd_mixture_weights *mix, qd_error *err);
