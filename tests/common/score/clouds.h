/* Made-up moments, for the tests of mixtures. */
#pragma once

#include "common/base/rng_keys.h"
#include "common/score/mixture_weights.h"
#include "tests/support/check.h"

enum { MOST_FEATURES = 80 };

/* A row is its own logits. */
static inline void add_row(qd_moments *moments, const float *row, int size)
{
    static const float zeros[MOST_FEATURES * MOST_FEATURES];
    double centre[MOST_FEATURES] = {0}, scales[MOST_FEATURES] = {0};
    for (int i = 0; i < size; i++)
        centre[i] = row[i];
    qd_moments_add_centred(moments, 1, centre, scales, zeros, zeros);
    qd_moments_add_classes(moments, row, 1);
}

/* Correlated Gaussian features about a centre that the seed picks. */
static inline qd_moments *cloud(int features, int count, uint32_t seed)
{
    qd_moments *moments = qd_moments_new(features, features, &err);
    assert_ok(moments);
    for (uint32_t row = 0; row < (uint32_t)count; row++) {
        float values[MOST_FEATURES] = {0};
        for (int i = 0; i < features; i++)
            values[i] = (float)(2 * qd_draw_normal((qd_key){seed, 0}, 2 * i) +
                                qd_draw_normal((qd_key){seed, row + 1}, 2 * i) +
                                (i ? 0.5 * values[i - 1] : 0));
        add_row(moments, values, features);
    }
    return moments;
}
