/* Plain loops, shaped so that the compiler vectorises them: no calls, and selects for branches.
 * libm's tanhf, logf and sinf would stop that, hence the series below. */
#include "kernels/cpu/elements.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum { LANES = 16 };

INLINE int32_t bits_of(float x)
{
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE float float_of(int32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* e^x - 1 for x in [-80, 80], accurate near 0 too: x = n ln 2 + r, with Taylor's series in r. */
INLINE float exp_minus_one(float x)
{
    const float rounder = 12582912.0F; /* 1.5 * 2^23: adding it leaves n in the low bits */
    float shifted = x * 1.44269504F + rounder;
    float n = shifted - rounder;
    float r = x - n * 0.693359375F + n * 2.12194440e-4F;
    float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    float series = r + r * r * (0.5F + r * (1.0F / 6 + r * tail));
    float power = float_of((int32_t)(((uint32_t)bits_of(shifted) + 127U) << 23));
    return power * series + (power - 1.0F);
}

/* A NaN passes through. */
INLINE float clamp(float x, float limit)
{
    x = x > limit ? limit : x;
    return x < -limit ? -limit : x;
}

/* For positive, normal x: x = 2^e m with m near 1, and ln m = 2 atanh((m - 1) / (m + 1)). */
INLINE float logarithm(float x)
{
    int32_t exponent = (bits_of(x) - 0x3F3504F3) >> 23;
    float m = float_of(bits_of(x) - exponent * (1 << 23));
    float s = (m - 1.0F) / (m + 1.0F), z = s * s;
    float series = 1.0F + z * (1.0F / 3 + z * (1.0F / 5 + z * (1.0F / 7 + z * (1.0F / 9))));
    return (float)exponent * 0.693147181F + 2.0F * s * series;
}

/* sin(2 pi turns) for turns in [-1/4, 1/4]. */
INLINE float sine(float turns)
{
    float a = 6.28318531F * turns, z = a * a;
    float tail = -1.0F / 5040 + z * (1.0F / 362880 - z * (1.0F / 39916800));
    return a + a * z * (-1.0F / 6 + z * (1.0F / 120 + z * tail));
}

static void normal(float *y, qd_key key, size_t count)
{
    enum { BLOCKS = 64, VALUES = 4 * BLOCKS };
    uint32_t words[4][BLOCKS];
    float values[VALUES];
    for (size_t done = 0; done < count; done += VALUES) {
        for (uint32_t b = 0; b < BLOCKS; b++) {
            qd_block block = qd_philox(key, (uint32_t)(done / 4) + b, 0, 0, 0);
            for (int w = 0; w < 4; w++)
                words[w][b] = block.word[w];
        }
        for (int b = 0; b < BLOCKS; b++) {
            for (int pair = 0; pair < 4; pair += 2) {
                float radius = sqrtf(-2.0F * logarithm(qd_unit(words[pair][b])));
                float turns = qd_unit(words[pair + 1][b]) - 0.5F;
                float from_top = fabsf(turns) - 0.25F;
                values[4 * b + pair] = radius * sine(from_top);
                values[4 * b + pair + 1] =
                    -radius * sine(copysignf(0.25F - fabsf(from_top), turns));
            }
        }
        memcpy(y + done, values, QD_MIN(count - done, (size_t)VALUES) * sizeof *y);
    }
}

static void scale_bytes(float *restrict y, const uint8_t *restrict bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = ((float)bytes[i] - 127.5F) * (1.0F / 127.5F);
}

INLINE float apply(qd_activation activation, float slope, float x)
{
    switch (activation) {
    case QD_RELU:
        return x < 0 ? 0 : x;
    case QD_LEAKY_RELU:
        return x < 0 ? x * slope : x;
    case QD_TANH: {
        float grown = exp_minus_one(2.0F * clamp(x, 10.0F));
        return grown / (grown + 2.0F);
    }
    case QD_SIGMOID:
        return 1.0F / (2.0F + exp_minus_one(-clamp(x, 80.0F)));
    default:
        return x;
    }
}

INLINE float derivative(qd_activation activation, float slope, float y)
{
    switch (activation) {
    case QD_RELU:
        return y > 0 ? 1.0F : 0.0F;
    case QD_LEAKY_RELU:
        return y > 0 ? 1.0F : slope;
    case QD_TANH:
        return 1.0F - y * y;
    case QD_SIGMOID:
        return y * (1.0F - y);
    default:
        return 1.0F;
    }
}

/* Calls function(activation, ...) with a constant, so that each gets its own vector loop. */
#define FOR_ACTIVATION(activation, function, ...)                                                  \
    ((activation) == QD_RELU         ? function(QD_RELU, __VA_ARGS__)                              \
     : (activation) == QD_LEAKY_RELU ? function(QD_LEAKY_RELU, __VA_ARGS__)                        \
     : (activation) == QD_TANH       ? function(QD_TANH, __VA_ARGS__)                              \
     : (activation) == QD_SIGMOID    ? function(QD_SIGMOID, __VA_ARGS__)                           \
                                     : function(QD_IDENTITY, __VA_ARGS__))

INLINE void forward(qd_activation activation, float *restrict y, const float *restrict bias,
                    qd_units units)
{
    if (!bias) {
        for (size_t i = 0; i < (size_t)units.rows * units.channels * units.area; i++)
            y[i] = apply(activation, units.slope, y[i]);
    } else if (units.area == 1) {
        for (int row = 0; row < units.rows; row++, y += units.channels)
            for (int c = 0; c < units.channels; c++)
                y[c] = apply(activation, units.slope, y[c] + bias[c]);
    } else {
        for (int row = 0; row < units.rows; row++)
            for (int c = 0; c < units.channels; c++, y += units.area)
                for (int i = 0; i < units.area; i++)
                    y[i] = apply(activation, units.slope, y[i] + bias[c]);
    }
}

static void activate(float *y, const float *bias, qd_units units)
{
    FOR_ACTIVATION(units.activation, forward, y, bias, units);
}

INLINE float sum(const float *x, int count)
{
    float lanes[LANES] = {0}, total = 0;
    int i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += x[i + lane];
    for (; i < count; i++)
        total += x[i];
    for (int lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    return total;
}

INLINE void backward(qd_activation activation, float *restrict dy, float *restrict dbias,
                     const float *restrict y, qd_units units)
{
    int row_size = units.channels * units.area;
    if (dbias)
        memset(dbias, 0, (size_t)units.channels * sizeof *dbias);
    for (int row = 0; row < units.rows; row++, dy += row_size, y += row_size) {
        if (activation != QD_IDENTITY)
            for (int i = 0; i < row_size; i++)
                dy[i] *= derivative(activation, units.slope, y[i]);
        if (dbias && units.area == 1)
            for (int c = 0; c < units.channels; c++)
                dbias[c] += dy[c];
        else if (dbias)
            for (int c = 0; c < units.channels; c++)
                dbias[c] += sum(dy + c * units.area, units.area);
    }
}

static void activate_backward(float *dy, float *dbias, const float *y, qd_units units)
{
    FOR_ACTIVATION(units.activation, backward, dy, dbias, y, units);
}

INLINE void adam_loop(bool averaged, float *restrict w, float *restrict m, float *restrict v,
                      float *restrict average, const float *restrict g, size_t count, qd_adam rule,
                      qd_adam_step step)
{
    for (size_t i = 0; i < count; i++) {
        m[i] = rule.beta1 * m[i] + (1.0F - rule.beta1) * g[i];
        v[i] = rule.beta2 * v[i] + (1.0F - rule.beta2) * g[i] * g[i];
        w[i] -= step.step_size * m[i] / (sqrtf(v[i]) * step.root_scale + rule.epsilon);
        if (averaged)
            average[i] += step.average_rate * (w[i] - average[i]);
    }
}

static void adam(float *w, float *m, float *v, float *average, const float *g, size_t count,
                 qd_adam rule, qd_adam_step step)
{
    if (average)
        adam_loop(true, w, m, v, average, g, count, rule, step);
    else
        adam_loop(false, w, m, v, NULL, g, count, rule, step);
}

static bool all_finite(const float *x, size_t count)
{
    int32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found |= (bits_of(x[i]) & 0x7F800000) == 0x7F800000;
    return !found;
}

#define QUOTED(name) #name
#define SUFFIX(symbol) (&QUOTED(symbol)[sizeof "qd_elements_" - 1])

const qd_elements QD_ELEMENTS = {
    .name = SUFFIX(QD_ELEMENTS),
    .normal = normal,
    .scale_bytes = scale_bytes,
    .activate = activate,
    .activate_backward = activate_backward,
    .adam = adam,
    .all_finite = all_finite,
};
