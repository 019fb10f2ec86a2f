/* Fitting a mixture's calibration to the one-hot table that it was trained on. */
#pragma once

#include "common/formats/dataset.h"
#include "master/mixture/mixture.h"

typedef enum {
    QD_CALIBRATE_SHARES, /* quick: each column's own distribution */
    QD_CALIBRATE_FULLY,  /* also rejection by a classifier, which mends the columns' relations */
} qd_calibration_depth;

/* Saves it in the mixture's folder, unless one as deep is there. Does nothing for other data. */
bool qd_calibrate(const qd_mixture *mixture, const qd_dataset *data, int64_t seed,
                  qd_calibration_depth depth, int threads, qd_error *err);
