/* Getting a run's scores ready, before any client is involved. */
#pragma once

#include "master/eval/inputs.h"

/* Whether the final scores are on an ONNX model's features. */
bool qd_scoring_uses_onnx(const qd_config *config);
/* Whether the config names such a model or ResNet-18, which stay out of the run. */
bool qd_scoring_is_costly(const qd_config *config);
/* Whether the final scores are on other features or real samples than those during the run. */
bool qd_scoring_is_separate(const qd_inputs *inputs, const qd_config *config);
/* Gets ResNet-18 if the final scores are to use it, and then names it in the config. */
bool qd_scoring_find_pretrained(qd_inputs *inputs, qd_config *config, qd_error *err);
/* The features that guide the run, which clients must be able to compute, and cheaply. */
qd_path qd_scoring_choice(const qd_config *config);

/* Opens the extractor blob that was made for `choice`, measures the real data, and checks that the
 * final scoring can work. Freezes the config's features, hash and period. */
bool qd_scoring_set_up(qd_inputs *inputs, qd_config *config, const qd_path *choice, qd_error *err);

/* If the device is a GPU, generated samples are from now on made and measured there. Only `auto`
 * succeeds without one. Does nothing for inputs without scores. */
bool qd_scoring_use_device(qd_inputs *inputs, const char *device, qd_error *err);

/* The name that results give the features of the final scores. */
typedef struct {
    char text[NAME_MAX + 32];
} qd_features_name;
qd_features_name qd_scoring_name(const qd_inputs *inputs, const qd_config *config);
