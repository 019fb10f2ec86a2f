/* Scores that need the features of single samples, and not just their moments. Each set has two
 * points at least. */
#pragma once

#include "master/eval/pairwise_distances.h"

enum { QD_NEIGHBOURS = 5, QD_KID_BLOCK = 1000 };

typedef struct {
    double mean, error; /* the standard error is NaN with one block */
} qd_kid;

/* The unbiased squared MMD under the kernel (x.y / size + 1)^3, averaged over disjoint blocks of at
 * most QD_KID_BLOCK points. The sets are equally large, and in a random order. */
bool qd_kid_of(qd_backend *backend, qd_points real, qd_points generated, qd_kid *kid,
               qd_error *err);

/* A ball about each point that just holds its QD_NEIGHBOURS nearest others, or all there are. */
typedef struct {
    qd_points points; /* less the centre */
    float *centre, *squared_radii;
} qd_manifold;

/* Copies the points. `real` is NULL for the real manifold itself. Release it whether or not this
 * succeeds. */
bool qd_manifold_init(qd_manifold *manifold, qd_backend *backend, qd_points points,
                      const qd_manifold *real, int threads, qd_error *err);
void qd_manifold_release(qd_manifold *manifold);

/* Kynkäänniemi et al. (2019), and Naeem et al. (2020). A ball includes its surface, so that data
 * with repeated samples can be matched. */
typedef struct {
    double precision, recall, density, coverage;
} qd_prdc;

bool qd_prdc_of(qd_backend *backend, const qd_manifold *real, qd_points generated, int threads,
                qd_prdc *overlap, qd_error *err);
