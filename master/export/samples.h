/* Generated samples as files, in the data's own units. */
#pragma once

#include "master/export/destination.h"

typedef struct {
    qd_image_format image_format;
    const char *const *conditions; /* each is COLUMN=VALUE */
    int condition_count;
    bool exact_texts; /* with no guard against a spreadsheet's formulas */
    qd_class_request classes;
} qd_export_options;

typedef struct {
    qd_path first;    /* of the files */
    qd_bytes classes; /* of a labelled picture or sheet, whose file cannot hold them: a line each */
} qd_export_summary;

/* A file for each image, one array or table, or one sheet of interpolations. The plan's block and
 * classes are chosen here, as are the destination's fields after `training`, and for QD_AS_FITS the
 * format: the one that a file's name gives, or else the data's own. For images that is the first to
 * hold their values of the options' format, PNG and NPY. Nothing is drawn unless the destination
 * passes its check. The summary starts zeroed; release its classes whether or not this succeeds. */
bool qd_export_samples(const qd_mixture *mixture, qd_backend *backend, qd_sample_plan plan,
                       qd_destination to, qd_export_options options, qd_export_summary *summary,
                       qd_error *err);
