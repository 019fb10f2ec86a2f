/* The Fréchet distance between Gaussians fitted to real and generated features. */
#pragma once

#include "common/base/secret.h"
#include "common/score/moments.h"

/* The real features, with their principal components worked out once. */
typedef struct {
    qd_moments *moments;
    double *variances;  /* [features], falling */
    double *components; /* [features, features], one a row */
} qd_reference;

/* Takes over the moments, also on failure. Release the reference either way. */
bool qd_reference_init(qd_reference *reference, qd_moments *real, qd_error *err);
bool qd_reference_store(const qd_reference *reference, qd_digest *digest, qd_error *err);
bool qd_reference_open(qd_reference *reference, const qd_digest *digest, int features, int classes,
                       qd_error *err);
void qd_reference_release(qd_reference *reference);

typedef struct {
    double fid, tvd; /* NaN where there is none */
} qd_score;

/* Over every feature, with unbiased covariances. Moments that are not finite score NaN. */
bool qd_score_of(const qd_reference *reference, const qd_moments *generated, qd_score *score,
                 qd_error *err);

/* The mean[size] and second moment[size, size] of the features about the real mean, along the
 * first `size` principal components. Both are linear in a mixture's weights. */
bool qd_reference_project(const qd_reference *reference, const qd_moments *moments, int size,
                          double *mean, double *second, qd_error *err);

/* Replaces a symmetric matrix[size, size] by its eigenvectors, one a row, if they are wanted.
 * The values rise. */
bool qd_eigen(double *matrix, int size, double *values, bool want_vectors, qd_error *err);
