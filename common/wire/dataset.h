/* Decoded training data, as the blob that the master ships. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/file.h"
#include "common/base/secret.h"
#include "common/base/shape.h"
#include "kernels/backend.h"

typedef struct {
    qd_backend *backend;
    qd_mapping blob;
    qd_shape shape;
    qd_samples samples;
    const char *scaling; /* JSON: how the networks' values map back to the data's own */
} qd_dataset;

/* pixels[count, channels, height, width] */
bool qd_dataset_store(const uint8_t *pixels, uint32_t count, qd_shape shape, qd_digest *digest,
                      qd_error *err);

/* Maps the blob and shares it with the backend. */
bool qd_dataset_open(qd_dataset *data, qd_backend *backend, const qd_digest *digest, qd_error *err);
void qd_dataset_release(qd_dataset *data);
