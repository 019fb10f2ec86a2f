/* All the distances between two sets of points on the host, through the CPU's matrix product. */
#pragma once

#include "kernels/backend.h"

typedef struct {
    const float *values; /* [count, size] */
    int count, size;
} qd_points;

static inline qd_points qd_points_part(qd_points points, int first, int most)
{
    return (qd_points){points.values + (size_t)first * points.size,
                       QD_MIN(most, points.count - first), points.size};
}

/* products[a.count, b.count] gets the dot product of each pair. */
bool qd_points_multiply(qd_backend *backend, qd_points a, qd_points b, float *products,
                        qd_error *err);

/* Gets the squared distances from point `row` of a to `count` points of b, from `first` on. One
 * row's calls come in order, on one thread. */
typedef void qd_distance_visitor(void *context, int row, int first, const float *squares,
                                 int count);

/* Equal points are exactly 0 apart. Heeds qd_interrupted. */
bool qd_distances_visit(qd_backend *backend, qd_points a, qd_points b, int threads,
                        qd_distance_visitor *visit, void *context, qd_error *err);

/* The first of a visitor's squares, from `from` on, that is at most `bar`; or `count`. */
int qd_next_within(const float *squares, int from, int count, float bar);
