#include "common/score/frechet.h"

#include "common/wire/blob.h"

#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define KIND "reference"

bool qd_eigen(double *matrix, int size, double *values, bool want_vectors, qd_error *err)
{
    /* A symmetric matrix is its own transpose, and LAPACK's columns are our rows. */
    int status =
        LAPACKE_dsyev(LAPACK_COL_MAJOR, want_vectors ? 'V' : 'N', 'U', size, matrix, size, values);
    return status == 0 || qd_fail(err, "LAPACK found no eigenvalues (status %d)", status);
}

/* The second moment of the features about `centre`'s mean, as a full matrix. */
static void second_moment_about(const qd_moments *moments, const qd_moments *centre, double *out)
{
    size_t size = moments->features;
    double count = *moments->count;
    for (size_t i = 0; i < size; i++) {
        double mean_i = moments->sums[i] / count,
               shift_i = mean_i - centre->sums[i] / *centre->count;
        for (size_t j = 0; j <= i; j++) {
            double mean_j = moments->sums[j] / count;
            double shift_j = mean_j - centre->sums[j] / *centre->count;
            out[i * size + j] = out[j * size + i] =
                moments->products[i * size + j] / count - mean_i * mean_j + shift_i * shift_j;
        }
    }
}

static double unbiasing(const qd_moments *moments)
{
    return *moments->count / fmax(*moments->count - 1, 1);
}

bool qd_reference_init(qd_reference *reference, qd_moments *real, qd_error *err)
{
    size_t size = real->features;
    *reference = (qd_reference){.moments = real};
    if (!qd_moments_finite(real) || *real->count < 1)
        return qd_reject(err, "the features of the real data are not finite");
    reference->variances = qd_alloc(size * (size + 1), sizeof(double), err);
    double *values = qd_alloc(size * (size + 1), sizeof(double), err);
    bool ok = reference->variances && values;
    if (ok) {
        reference->components = reference->variances + size;
        second_moment_about(real, real, values + size);
        ok = qd_eigen(values + size, (int)size, values, true, err);
    }
    for (size_t i = 0; ok && i < size; i++) {
        reference->variances[i] = fmax(values[size - 1 - i], 0) * unbiasing(real);
        memcpy(reference->components + i * size, values + (size - i) * size, size * sizeof(double));
    }
    free(values);
    return ok;
}

bool qd_reference_store(const qd_reference *reference, qd_digest *digest, qd_error *err)
{
    qd_tensor_writer writer;
    qd_bytes file = {0};
    qd_writer_init(&writer, KIND);
    qd_moments_write(reference->moments, &writer);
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
        real = qd_moments_read(&file, features, classes, err);
    qd_tensors_release(&file);
    qd_mapping_release(&blob);
    return (real && qd_reference_init(reference, real, err)) ||
           qd_wrap(err, "opening the real data's features");
}

void qd_reference_release(qd_reference *reference)
{
    free(reference->moments);
    free(reference->variances);
    *reference = (qd_reference){0};
}

static double dot(const double *a, const double *b, size_t size)
{
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

bool qd_reference_project(const qd_reference *reference, const qd_moments *moments, int size,
                          double *mean, double *second, qd_error *err)
{
    const qd_moments *real = reference->moments;
    size_t features = real->features;
    double *full = qd_alloc(features * (features + 2), sizeof *full, err);
    if (!full)
        return false;
    double *shift = full + features * features, *image = shift + features;
    second_moment_about(moments, real, full);
    for (size_t i = 0; i < features; i++)
        shift[i] = moments->sums[i] / *moments->count - real->sums[i] / *real->count;
    for (int a = 0; a < size; a++) {
        const double *component = reference->components + a * features;
        mean[a] = dot(component, shift, features);
        for (size_t i = 0; i < features; i++)
            image[i] = dot(full + i * features, component, features);
        for (int b = 0; b <= a; b++)
            second[a * size + b] = second[b * size + a] =
                dot(image, reference->components + b * features, features);
    }
    free(full);
    return true;
}

/* With R the real covariance, diagonal here, and C the generated one:
 * |mean|^2 + tr R + tr C - 2 tr sqrt(sqrt(R) C sqrt(R)). */
bool qd_score_of(const qd_reference *reference, const qd_moments *generated, qd_score *score,
                 qd_error *err)
{
    *score = (qd_score){NAN, NAN};
    if (!qd_moments_finite(generated))
        return true;
    int size = generated->features;
    double *mean = qd_alloc((size_t)size * (size + 2), sizeof *mean, err);
    if (!mean)
        return false;
    double *values = mean + size, *matrix = values + size, distance = 0;
    const double *variances = reference->variances;
    bool ok = qd_reference_project(reference, generated, size, mean, matrix, err);
    for (int a = 0; ok && a < size; a++) {
        for (int b = 0; b < size; b++) {
            double covariance = (matrix[a * size + b] - mean[a] * mean[b]) * unbiasing(generated);
            matrix[a * size + b] = covariance * sqrt(variances[a] * variances[b]);
            if (a == b)
                distance += mean[a] * mean[a] + variances[a] + covariance;
        }
    }
    ok = ok && qd_eigen(matrix, size, values, false, err);
    for (int a = 0; ok && a < size; a++)
        distance -= 2 * sqrt(fmax(values[a], 0));
    if (ok)
        *score = (qd_score){fmax(distance, 0), qd_moments_tvd(reference->moments, generated)};
    free(mean);
    return ok;
}
