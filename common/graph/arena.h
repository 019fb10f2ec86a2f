/* Buffers that are made together and freed together. */
#pragma once

#include "common/base/bytes.h"
#include "kernels/backend.h"

/* Set `backend` and zero the rest. Requests do not fail one by one: check once, at the end. */
typedef struct {
    qd_backend *backend;
    qd_bytes buffers, host_arrays;
    qd_error failure;
} qd_arena;

/* A group of zeroed, aligned arrays of `words` each. */
qd_span qd_arena_take(qd_arena *arena, int members, size_t words);
/* A zeroed array on the host. */
void *qd_arena_host(qd_arena *arena, size_t count, size_t size);
bool qd_arena_check(const qd_arena *arena, qd_error *err);
void qd_arena_release(qd_arena *arena);

/* Rounds up to 64 bytes. */
static inline size_t qd_aligned_words(size_t words)
{
    return (words + 15) / 16 * 16;
}
