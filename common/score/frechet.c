#include "common/score/frechet.h"

#include "common/base/blob.h"
#include "common/base/json.h"

#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define KIND "reference"

/* Of the largest variance. Moments are summed in floats, so less than this is rounding error. */
static const double LEAST_VARIANCE = 1e-7;

static bool solved(int status, qd_error *err)
{
    return status == 0 ||
           qd_fail(err, "LAPACK could not decompose a covariance (status %d)", status);
}

/* A symmetric matrix is its own transpose, and LAPACK's columns are our rows. */
bool qd_eigen(double *matrix, int size, double *values, bool want_vectors, qd_error *err)
{
    return solved(
        LAPACKE_dsyevd(LAPACK_COL_MAJOR, want_vectors ? 'V' : 'N', 'U', size, matrix, size, values),
        err);
}

static double mean_of(const qd_moments *moments, size_t i)
{
    return moments->sums[i] / *moments->count;
}

/* Biased. */
static double covariance_of(const qd_moments *moments, size_t i, size_t j)
{
    return moments->products[QD_MAX(i, j) * moments->features + QD_MIN(i, j)] / *moments->count -
           mean_of(moments, i) * mean_of(moments, j);
}

static double unbiasing(const qd_moments *moments)
{
    return *moments->count / fmax(*moments->count - 1, 1);
}

/* Fills the unbiased covariance, with the features in the pivots' order if there are any, and
 * returns its trace. */
static double fill_covariance(const qd_moments *moments, const int *pivots, double *out)
{
    size_t size = moments->features;
    double trace = 0;
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j <= i; j++)
            out[i * size + j] = out[j * size + i] =
                unbiasing(moments) * (pivots ? covariance_of(moments, pivots[i] - 1, pivots[j] - 1)
                                             : covariance_of(moments, i, j));
        trace += out[i * size + i];
    }
    return trace;
}

static bool find_components(qd_reference *reference, qd_error *err)
{
    int features = reference->moments->features, found = 0, support[2 * QD_FIT_COMPONENTS];
    reference->total_variance = fill_covariance(reference->moments, NULL, reference->factor);
    if (!solved(LAPACKE_dsyevr(LAPACK_COL_MAJOR, 'V', 'I', 'U', features, reference->factor,
                               features, 0, 0, features - reference->size + 1, features, 0, &found,
                               reference->variances, reference->components, features, support),
                err))
        return false;
    for (int a = 0; a < reference->size; a++)
        reference->variances[a] = fmax(reference->variances[a], 0);
    return true;
}

static bool find_factor(qd_reference *reference, qd_error *err)
{
    size_t features = reference->moments->features;
    double *factor = reference->factor, largest = 0;
    fill_covariance(reference->moments, NULL, factor);
    for (size_t i = 0; i < features; i++)
        largest = fmax(largest, factor[i * features + i]);
    /* The status 1 says that the rank is not full. */
    int status = LAPACKE_dpstrf(LAPACK_COL_MAJOR, 'U', (int)features, factor, (int)features,
                                reference->pivots, &reference->rank, LEAST_VARIANCE * largest);
    for (size_t i = reference->rank; i < features; i++)
        for (size_t j = reference->rank; j < features; j++)
            factor[i * features + j] = 0;
    return solved(QD_MIN(status, 0), err);
}

bool qd_reference_init(qd_reference *reference, qd_moments *real, qd_error *err)
{
    size_t features = real->features;
    *reference = (qd_reference){.moments = real, .size = QD_MIN(real->features, QD_FIT_COMPONENTS)};
    if (!qd_moments_finite(real) || *real->count < 1)
        return qd_reject(err, "the features of the real data are not finite");
    reference->variances =
        qd_alloc(features * (1 + reference->size + features), sizeof(double), err);
    reference->pivots = qd_alloc(features, sizeof *reference->pivots, err);
    if (!reference->variances || !reference->pivots)
        return false;
    reference->components = reference->variances + features;
    reference->factor = reference->components + reference->size * features;
    return find_components(reference, err) && find_factor(reference, err);
}

bool qd_reference_store(const qd_reference *reference, qd_digest *digest, qd_error *err)
{
    qd_tensor_writer writer;
    qd_bytes file = {0};
    qd_writer_init(&writer, KIND);
    qd_moments_write(reference->moments, QD_MOMENTS, &writer);
    bool ok =
        qd_writer_finish(&writer, &file, err) && qd_blob_store(file.data, file.size, digest, err);
    qd_bytes_release(&file);
    return ok;
}

bool qd_reference_open(qd_reference *reference, const qd_digest *digest, int features, int classes,
                       qd_error *err)
{
    qd_mapping blob = {0};
    qd_tensors file = {0};
    qd_moments *real = NULL;
    *reference = (qd_reference){0};
    if (qd_blob_map(&blob, digest, err) && qd_tensors_parse(&file, blob.data, blob.size, err) &&
        qd_tensors_check_kind(&file, KIND, err))
        real = qd_moments_read(&file, QD_MOMENTS, features, classes, err);
    qd_tensors_release(&file);
    qd_mapping_release(&blob);
    return (real && qd_reference_init(reference, real, err)) ||
           qd_wrap(err, "opening the real data's features");
}

void qd_reference_release(qd_reference *reference)
{
    free(reference->moments);
    free(reference->variances);
    free(reference->pivots);
    *reference = (qd_reference){0};
}

double qd_dot(const double *a, const double *b, size_t size)
{
    double sums[4] = {0}; /* four chains run four times as fast as one */
    size_t i = 0;
    for (; i + 4 <= size; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < size; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

bool qd_reference_project(const qd_reference *reference, const qd_moments *moments, double *mean,
                          double *second, qd_error *err)
{
    size_t features = moments->features, size = reference->size;
    double *full = qd_alloc(features * (features + 2), sizeof *full, err);
    if (!full)
        return false;
    double *shift = full + features * features, *image = shift + features;
    fill_covariance(moments, NULL, full);
    for (size_t i = 0; i < features; i++)
        shift[i] = mean_of(moments, i) - mean_of(reference->moments, i);
    for (size_t a = 0; a < size; a++) {
        const double *component = reference->components + a * features;
        mean[a] = qd_dot(component, shift, features);
        for (size_t i = 0; i < features; i++)
            image[i] = qd_dot(full + i * features, component, features) / unbiasing(moments);
        for (size_t b = 0; b <= a; b++)
            second[a * size + b] = second[b * size + a] =
                qd_dot(image, reference->components + b * features, features) + mean[a] * mean[b];
    }
    free(full);
    return true;
}

/* With U^T U the real covariance R, and C the generated one:
 * |difference of the means|^2 + tr R + tr C - 2 tr sqrt(U C U^T). */
bool qd_score_of(const qd_reference *reference, const qd_moments *generated, qd_score *score,
                 qd_error *err)
{
    *score = QD_NO_SCORE;
    if (!qd_moments_finite(generated) || *generated->count <= 0)
        return true;
    int size = generated->features, rank = reference->rank;
    double *values = qd_alloc((size_t)size * (size + 1), sizeof *values, err);
    if (!values)
        return false;
    double *matrix = values + size;
    double distance =
        reference->total_variance + fill_covariance(generated, reference->pivots, matrix);
    for (int i = 0; i < size; i++)
        distance += pow(mean_of(generated, i) - mean_of(reference->moments, i), 2);
    bool ok = solved(LAPACKE_dsygst(LAPACK_COL_MAJOR, 2, 'U', size, matrix, size, reference->factor,
                                    size),
                     err) &&
              solved(LAPACKE_dsyev(LAPACK_COL_MAJOR, 'N', 'U', rank, matrix, size, values), err);
    for (int a = 0; a < rank; a++)
        distance -= 2 * sqrt(fmax(values[a], 0));
    if (ok)
        *score = (qd_score){fmax(distance, 0), qd_moments_tvd(reference->moments, generated),
                            qd_moments_inception_score(generated)};
    free(values);
    return ok;
}

const char *qd_rank_name(qd_criterion criterion)
{
    return criterion == QD_BY_INCEPTION_SCORE ? "inception_score" : "fid";
}

void qd_score_add_to(cJSON *object, qd_score score)
{
    qd_json_add_exact(object, "fid", score.fid);
    qd_json_add_exact(object, "tvd", score.tvd);
    qd_json_add_exact(object, "inception_score", score.inception_score);
}

qd_score qd_score_from_json(const cJSON *object)
{
    return (qd_score){qd_json_number(object, "fid"), qd_json_number(object, "tvd"),
                      qd_json_number(object, "inception_score")};
}
