#include "common/graph/arena.h"

#include <stdlib.h>

qd_span qd_arena_take(qd_arena *arena, int members, size_t words)
{
    qd_span span = {.stride = qd_aligned_words(QD_MAX(words, 1))};
    if (arena->failure.code)
        return span;
    qd_mem **slot = qd_bytes_extend(&arena->buffers, sizeof *slot);
    if (qd_bytes_check(&arena->buffers, &arena->failure))
        span.mem = *slot =
            arena->backend->ops->alloc(arena->backend, members * span.stride, &arena->failure);
    return span;
}

void *qd_arena_host(qd_arena *arena, size_t count, size_t size)
{
    if (arena->failure.code)
        return NULL;
    void **slot = qd_bytes_extend(&arena->host_arrays, sizeof *slot);
    if (!qd_bytes_check(&arena->host_arrays, &arena->failure))
        return NULL;
    *slot = qd_alloc(count, size, &arena->failure);
    return *slot;
}

bool qd_arena_check(const qd_arena *arena, qd_error *err)
{
    if (arena->failure.code)
        *err = arena->failure;
    return !arena->failure.code;
}

void qd_arena_release(qd_arena *arena)
{
    qd_mem **buffers = (qd_mem **)arena->buffers.data;
    for (size_t i = 0; i < arena->buffers.size / sizeof *buffers; i++)
        arena->backend->ops->free(arena->backend, buffers[i]);
    void **arrays = (void **)arena->host_arrays.data;
    for (size_t i = 0; i < arena->host_arrays.size / sizeof *arrays; i++)
        free(arrays[i]);
    qd_bytes_release(&arena->buffers);
    qd_bytes_release(&arena->host_arrays);
}
