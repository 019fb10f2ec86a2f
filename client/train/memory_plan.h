/* How much device memory a client needs, worked out without allocating any. */
#pragma once

#include "client/train/context.h"

/* In bytes. A workspace for groups of n cells takes workspace + n * group_cell. */
typedef struct {
    size_t fixed; /* the snapshots of its own cells and their neighbours */
    size_t workspace, group_cell;
} qd_memory_plan;

/* For `cells` own cells and batches of `rows`. */
qd_memory_plan qd_memory_plan_of(const qd_context *context, int cells, int rows);
