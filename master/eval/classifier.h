/* The small CNN whose last hidden layer gives the features of labelled images. */
#pragma once

#include "common/formats/dataset.h"

/* Part of the cache's key: raise it when the network or its training changes. */
enum { QD_CLASSIFIER_RECIPE = 1 };

/* Trains it on the data's labels from a fixed seed, and appends it to `out` as an extractor.
 * `accuracy` is over the last tenth of the batches. Heeds qd_interrupted. */
bool qd_classifier_train(const qd_dataset *data, qd_bytes *out, double *accuracy, qd_error *err);
