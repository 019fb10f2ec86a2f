/* The references of batch normalisation and spectral normalisation. */
#include "kernels/conformance/reference.h"

#include <math.h>
#include <string.h>

size_t qd_norm_size(qd_norm n)
{
    return (size_t)n.batches * n.rows * n.channels * n.area;
}

size_t qd_norm_group_of(qd_norm n, size_t i)
{
    return i / (qd_norm_size(n) / n.batches) * n.channels + i / n.area % n.channels;
}

/* The index of a group's k-th value. */
static size_t value_of(qd_norm n, int group, int k)
{
    size_t row = (size_t)group / n.channels * n.rows + k / n.area;
    return (row * n.channels + group % n.channels) * n.area + k % n.area;
}

static double standardised(const double *x, size_t i, const double *statistics, qd_norm n)
{
    const double *pair = statistics + 2 * qd_norm_group_of(n, i);
    return (x[i] - pair[0]) * pair[1];
}

void qd_reference_batch_norm(double *y, const double *x, qd_reference_norm s, qd_norm n)
{
    int count = n.rows * n.area;
    for (int group = 0; group < n.batches * n.channels; group++) {
        double *running_mean = &s.running_mean[group % n.channels];
        double *running_variance = &s.running_variance[group % n.channels];
        double mean = 0, squares = 0;
        for (int k = 0; k < count; k++)
            mean += x[value_of(n, group, k)] / count;
        for (int k = 0; k < count; k++)
            squares += pow(x[value_of(n, group, k)] - mean, 2);
        double variance = n.use_running ? *running_variance : squares / count;
        s.statistics[2 * group] = n.use_running ? *running_mean : mean;
        s.statistics[2 * group + 1] = 1 / sqrt(variance + n.epsilon);
        if (!n.use_running && n.momentum != 0) {
            *running_mean += n.momentum * (mean - *running_mean);
            *running_variance += n.momentum * (squares / QD_MAX(count - 1, 1) - *running_variance);
        }
    }
    for (size_t i = 0; i < qd_norm_size(n); i++) {
        size_t channel = i / n.area % n.channels;
        y[i] = standardised(x, i, s.statistics, n) * s.scale[channel] + s.shift[channel];
    }
}

void qd_reference_batch_norm_backward(double *dx, double *dscale, double *dshift, const double *dy,
                                      const double *x, qd_reference_norm s, qd_norm n)
{
    int count = n.rows * n.area;
    memset(dscale, 0, n.channels * sizeof *dscale);
    memset(dshift, 0, n.channels * sizeof *dshift);
    for (int group = 0; group < n.batches * n.channels; group++) {
        int channel = group % n.channels;
        double plain = 0, weighted = 0;
        for (int k = 0; k < count; k++) {
            size_t i = value_of(n, group, k);
            plain += dy[i];
            weighted += dy[i] * standardised(x, i, s.statistics, n);
        }
        for (int k = 0; k < count; k++) {
            size_t i = value_of(n, group, k);
            dx[i] = s.scale[channel] * s.statistics[2 * group + 1] *
                    (dy[i] - (plain + standardised(x, i, s.statistics, n) * weighted) / count);
        }
        dscale[channel] += weighted;
        dshift[channel] += plain;
    }
}

size_t qd_axes_size(qd_axes a)
{
    return (size_t)a.outer * a.middle * a.inner;
}

static size_t row_of(qd_axes a, size_t i)
{
    return i / a.inner % a.middle;
}

static size_t column_of(qd_axes a, size_t i)
{
    return i / a.inner / a.middle * a.inner + i % a.inner;
}

double qd_reference_spectral_product(double *y, const double *weights, const double *x, qd_axes a,
                                     bool transposed)
{
    int count = transposed ? a.outer * a.inner : a.middle;
    memset(y, 0, count * sizeof *y);
    for (size_t i = 0; i < qd_axes_size(a); i++) {
        size_t row = row_of(a, i), column = column_of(a, i);
        y[transposed ? column : row] += weights[i] * x[transposed ? row : column];
    }
    double length = 0;
    for (int i = 0; i < count; i++)
        length = hypot(length, y[i]);
    return fmax(length, 1e-12);
}

void qd_reference_spectral_norm(qd_reference_spectral s, const double *weights, qd_axes a,
                                bool iterate)
{
    if (iterate) {
        double length = qd_reference_spectral_product(s.v, weights, s.u, a, true);
        for (int i = 0; i < a.outer * a.inner; i++)
            s.v[i] /= length;
        length = qd_reference_spectral_product(s.u, weights, s.v, a, false);
        for (int i = 0; i < a.middle; i++)
            s.u[i] /= length;
    }
    *s.sigma = 0;
    for (size_t i = 0; i < qd_axes_size(a); i++)
        *s.sigma += s.u[row_of(a, i)] * weights[i] * s.v[column_of(a, i)];
    for (size_t i = 0; i < qd_axes_size(a); i++)
        s.normalised[i] = weights[i] / *s.sigma;
}

void qd_reference_spectral_norm_backward(double *dweights, qd_reference_spectral s, qd_axes a)
{
    double overlap = 0;
    for (size_t i = 0; i < qd_axes_size(a); i++)
        overlap += dweights[i] * s.normalised[i];
    for (size_t i = 0; i < qd_axes_size(a); i++)
        dweights[i] = (dweights[i] - overlap * s.u[row_of(a, i)] * s.v[column_of(a, i)]) / *s.sigma;
}
