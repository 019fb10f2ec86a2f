/* Functions that a loop can call and still be vectorised, which libm's would prevent. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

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

/* For x in [-80, 80], e^x = *power (1 + the result): x = n ln 2 + r, with Taylor's series in r. */
INLINE float split_exponential(float x, float *power)
{
    const float rounder = 12582912.0F; /* 1.5 * 2^23: adding it leaves n in the low bits */
    float shifted = x * 1.44269504F + rounder;
    float n = shifted - rounder;
    float r = x - n * 0.693359375F + n * 2.12194440e-4F;
    float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    *power = float_of((int32_t)(((uint32_t)bits_of(shifted) + 127U) << 23));
    return r + r * r * (0.5F + r * (1.0F / 6 + r * tail));
}

/* e^x - 1 for x in [-80, 80], accurate near 0 too. */
INLINE float exp_minus_one(float x)
{
    float power, series = split_exponential(x, &power);
    return power * series + (power - 1.0F);
}

/* e^-x for x that is not negative; 0 beyond 80. */
INLINE float decay(float x)
{
    float power, series = split_exponential(-x, &power);
    return x > 80.0F ? 0 : power * series + power;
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

INLINE float hyperbolic_tangent(float x)
{
    float grown = exp_minus_one(2.0F * clamp(x, 10.0F));
    return grown / (grown + 2.0F);
}

INLINE float sigmoid(float x)
{
    float tail = decay(fabsf(x));
    return (x < 0 ? tail : 1.0F) / (1.0F + tail);
}

/* max(x, 0) + ln(1 + t) with t = e^-|x|, where ln(1 + t) = 2 atanh(t / (2 + t)). */
INLINE float softplus(float x)
{
    float t = decay(fabsf(x)), s = t / (2.0F + t), z = s * s;
    float tail = 1.0F / 7 + z * (1.0F / 9 + z * (1.0F / 11 + z * (1.0F / 13)));
    return (x < 0 ? 0 : x) + 2.0F * s * (1.0F + z * (1.0F / 3 + z * (1.0F / 5 + z * tail)));
}

INLINE float normal_density(float x)
{
    return 0.398942280F * decay(0.5F * x * x);
}

/* Hastings's approximation, which is within 1e-7. */
INLINE float normal_distribution(float x)
{
    float t = 1.0F / (1.0F + 0.2316419F * fabsf(x));
    float high = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
    float tail = normal_density(x) * t * (0.319381530F + t * (-0.356563782F + t * high));
    return x < 0 ? tail : 1.0F - tail;
}
