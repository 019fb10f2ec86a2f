#include "common/score/moments.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TENSOR_NAME "moments"

static size_t value_count(int features, int classes)
{
    return 1 + (size_t)features * (features + 1) + classes;
}

qd_moments *qd_moments_new(int features, int classes, qd_error *err)
{
    qd_moments *moments =
        qd_alloc(1, sizeof *moments + value_count(features, classes) * sizeof(double), err);
    if (moments) {
        double *values = (double *)(moments + 1);
        *moments = (qd_moments){features,
                                classes,
                                values,
                                values + 1,
                                values + 1 + features,
                                values + value_count(features, 0)};
    }
    return moments;
}

static qd_moments *from_values(int features, int classes, const void *values, qd_error *err)
{
    qd_moments *moments = qd_moments_new(features, classes, err);
    if (moments)
        memcpy(moments->count, values, value_count(features, classes) * sizeof(double));
    return moments;
}

qd_moments *qd_moments_copy(const qd_moments *moments, qd_error *err)
{
    return from_values(moments->features, moments->classes, moments->count, err);
}

void qd_moments_add(qd_moments *moments, const float *features, const float *logits, int rows)
{
    int size = moments->features;
    for (int i = 0; i < size; i++) {
        double *products = moments->products + (size_t)i * size;
        for (const float *row = features; row < features + (size_t)rows * size; row += size) {
            double value = row[i];
            moments->sums[i] += value;
            for (int j = 0; j <= i; j++)
                products[j] += value * row[j];
        }
    }
    for (int row = 0; moments->classes && row < rows; row++, logits += moments->classes) {
        int best = 0;
        for (int c = 1; c < moments->classes; c++)
            best = logits[c] > logits[best] ? c : best;
        moments->class_counts[best]++;
    }
    *moments->count += rows;
}

void qd_moments_blend(qd_moments *moments, const qd_moments *other, double count)
{
    double share = count / *other->count;
    for (size_t i = 0; i < value_count(moments->features, moments->classes); i++)
        moments->count[i] += share * other->count[i];
}

bool qd_moments_finite(const qd_moments *moments)
{
    for (size_t i = 0; i < value_count(moments->features, moments->classes); i++)
        if (!isfinite(moments->count[i]))
            return false;
    return true;
}

double qd_moments_tvd(const qd_moments *a, const qd_moments *b)
{
    double distance = 0;
    for (int c = 0; c < a->classes; c++)
        distance += fabs(a->class_counts[c] / *a->count - b->class_counts[c] / *b->count);
    return a->classes ? distance / 2 : NAN;
}

static qd_tensor tensor_for(int features, int classes)
{
    return (qd_tensor){TENSOR_NAME, QD_F64, 1, {(int64_t)value_count(features, classes)}};
}

void qd_moments_write(const qd_moments *moments, qd_tensor_writer *writer)
{
    qd_tensor tensor = tensor_for(moments->features, moments->classes);
    qd_writer_host(writer, &tensor, moments->count);
}

bool qd_moments_present(const qd_tensors *file)
{
    return qd_tensors_has(file, TENSOR_NAME);
}

qd_moments *qd_moments_read(const qd_tensors *file, int features, int classes, qd_error *err)
{
    qd_tensor tensor = tensor_for(features, classes);
    const void *values = qd_tensors_need(file, &tensor, err);
    return values ? from_values(features, classes, values, err) : NULL;
}
