/* The loops behind stencil.c, each on the calling thread. */
#pragma once

#include <stddef.h>

enum {
    QD_STENCIL_TAPS = 9,
    QD_STENCIL_LINES = 4, /* a padded band has room for a multiple of this many, and two more */
};

/* Some lines of one sample. Its input has a border of zeros. */
typedef struct {
    float *padded;       /* starts one line above the band, and one value left of it is readable */
    size_t pitch, plane; /* between the padded lines, and channels */
    int inputs, outputs; /* channels */
    int height, width;   /* of the image */
    int first, lines;    /* of the band */
} qd_stencil_band;

typedef struct {
    int lanes;
    /* Fills the band from x[inputs, height, width]. */
    void (*pad)(const qd_stencil_band *, const float *x);
    /* Fills the band's lines of y[outputs, height, width], by filters[outputs, inputs, taps]. */
    void (*apply)(const qd_stencil_band *, float *y, const float *filters);
    /* Adds the band's share of the filters' gradient to sums[outputs, inputs, taps, lanes]. */
    void (*add_gradient)(const qd_stencil_band *, float *sums, const float *dy);
} qd_stencil_loops;

extern const qd_stencil_loops qd_stencil_portable, qd_stencil_avx2, qd_stencil_avx512;
