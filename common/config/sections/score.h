/* The keys under trainer.params.score and master. */
#pragma once

#include "common/base/file.h"
#include "common/base/secret.h"

typedef struct {
    bool enabled;
    int score_sample_size, period;
    qd_path features; /* auto, classifier, random, raw, or a .safetensors file */
    qd_digest sha256;
} qd_score_settings;

typedef struct {
    bool calculate_score;
    int score_sample_size;
} qd_master_settings;
