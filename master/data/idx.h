/* IDX files of unsigned bytes, plain or gzipped. */
#pragma once

#include "kernels/error.h"

#include <stdint.h>

enum { QD_MAX_IDX_RANK = 4 };

typedef struct {
    int rank;
    uint32_t sizes[QD_MAX_IDX_RANK]; /* none is 0; the first counts the samples */
    uint8_t *values;                 /* for free() */
} qd_idx;

/* Memory grows with what the file holds, not with what its header claims. Errors name the file,
 * and leave nothing to free. Heeds qd_interrupted. */
bool qd_idx_read(qd_idx *idx, const char *path, qd_error *err);
