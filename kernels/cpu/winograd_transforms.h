/* The loops of Winograd's convolutions, each on the calling thread. They work on whole vectors,
 * whose lanes are different samples or different filters. Distances count floats. */
#pragma once

#include <stddef.h>

enum { QD_WINOGRAD_TILE = 4 }; /* the side of a tile of the output */

typedef enum { QD_WINOGRAD_X, QD_WINOGRAD_Y, QD_WINOGRAD_FILTERS } qd_winograd_operand;

/* A plane of vectors that is cut into tiles, and their transforms. With a stride of 2, a tile of x
 * or a filter has four phases, its even and odd lines and columns, which are transformed apart. */
typedef struct {
    float *plane, *points;
    int down, across;              /* how many tiles */
    size_t line, step;             /* in the plane: to the next line, and the next tile across */
    size_t point, phase, per_tile; /* among the points: to the next of each */
} qd_winograd_tiles;

typedef void qd_winograd_transform(const qd_winograd_tiles *);

/* Up to `lanes` runs of values, a pitch apart. Value i of each goes into the vector at places[i].
 */
typedef struct {
    float *runs, *vectors;
    const size_t *places;
    size_t pitch;
    int rows, count;
    size_t ahead; /* to the runs of the next call, which this one prefetches */
} qd_winograd_runs;

typedef struct {
    int lanes;
    void (*gather)(const qd_winograd_runs *); /* lanes without a run get zeros */
    void (*scatter)(const qd_winograd_runs *);
    /* By stride - 1 and operand. `forward` makes the points from the plane, and `adjoint` the plane
     * from the points. The tiles of x overlap, so its adjoint adds to the plane. */
    struct {
        qd_winograd_transform *forward, *adjoint;
    } of[2][3];
} qd_winograd_transforms;

extern const qd_winograd_transforms qd_winograd_portable, qd_winograd_avx2, qd_winograd_avx512;
