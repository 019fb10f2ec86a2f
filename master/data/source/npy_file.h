/* The layout of NumPy's files. */
#pragma once

#include "common/base/file.h"
#include "master/data/source/number.h"

#define QD_NPY_START "\x93NUMPY"

enum { QD_NPY_MAX_RANK = 4 };

/* A view of a file's contents. Booleans are bytes, and axes beyond the rank have size 1. */
typedef struct {
    const uint8_t *values;
    qd_number_type type;
    bool boolean;
    int rank;
    size_t sizes[QD_NPY_MAX_RANK], steps[QD_NPY_MAX_RANK];
} qd_npy;

/* An array that is empty, cut off or not of plain numbers is bad input. */
bool qd_npy_parse(qd_npy *array, qd_mapping file, qd_error *err);

/* A sample is what lies at one index of the first axis. */
static inline size_t qd_npy_sample_size(const qd_npy *array)
{
    return array->sizes[1] * array->sizes[2] * array->sizes[3];
}

/* Value `at` of a sample, counted in row-major order whatever the file's. */
double qd_npy_value(const qd_npy *array, size_t sample, size_t at);
