/* The offspring of a group of cells, while they train. */
#pragma once

#include "client/train/context.h"
#include "common/graph/arena.h"

typedef struct {
    qd_hyperparameters hyperparameters;
    double loss; /* the mean over the pass */
} qd_offspring;

typedef struct {
    /* Cell c's children are members [c * population, (c + 1) * population). The caller fills in
     * their states and hyperparameters before a pass, and takes them out after it. */
    qd_span states[QD_ROLE_COUNT];
    qd_offspring *children[QD_ROLE_COUNT];
    /* Without selection, children also meet their neighbours' networks. Cell c's guests are members
     * [first_guest + c * guests, first_guest + (c + 1) * guests), and have only weights. */
    int guests, first_guest;

    const int *cells;
    int cell_count, iteration;
} qd_offspring_group;
