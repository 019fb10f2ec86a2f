/* Where every random stream of a run comes from. */
#pragma once

#include "kernels/random.h"

#include <math.h>

/* The numbers decide what a seed gives: add at the end. */
typedef enum {
    QD_FOR_WEIGHTS,
    QD_FOR_FITNESS,
    QD_FOR_SELECTION,
    QD_FOR_BATCHES,
    QD_FOR_STEPS,
    QD_FOR_MIXTURE_FIT,
    QD_FOR_ENSEMBLE_FIT,
    QD_FOR_FINAL_SCORE,
    QD_FOR_PICTURES,
    QD_FOR_EXTRACTOR,
    QD_FOR_REFERENCE,
    QD_FOR_CALIBRATION,
    QD_FOR_TABLE_SCORES,
    QD_FOR_REGIONS,
} qd_purpose;

static inline qd_key qd_key_for(int64_t seed, int cell, int iteration, qd_purpose purpose)
{
    qd_key root = {(uint32_t)seed, (uint32_t)((uint64_t)seed >> 32)};
    return qd_key_derive(root, (uint32_t)cell, (uint32_t)iteration, purpose);
}

/* Uniform in (0, 1). */
static inline double qd_draw_unit(qd_key key, uint32_t index)
{
    return (qd_philox(key, index, 0, 0, 0).word[0] + 0.5) / 4294967296.0;
}

static inline int qd_draw_below(qd_key key, uint32_t index, int count)
{
    return (int)(qd_draw_unit(key, index) * count);
}

/* Uses the draws index and index + 1. */
static inline double qd_draw_normal(qd_key key, uint32_t index)
{
    return sqrt(-2 * log(qd_draw_unit(key, index))) * cos(2 * M_PI * qd_draw_unit(key, index + 1));
}
