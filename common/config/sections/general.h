/* The keys under general and general.logging, and stages. */
#pragma once

#include "common/base/file.h"
#include "common/base/log.h"

#include <stdint.h>

typedef enum { QD_IMAGE_PNG, QD_IMAGE_JPG } qd_image_format;

enum { QD_MAX_STAGES = 64, QD_STAGE_KEYS = 4 };

/* See stages.h. */
typedef struct {
    bool given[QD_STAGE_KEYS];
    int64_t fields[QD_STAGE_KEYS]; /* each as its setting stores it */
} qd_stage;

typedef struct {
    qd_path output_dir, backup_dir, start_from;
    int checkpoint_period;
    bool exit_clients_on_disconnect;
    int stage_count;
    qd_stage stages[QD_MAX_STAGES];
    int64_t seed;
    bool logging_enabled, print_discriminator;
    qd_log_level log_level;
    qd_image_format image_format;
    bool resuming; /* no key: the config is that of a run that has begun */
} qd_general_settings;
