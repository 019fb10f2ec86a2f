#include "common/score/moments.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t value_count(int features, int classes)
{
    return 2 + (size_t)features * (features + 1) + 2 * (size_t)classes;
}

qd_moments *qd_moments_new(int features, int classes, qd_error *err)
{
    qd_moments *moments =
        qd_alloc(1, sizeof *moments + value_count(features, classes) * sizeof(double), err);
    if (moments) {
        *moments = (qd_moments){features, classes, (double *)(moments + 1)};
        moments->sums = moments->count + 1;
        moments->products = moments->sums + features;
        moments->class_counts = moments->products + (size_t)features * features;
        moments->beliefs = moments->class_counts + classes;
        moments->entropy = moments->beliefs + classes;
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

void qd_moments_add_centred(qd_moments *moments, int rows, const double *centre,
                            const double *scales, const float *sums, const float *products)
{
    size_t size = moments->features;
    for (size_t i = 0; i < size; i++) {
        double sum = scales[i] * sums[i], total = sum + rows * centre[i];
        moments->sums[i] += total;
        for (size_t j = 0; j <= i; j++)
            moments->products[i * size + j] +=
                scales[j] * (scales[i] * products[i * size + j] + centre[i] * sums[j]) +
                total * centre[j];
    }
    *moments->count += rows;
}

void qd_moments_add_classes(qd_moments *moments, const float *logits, int rows)
{
    int classes = moments->classes;
    for (int row = 0; classes && row < rows; row++, logits += classes) {
        int best = 0;
        for (int c = 1; c < classes; c++)
            best = logits[c] > logits[best] ? c : best;
        moments->class_counts[best]++;
        double odds[QD_MAX_CLASSES], total = 0, weighted = 0;
        for (int c = 0; c < classes; c++) {
            total += odds[c] = expf(logits[c] - logits[best]);
            weighted += odds[c] * (logits[c] - logits[best]);
        }
        for (int c = 0; c < classes; c++)
            moments->beliefs[c] += odds[c] / total;
        *moments->entropy += log(total) - weighted / total;
    }
}

void qd_moments_merge(qd_moments *moments, const qd_moments *other, double count)
{
    double share = count / *other->count;
    for (size_t i = 0; i < value_count(moments->features, moments->classes); i++)
        moments->count[i] += share * other->count[i];
}

size_t qd_moments_bytes(const qd_moments *moments)
{
    return value_count(moments->features, moments->classes) * sizeof(double);
}

bool qd_moments_finite(const qd_moments *moments)
{
    for (size_t i = 0; i < value_count(moments->features, moments->classes); i++)
        if (!isfinite(moments->count[i]))
            return false;
    return true;
}

double qd_moments_variance(const qd_moments *moments)
{
    double sum = 0, count = *moments->count;
    for (size_t i = 0; i < (size_t)moments->features; i++)
        sum +=
            moments->products[i * moments->features + i] / count - pow(moments->sums[i] / count, 2);
    return sum;
}

double qd_moments_tvd(const qd_moments *a, const qd_moments *b)
{
    double distance = 0;
    for (int c = 0; c < a->classes; c++)
        distance += fabs(a->class_counts[c] / *a->count - b->class_counts[c] / *b->count);
    return a->classes ? distance / 2 : NAN;
}

double qd_moments_inception_score(const qd_moments *moments)
{
    double divergence = -*moments->entropy / *moments->count;
    for (int c = 0; c < moments->classes; c++) {
        double belief = moments->beliefs[c] / *moments->count;
        divergence -= belief > 0 ? belief * log(belief) : 0;
    }
    return moments->classes ? exp(divergence) : NAN;
}

static qd_tensor tensor_for(const char *name, int features, int classes)
{
    qd_tensor tensor = {"", QD_F64, 1, {(int64_t)value_count(features, classes)}};
    snprintf(tensor.name, sizeof tensor.name, "%s", name);
    return tensor;
}

void qd_moments_write(const qd_moments *moments, const char *name, qd_tensor_writer *writer)
{
    qd_tensor tensor = tensor_for(name, moments->features, moments->classes);
    qd_writer_host(writer, &tensor, moments->count);
}

qd_moments *qd_moments_read(const qd_tensors *file, const char *name, int features, int classes,
                            qd_error *err)
{
    qd_tensor tensor = tensor_for(name, features, classes);
    const void *values = qd_tensors_need(file, &tensor, err);
    return values ? from_values(features, classes, values, err) : NULL;
}
