/* The loops that gain from vector instructions, each for one member of a group. */
#pragma once

#include "kernels/backend.h"

enum { QD_BLOCK_CHANNELS = 16 };

/* Up to QD_BLOCK_CHANNELS neighbouring channels of an array whose rows are `pitch` floats apart. */
typedef struct {
    int rows, channels, area;
    size_t pitch;
} qd_channel_block;

/* For each channel, the sums of a - a_origin and of (a - a_origin) (b - b_origin). */
typedef struct {
    double a_origin[QD_BLOCK_CHANNELS], b_origin[QD_BLOCK_CHANNELS];
    double sum[QD_BLOCK_CHANNELS], product[QD_BLOCK_CHANNELS];
} qd_channel_moments;

/* For each channel, y = (x - origin) gain + shift + extra extra_gain. */
typedef struct {
    float origin[QD_BLOCK_CHANNELS], gain[QD_BLOCK_CHANNELS], shift[QD_BLOCK_CHANNELS];
    float extra_gain[QD_BLOCK_CHANNELS];
} qd_channel_map;

typedef struct {
    float *weights, *first_moment, *second_moment;
    float *average; /* may be NULL */
    const float *gradient;
    float gradient_scale;
    qd_adam rule;
    qd_adam_step step;
} qd_adam_update;

typedef struct {
    void (*scale_bytes)(float *y, const uint8_t *bytes, size_t count);
    /* These two start at value 4 * first_block of their streams. */
    void (*normal)(float *y, size_t count, qd_key, uint32_t first_block);
    void (*dropout)(float *y, const float *x, size_t count, qd_key, uint32_t first_block,
                    uint32_t stream, float rate);

    /* Rows are `pitch` floats apart. bias and dbias may be NULL. */
    void (*activate)(float *y, const float *bias, qd_bias_act, size_t pitch);
    void (*activate_backward)(float *dy, float *dbias, const float *y, qd_bias_act, size_t pitch);
    void (*curvature)(float *y, const float *at, size_t count, qd_activation);
    /* y may be a. */
    void (*arithmetic)(float *y, const float *a, const float *b, size_t count, qd_arithmetic);
    /* Of `count` values that lie `pitch` apart. */
    void (*softmax)(float *y, const float *x, size_t count, size_t pitch);
    /* y = e^-y, where y is not negative. A NaN stays a NaN. */
    void (*decays)(float *y, size_t count);

    /* These two do one row. Going backward, dgates starts with the gradient of h in its first
     * quarter, and dcell turns from the later steps' gradient of cell into previous_cell's. */
    void (*lstm_cell)(float *h, float *cell, float *gates, const float *previous_cell,
                      const float *recurrent, const float *bias, int hidden);
    void (*lstm_cell_backward)(float *dgates, float *dcell, const float *gates,
                               const float *previous_cell, const float *cell, int hidden);

    /* Adds to the sums. */
    void (*channel_moments)(qd_channel_moments *, const float *a, const float *b, qd_channel_block);
    /* extra may be NULL. */
    void (*channel_map)(float *y, const float *x, const float *extra, const qd_channel_map *,
                        qd_channel_block);

    double (*dot)(const float *a, const float *b, size_t count);
    void (*scale)(float *y, const float *x, float factor, size_t count); /* y may be x */
    void (*add_scaled)(float *y, const float *x, float factor, size_t count);
    /* y[2 count] has each of x twice, and y[count] the sums of x's pairs. */
    void (*double_line)(float *y, const float *x, size_t count);
    void (*add_pairs)(float *y, const float *x, size_t count);
    /* y[i] is the larger of x[i] and x[i + shift], or a NaN among them. y may be x. */
    void (*larger)(float *y, const float *x, size_t shift, size_t count);

    void (*adam)(const qd_adam_update *, size_t first, size_t count);
    bool (*all_finite)(const float *x, size_t count);
} qd_elementwise;

extern const qd_elementwise qd_elementwise_portable, qd_elementwise_avx2, qd_elementwise_avx512;
