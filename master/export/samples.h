/* Generated samples as files, in the data's own units. */
#pragma once

#include "master/export/destination.h"
#include "master/mixture/mixture.h"

typedef struct {
    qd_image_format image_format;
    const char *const *conditions; /* each is COLUMN=VALUE */
    int condition_count;
    bool exact_texts; /* with no guard against a spreadsheet's formulas */
} qd_export_options;

/* A picture for each sample, or one array or table. The plan's block is chosen here, and for
 * QD_AS_FITS the format: the one that a file's name gives, or else the data's own, which for images
 * is the options'. Nothing is drawn unless the destination passes its check. `written` gets the
 * first file's path. */
bool qd_export_samples(const qd_mixture *mixture, qd_backend *backend, qd_sample_plan plan,
                       qd_destination to, qd_export_options options, qd_path *written,
                       qd_error *err);
