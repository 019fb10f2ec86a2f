/* How much device memory a client needs, worked out without allocating any. */
#pragma once

#include "client/train/context.h"

/* In bytes. A workshop for groups of n cells takes workshop + n * group_cell. */
typedef struct {
    size_t fixed; /* the versions of its own cells and their neighbours */
    size_t workshop, group_cell;
} qd_footprint;

/* For `cells` own cells and batches of `rows`. */
qd_footprint qd_footprint_of(const qd_context *context, int cells, int rows);
