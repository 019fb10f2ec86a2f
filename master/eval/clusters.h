/* Divides the data into one region for each cell, by k-means on the samples' own values, which no
 * score of pictures uses. Time and memory are linear in the samples. */
#pragma once

#include "common/formats/dataset.h"
#include "common/grid/grid.h"

typedef enum {
    QD_CLUSTER_ALL,
    QD_CLUSTER_EACH_CLASS, /* every region gets the same part of every class */
    QD_CLUSTER_BY_CLASS,   /* a class stays together as far as the sizes allow */
} qd_clustering;

/* Fills cell_of[samples]. The regions' sizes differ by one at most, and similar ones lie next to
 * each other on the grid. The result depends on nothing but the arguments. */
bool qd_cluster(const qd_dataset *data, qd_grid grid, qd_clustering clustering, qd_key key,
                int32_t *cell_of, qd_error *err);
