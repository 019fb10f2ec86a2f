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

void qd_reference_matmul(double *c, const double *a, const double *b, qd_matmul_shape p)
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

size_t qd_bias_act_size(qd_bias_act u)
{
    return (size_t)u.rows * u.channels * u.area;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double normal_share_below(double x)
{
    return erfc(-x / sqrt(2)) / 2;
}

void qd_reference_activate(double *y, const double *bias, qd_bias_act u)
{
    for (size_t i = 0; i < qd_bias_act_size(u); i++) {
        double x = y[i] + (bias ? bias[i / u.area % u.channels] : 0);
        if (u.activation == QD_TANH)
            x = tanh(x);
        else if (u.activation == QD_SIGMOID)
            x = sigmoid(x);
        else if (u.activation == QD_RELU && x < 0)
            x = 0;
        else if (u.activation == QD_LEAKY_RELU && x < 0)
            x *= u.slope;
        else if (u.activation == QD_ELU && x < 0)
            x = expm1(x);
        else if (u.activation == QD_SOFTPLUS && x < 40) /* beyond, it is x in double */
            x = log1p(exp(x));
        else if (u.activation == QD_GELU)
            x *= normal_share_below(x);
        else if (u.activation == QD_SILU)
            x *= sigmoid(x);
        y[i] = x;
    }
}

void qd_reference_activate_backward(double *dy, double *dbias, const double *y, qd_bias_act u)
{
    memset(dbias, 0, u.channels * sizeof *dbias);
    for (size_t i = 0; i < qd_bias_act_size(u); i++) {
        if (u.activation == QD_TANH)
            dy[i] *= (1 - y[i]) * (1 + y[i]);
        else if (u.activation == QD_SIGMOID)
            dy[i] *= y[i] - y[i] * y[i];
        else if (u.activation == QD_ELU)
            dy[i] *= fmin(y[i] + 1, 1);
        else if (u.activation == QD_SOFTPLUS)
            dy[i] *= 1 - exp(-y[i]);
        else if (u.activation == QD_GELU)
            dy[i] *= normal_share_below(y[i]) + y[i] * exp(-y[i] * y[i] / 2) / sqrt(2 * M_PI);
        else if (u.activation == QD_SILU)
            dy[i] *= sigmoid(y[i]) * (1 + y[i] * sigmoid(-y[i]));
        else if (u.activation != QD_IDENTITY && y[i] <= 0)
            dy[i] *= u.activation == QD_RELU ? 0 : u.slope;
        dbias[i / u.area % u.channels] += dy[i];
    }
}

size_t qd_conv_input_size(qd_conv_shape w)
{
    return (size_t)w.rows * w.channels * w.height * w.width;
}

size_t qd_conv_output_size(qd_conv_shape w)
{
    return (size_t)w.rows * w.out_channels * w.out_height * w.out_width;
}

size_t qd_conv_filters_size(qd_conv_shape w)
{
    return (size_t)w.out_channels * w.channels * w.kernel * w.kernel;
}

/* The index of the input that output `out` sees in `channel` at (ky, kx), or -1 in the padding. */
static int input_under(qd_conv_shape w, int out, int channel, int ky, int kx)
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
static void contract(double *sum, size_t count, const double *a, const double *b, qd_conv_shape w,
                     const convolution_part order[3])
{
    int depth = w.channels * w.kernel * w.kernel;
    memset(sum, 0, count * sizeof *sum);
    for (int out = 0; out < (int)qd_conv_output_size(w); out++) {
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

void qd_reference_conv(double *y, const double *x, const double *filters, qd_conv_shape w)
{
    contract(y, qd_conv_output_size(w), x, filters, w, (convolution_part[]){OUTPUT, INPUT, FILTER});
}

void qd_reference_conv_dx(double *dx, const double *dy, const double *filters, qd_conv_shape w)
{
    contract(dx, qd_conv_input_size(w), dy, filters, w,
             (convolution_part[]){INPUT, OUTPUT, FILTER});
}

void qd_reference_conv_dw(double *dfilters, const double *dy, const double *x, qd_conv_shape w)
{
    contract(dfilters, qd_conv_filters_size(w), dy, x, w,
             (convolution_part[]){FILTER, OUTPUT, INPUT});
}

static int pool_winner(const double *x, qd_conv_shape w, int out)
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

void qd_reference_max_pool(double *y, const double *x, qd_conv_shape w)
{
    for (int out = 0; out < (int)qd_conv_output_size(w); out++)
        y[out] = x[pool_winner(x, w, out)];
}

void qd_reference_max_pool_backward(double *dx, const double *dy, const double *x, qd_conv_shape w)
{
    memset(dx, 0, qd_conv_input_size(w) * sizeof *dx);
    for (int out = 0; out < (int)qd_conv_output_size(w); out++)
        dx[pool_winner(x, w, out)] += dy[out];
}

size_t qd_upsample_input_size(qd_upsample_shape z)
{
    return (size_t)z.planes * z.height * z.width;
}

size_t qd_upsample_output_size(qd_upsample_shape z)
{
    return qd_upsample_input_size(z) * z.scale_y * z.scale_x;
}

static size_t nearest_input(qd_upsample_shape z, size_t out)
{
    size_t out_width = (size_t)z.width * z.scale_x, out_height = (size_t)z.height * z.scale_y;
    size_t plane = out / (out_height * out_width), row = out / out_width % out_height;
    return (plane * z.height + row / z.scale_y) * z.width + out % out_width / z.scale_x;
}

void qd_reference_upsample(double *y, const double *x, qd_upsample_shape z)
{
    for (size_t out = 0; out < qd_upsample_output_size(z); out++)
        y[out] = x[nearest_input(z, out)];
}

void qd_reference_upsample_backward(double *dx, const double *dy, qd_upsample_shape z)
{
    memset(dx, 0, qd_upsample_input_size(z) * sizeof *dx);
    for (size_t out = 0; out < qd_upsample_output_size(z); out++)
        dx[nearest_input(z, out)] += dy[out];
}

void qd_reference_dropout(double *y, const double *x, const uint32_t key[2], size_t count,
                          uint32_t stream, double rate)
{
    uint32_t words[4];
    for (size_t i = 0; i < count; i++) {
        if (i % 4 == 0)
            qd_reference_philox(words, key, (uint32_t[4]){(uint32_t)(i / 4), stream});
        y[i] = ((words[i % 4] >> 9) + 0.5) / 0x1p23 < rate ? 0 : x[i] / (1 - rate);
    }
}

enum { INPUT_GATE, FORGET_GATE, CANDIDATE, OUTPUT_GATE, GATES };

void qd_reference_lstm_cell(double *h, qd_reference_lstm step, const double *recurrent,
                            const double *bias)
{
    int hidden = step.hidden;
    for (int i = 0; i < step.rows * GATES * hidden; i++) {
        double sum = step.gates[i] + recurrent[i] + bias[i % (GATES * hidden)];
        step.gates[i] = i / hidden % GATES == CANDIDATE ? tanh(sum) : sigmoid(sum);
    }
    for (int i = 0; i < step.rows * hidden; i++) {
        const double *gate = step.gates + i / hidden * GATES * hidden + i % hidden;
        step.cell[i] = gate[FORGET_GATE * hidden] * step.previous_cell[i] +
                       gate[INPUT_GATE * hidden] * gate[CANDIDATE * hidden];
        h[i] = gate[OUTPUT_GATE * hidden] * tanh(step.cell[i]);
    }
}

void qd_reference_lstm_cell_backward(double *dgates, double *dprevious_cell, const double *dh,
                                     const double *later_dcell, qd_reference_lstm step)
{
    int hidden = step.hidden;
    for (int i = 0; i < step.rows * hidden; i++) {
        int first = i / hidden * GATES * hidden + i % hidden;
        const double *gate = step.gates + first;
        double dcell =
            later_dcell[i] + dh[i] * gate[OUTPUT_GATE * hidden] / pow(cosh(step.cell[i]), 2);
        dgates[first + INPUT_GATE * hidden] = dcell * gate[CANDIDATE * hidden];
        dgates[first + FORGET_GATE * hidden] = dcell * step.previous_cell[i];
        dgates[first + CANDIDATE * hidden] = dcell * gate[INPUT_GATE * hidden];
        dgates[first + OUTPUT_GATE * hidden] = dh[i] * tanh(step.cell[i]);
        dprevious_cell[i] = dcell * gate[FORGET_GATE * hidden];
    }
    for (int i = 0; i < step.rows * GATES * hidden; i++)
        dgates[i] *= (i / hidden % GATES == CANDIDATE ? 1 : step.gates[i]) - pow(step.gates[i], 2);
}

/* -ln sigmoid(x). Below -40 that is -x to within double's precision. */
static double surprise(double x)
{
    return x < -40 ? -x : -log(sigmoid(x));
}

double qd_reference_loss(double *slope, double logit, qd_loss_form form, double target)
{
    double error = sigmoid(logit) - target, sign = target == 1 ? 1 : -1;
    if (form == QD_CROSS_ENTROPY) {
        *slope = error;
        return surprise(sign * logit);
    }
    if (form == QD_SQUARED_ERROR) {
        *slope = 2 * error * sigmoid(logit) * sigmoid(-logit);
        return error * error;
    }
    double loss = form == QD_HINGE ? fmax(0, 1 - sign * logit) : -sign * logit;
    *slope = form == QD_HINGE && loss == 0 ? 0 : -sign;
    return loss;
}
