/* The loops that gain from vector instructions, each for one member of a group. */
#pragma once

#include "kernels/backend.h"

typedef struct {
    const char *name;
    void (*normal)(float *y, qd_key key, size_t count);
    void (*scale_bytes)(float *y, const uint8_t *bytes, size_t count);
    /* bias, dbias and average may be NULL. */
    void (*activate)(float *y, const float *bias, qd_units);
    void (*activate_backward)(float *dy, float *dbias, const float *y, qd_units);
    void (*adam)(float *w, float *m, float *v, float *average, const float *g, size_t count,
                 qd_adam, qd_adam_step);
    bool (*all_finite)(const float *x, size_t count);
} qd_elements;

extern const qd_elements qd_elements_portable, qd_elements_avx2, qd_elements_avx512;
