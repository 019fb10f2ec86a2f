/* Samples as one NPY array or CSV table, in the data's own units. */
#pragma once

#include "master/export/destination.h"

/* The caller sets the first five fields, and zeroes the rest. */
typedef struct {
    qd_export_format format;
    qd_shape shape;
    const qd_scaling *scaling;
    qd_key key;       /* for made-up identifiers */
    bool exact_texts; /* with no guard against a spreadsheet's formulas */

    double *values;     /* of the sample at hand */
    bool whole_numbers; /* the type of an array of rows */
    qd_atomic_file draft;
} qd_sample_file;

/* Data that the format cannot hold is bad input. Release it whether or not this succeeds. */
bool qd_sample_file_init(qd_sample_file *file, qd_error *err);
void qd_sample_file_release(qd_sample_file *file);

/* As a count: an array that is one image, with no axis for samples, nor for a single channel. */
enum { QD_ONE_IMAGE = 0 };

/* Starts the draft, which the caller commits. It may then be opened again. */
bool qd_sample_file_open(qd_sample_file *file, const char *path, int count, qd_error *err);
/* In a table of pixels, the optional class comes first in the row. */
void qd_sample_file_add(const qd_sample_file *file, const float *sample, int index,
                        const char *class_name);
