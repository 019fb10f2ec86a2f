/* Generated samples as files, in the data's own units: whole numbers from 0 to 255. */
#pragma once

#include "master/results/blend.h"

typedef enum { QD_AS_PNG, QD_AS_JPG, QD_AS_NPY, QD_AS_CSV, QD_AS_FITS } qd_export_format;

/* The names of all but QD_AS_FITS, which is PNG for images and CSV for rows. */
extern const char *const qd_export_names[];

/* A picture for each sample, or one array or table. Makes the folder. `written` gets the first
 * file's path. */
bool qd_export_samples(const qd_blend *blend, qd_backend *backend, qd_sample_plan plan,
                       qd_export_format format, const char *folder, qd_path *written,
                       qd_error *err);
