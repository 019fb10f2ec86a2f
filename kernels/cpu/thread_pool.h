/* Spare threads that share out the tiles of large operations. */
#pragma once

#include "kernels/error.h"

typedef struct qd_thread_pool qd_thread_pool;

/* Computes one tile. It may not depend on the others. A run that it starts stays on its thread. */
typedef void qd_tile_function(const void *job, int tile);

/* Starts `spares` threads, which serve up to `callers` runs at once. */
qd_thread_pool *qd_thread_pool_new(int spares, int callers, qd_error *err);
void qd_thread_pool_free(qd_thread_pool *pool); /* accepts NULL */

/* How many threads a run can count on while all callers are busy; 1 if pool is NULL, or
 * within a tile. */
int qd_thread_pool_share(const qd_thread_pool *pool);

/* Calls function(job, tile) for each tile below `tiles`, with subnormal numbers treated as zero,
 * and returns when all are done. The caller takes every tile that no spare thread has started, so
 * all of them if pool is NULL. From any thread. */
void qd_thread_pool_run(qd_thread_pool *pool, int tiles, qd_tile_function *function,
                        const void *job);

static inline int qd_tile_count(size_t total, size_t tile_size)
{
    return (int)((total + tile_size - 1) / tile_size);
}

/* The size that cuts `total` into as few tiles as `limit` does, but evenly. */
static inline int qd_even_size(size_t total, size_t limit)
{
    return qd_tile_count(total, qd_tile_count(total, limit));
}
