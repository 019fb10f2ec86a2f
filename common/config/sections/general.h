/* The keys under general and general.logging. */
#pragma once

#include "common/base/file.h"
#include "common/base/log.h"

#include <stdint.h>

typedef enum { QD_IMAGE_PNG, QD_IMAGE_JPG } qd_image_format;

typedef struct {
    qd_path output_dir;
    int64_t seed;
    bool logging_enabled, print_discriminator;
    qd_log_level log_level;
    qd_image_format image_format;
    bool resuming; /* no key: the config is that of a run that has begun */
} qd_general_settings;
