/* Finding and decoding the user's data. */
#pragma once

#include "common/base/shape.h"
#include "common/config/config.h"

typedef struct {
    uint32_t count;
    qd_shape shape;
    uint8_t *pixels; /* [count, channels, height, width] */
    int32_t *labels; /* [count], renumbered from 0 without gaps; NULL if there are none */
    int classes;
    qd_path source; /* the image file */
} qd_images;

/* Reads what the config's dataloader section names. Every fault in a file is bad input. */
bool qd_images_load(qd_images *images, const qd_config *config, qd_error *err);
void qd_images_release(qd_images *images);
