/* The Fréchet distance between Gaussians fitted to real and generated features. */
#pragma once

#include "common/base/crypto.h"
#include "common/config/config.h"
#include "common/score/moments.h"

#include <math.h>

enum { QD_FIT_COMPONENTS = 64 };

/* The real features, with what every comparison needs worked out once. */
typedef struct {
    qd_moments *moments;
    double total_variance;
    int size;           /* of the principal components: QD_FIT_COMPONENTS, or all the features */
    double *variances;  /* [size], rising */
    double *components; /* [size, features] */
    int rank, *pivots;
    double *factor; /* the covariance's pivoted Cholesky factor, as LAPACK has it */
} qd_reference;

/* Takes over the moments, also on failure. Release the reference either way. */
bool qd_reference_init(qd_reference *reference, qd_moments *real, qd_error *err);
bool qd_reference_store(const qd_reference *reference, qd_digest *digest, qd_error *err);
bool qd_reference_open(qd_reference *reference, const qd_digest *digest, int features, int classes,
                       qd_error *err);
void qd_reference_release(qd_reference *reference);

typedef struct {
    double fid, tvd, inception_score; /* NaN where there is none */
} qd_score;

#define QD_NO_SCORE ((qd_score){NAN, NAN, NAN})

/* What mixtures are ranked by: lower is better, and NaN is no score. */
static inline double qd_score_rank(qd_score score, qd_criterion criterion)
{
    return criterion == QD_BY_INCEPTION_SCORE ? -score.inception_score : score.fid;
}

/* Strictly, so that the first of equals stays ahead. Any score beats none. */
static inline bool qd_score_beats(qd_score score, qd_score other, qd_criterion criterion)
{
    double rank = qd_score_rank(score, criterion);
    return isfinite(rank) && !(qd_score_rank(other, criterion) <= rank);
}

/* The key of the score that ranks, among those that the next two write and read. */
const char *qd_rank_name(qd_criterion criterion);
void qd_score_add_to(cJSON *object, qd_score score);
/* Accepts NULL. */
qd_score qd_score_from_json(const cJSON *object);

/* Over every feature, with unbiased covariances. Moments that are not finite score NaN. */
bool qd_score_of(const qd_reference *reference, const qd_moments *generated, qd_score *score,
                 qd_error *err);

/* The mean[size] and second moment[size, size] of the features about the real mean, along the
 * principal components. Both are linear in a mixture's weights. */
bool qd_reference_project(const qd_reference *reference, const qd_moments *moments, double *mean,
                          double *second, qd_error *err);

/* Replaces a symmetric matrix[size, size] by its eigenvectors, one a row, if they are wanted.
 * The values rise. */
bool qd_eigen(double *matrix, int size, double *values, bool want_vectors, qd_error *err);
double qd_dot(const double *a, const double *b, size_t size);
