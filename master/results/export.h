/* Generated samples as files, in the data's own units. */
#pragma once

#include "master/results/blend.h"

typedef enum { QD_AS_PNG, QD_AS_JPG, QD_AS_NPY, QD_AS_CSV, QD_AS_FITS } qd_export_format;

/* The names of all but QD_AS_FITS, which is a picture for images, CSV for rows, and NPY for
 * sequences. */
extern const char *const qd_export_names[];

typedef struct {
    qd_export_format format;
    qd_image_format image_format; /* for QD_AS_FITS */
    const char *folder;           /* is made */
} qd_export_target;

/* A picture for each sample, or one array or table. The plan's block is chosen here. `written`
 * gets the first file's path. */
bool qd_export_samples(const qd_blend *blend, qd_backend *backend, qd_sample_plan plan,
                       qd_export_target target, qd_path *written, qd_error *err);
