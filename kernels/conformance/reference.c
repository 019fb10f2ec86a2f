#include "kernels/conformance/reference.h"

#include <math.h>
#include <string.h>

void qd_reference_philox(uint32_t out[4], const uint32_t key[2], const uint32_t counter[4])
{
    static const uint64_t multiplier[2] = {0xD2511F53, 0xCD9E8D57};
    static const uint32_t key_step[2] = {0x9E3779B9, 0xBB67AE85};
    memcpy(out, counter, 4 * sizeof *out);
    for (uint32_t round = 0; round < 10; round++) {
        uint32_t next[4];
        for (size_t half = 0; half < 2; half++) {
            uint64_t product = multiplier[1 - half] * out[2 - 2 * half];
            uint32_t round_key = key[half] + round * key_step[half];
            next[2 * half] = (uint32_t)(product >> 32) ^ round_key ^ out[2 * half + 1];
            next[2 * half + 1] = (uint32_t)product;
        }
        memcpy(out, next, sizeof next);
    }
}

void qd_reference_normal(double *y, const uint32_t key[2], size_t count)
{
    uint32_t words[4];
    for (size_t i = 0; i < count; i++) {
        if (i % 4 == 0)
            qd_reference_philox(words, key, (uint32_t[4]){(uint32_t)(i / 4)});
        const uint32_t *pair = words + (i & 2);
        double radius = sqrt(-2 * log(((pair[0] >> 9) + 0.5) / 0x1p23));
        double angle = 2 * M_PI * ((pair[1] >> 9) + 0.5) / 0x1p23;
        y[i] = radius * (i % 2 ? sin(angle) : cos(angle));
    }
}

void qd_reference_product(double *c, const double *a, const double *b, qd_product p)
{
    for (int i = 0; i < p.m; i++) {
        for (int j = 0; j < p.n; j++) {
            double sum = 0;
            for (int l = 0; l < p.k; l++)
                sum += a[p.transpose_a ? l * p.m + i : i * p.k + l] *
                       b[p.transpose_b ? j * p.k + l : l * p.n + j];
            c[i * p.n + j] = sum;
        }
    }
}

size_t qd_units_size(qd_units u)
{
    return (size_t)u.rows * u.channels * u.area;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

void qd_reference_activate(double *y, const double *bias, qd_units u)
{
    for (size_t i = 0; i < qd_units_size(u); i++) {
        double x = y[i] + (bias ? bias[i / u.area % u.channels] : 0);
        if (u.activation == QD_TANH)
            x = tanh(x);
        else if (u.activation == QD_SIGMOID)
            x = sigmoid(x);
        else if (u.activation == QD_RELU && x < 0)
            x = 0;
        else if (u.activation == QD_LEAKY_RELU && x < 0)
            x *= u.slope;
        y[i] = x;
    }
}

void qd_reference_activate_backward(double *dy, double *dbias, const double *y, qd_units u)
{
    memset(dbias, 0, u.channels * sizeof *dbias);
    for (size_t i = 0; i < qd_units_size(u); i++) {
        if (u.activation == QD_TANH)
            dy[i] *= (1 - y[i]) * (1 + y[i]);
        else if (u.activation == QD_SIGMOID)
            dy[i] *= y[i] - y[i] * y[i];
        else if (u.activation != QD_IDENTITY && y[i] <= 0)
            dy[i] *= u.activation == QD_RELU ? 0 : u.slope;
        dbias[i / u.area % u.channels] += dy[i];
    }
}

size_t qd_window_input_size(qd_window w)
{
    return (size_t)w.rows * w.channels * w.height * w.width;
}

size_t qd_window_output_size(qd_window w)
{
    return (size_t)w.rows * w.out_channels * w.out_height * w.out_width;
}

size_t qd_window_filters_size(qd_window w)
{
    return (size_t)w.out_channels * w.channels * w.kernel * w.kernel;
}

/* The index of the input that output `out` sees in `channel` at (ky, kx), or -1 in the padding. */
static int input_under(qd_window w, int out, int channel, int ky, int kx)
{
    int row = out / (w.out_channels * w.out_height * w.out_width);
    int y = out / w.out_width % w.out_height * w.stride - w.padding + ky;
    int x = out % w.out_width * w.stride - w.padding + kx;
    if (y < 0 || y >= w.height || x < 0 || x >= w.width)
        return -1;
    return ((row * w.channels + channel) * w.height + y) * w.width + x;
}

typedef enum { OUTPUT, INPUT, FILTER } convolution_part;

/* Each term of a convolution ties an output to an input and a filter tap. The sum and its two
 * gradients differ only in which of the three collects the product of the other two. */
static void contract(double *sum, size_t count, const double *a, const double *b, qd_window w,
                     const convolution_part order[3])
{
    int depth = w.channels * w.kernel * w.kernel;
    memset(sum, 0, count * sizeof *sum);
    for (int out = 0; out < (int)qd_window_output_size(w); out++) {
        int first_tap = out / (w.out_height * w.out_width) % w.out_channels * depth;
        for (int tap = 0; tap < depth; tap++) {
            int in = input_under(w, out, tap / (w.kernel * w.kernel), tap / w.kernel % w.kernel,
                                 tap % w.kernel);
            int at[3] = {[OUTPUT] = out, [INPUT] = in, [FILTER] = first_tap + tap};
            if (in >= 0)
                sum[at[order[0]]] += a[at[order[1]]] * b[at[order[2]]];
        }
    }
}

void qd_reference_convolve(double *y, const double *x, const double *filters, qd_window w)
{
    contract(y, qd_window_output_size(w), x, filters, w,
             (convolution_part[]){OUTPUT, INPUT, FILTER});
}

void qd_reference_convolve_backward(double *dx, const double *dy, const double *filters,
                                    qd_window w)
{
    contract(dx, qd_window_input_size(w), dy, filters, w,
             (convolution_part[]){INPUT, OUTPUT, FILTER});
}

void qd_reference_filter_gradient(double *dfilters, const double *dy, const double *x, qd_window w)
{
    contract(dfilters, qd_window_filters_size(w), dy, x, w,
             (convolution_part[]){FILTER, OUTPUT, INPUT});
}

static int pool_winner(const double *x, qd_window w, int out)
{
    int channel = out / (w.out_height * w.out_width) % w.channels;
    int winner = input_under(w, out, channel, 0, 0);
    for (int tap = 0; tap < w.kernel * w.kernel; tap++) {
        int in = input_under(w, out, channel, tap / w.kernel, tap % w.kernel);
        if (isnan(x[in]))
            return in;
        if (x[in] > x[winner])
            winner = in;
    }
    return winner;
}

void qd_reference_max_pool(double *y, const double *x, qd_window w)
{
    for (int out = 0; out < (int)qd_window_output_size(w); out++)
        y[out] = x[pool_winner(x, w, out)];
}

void qd_reference_max_pool_backward(double *dx, const double *dy, const double *x, qd_window w)
{
    memset(dx, 0, qd_window_input_size(w) * sizeof *dx);
    for (int out = 0; out < (int)qd_window_output_size(w); out++)
        dx[pool_winner(x, w, out)] += dy[out];
}

/* -ln sigmoid(x). Below -40 that is -x to within double's precision. */
static double surprise(double x)
{
    return x < -40 ? -x : -log(sigmoid(x));
}

double qd_reference_bce(double *dlogits, const double *logits, int rows, double target,
                        double scale)
{
    double loss = 0;
    for (int i = 0; i < rows; i++) {
        loss += scale * (target * surprise(logits[i]) + (1 - target) * surprise(-logits[i]));
        dlogits[i] = scale * (sigmoid(logits[i]) - target);
    }
    return loss;
}
