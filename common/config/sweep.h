/* The values in the sweep: section. */
#pragma once

#include "common/config/tree.h"

#include <stdint.h>

typedef enum { QD_DRAW_UNIFORM, QD_DRAW_LOG_UNIFORM, QD_DRAW_CHOICE } qd_draw_kind;

/* One entry of sweep.random. */
typedef struct {
    qd_draw_kind kind;
    double low, high;
    bool whole;             /* the key takes whole numbers */
    const qd_tree *choices; /* a list */
} qd_distribution;

/* An error names neither place nor key. */
bool qd_distribution_read(qd_distribution *distribution, const qd_branch *entry, qd_error *err);

/* The seeds that a sweep.seeds value stands for; `seeds` has room for QD_MAX_TRIALS. */
bool qd_seeds_read(const qd_tree *value, int64_t first, int64_t *seeds, int *count, qd_error *err);
