/* How far apart the networks of a neighbourhood are, for a group of cells at once. */
#pragma once

#include "client/train/context.h"
#include "common/graph/arena.h"

typedef struct {
    const qd_context *context;
    int near;
    qd_arena arena;
    qd_span pair[2], minus_one, squares;
    qd_span *copies;
    float *host;
} qd_weight_distance;

/* For up to `cells` cells. Release the ruler whether or not this succeeds. */
bool qd_weight_distance_init(qd_weight_distance *weight_distance, const qd_context *context,
                             int cells, qd_error *err);
void qd_weight_distance_release(qd_weight_distance *weight_distance);

/* The mean L2 distance over all pairs of the neighbourhood's fittest networks; 0 without
 * neighbours. `weights` has each neighbourhood's whole populations, cell after cell. */
bool qd_weight_distance_measure(qd_weight_distance *weight_distance, qd_role role, int cells,
                                const qd_span *weights, double *distances, qd_error *err);
