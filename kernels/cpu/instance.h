/* What the files of the CPU backend share: its state, and the way from a span to memory. */
#pragma once

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/matrices.h"
#include "kernels/cpu/stencil_loops.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/cpu/winograd_transforms.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

struct qd_mem {
    float *words;
    size_t count;
    void *allocation; /* NULL for shared memory */
};

typedef struct {
    qd_backend base;
    const qd_elementwise *elementwise;
    const qd_matrices *matrices;
    const qd_stencil_loops *stencil;
    const qd_winograd_transforms *winograd;
    qd_thread_pool *pool; /* NULL without spare threads */
    atomic_bool out_of_memory;
} qd_cpu;

/* Element loops are shared out in tiles of about this many values. */
enum { QD_TILE_VALUES = 16384 };

/* Gives one tile or an even number, of whole cache lines, so that two threads share them alike. */
static inline size_t even_tile_size(size_t count)
{
    size_t tiles = count <= QD_TILE_VALUES ? 1 : 2 * qd_tile_count(count, 2 * QD_TILE_VALUES);
    return 16 * (size_t)QD_MAX(qd_tile_count(count, 16 * tiles), 1);
}

static inline qd_cpu *cpu_of(qd_backend *backend)
{
    return (qd_cpu *)backend;
}

/* A member's `count` words. */
static inline void *required(qd_span span, int member, size_t count)
{
    size_t first = qd_span_from(span, member).offset;
    assert(span.mem && span.mem->words && first + count <= span.mem->count);
    return span.mem->words + first;
}

/* The same, or NULL for a span that is left out. */
static inline void *optional(qd_span span, int member, size_t count)
{
    return span.mem ? required(span, member, count) : NULL;
}

static inline float *window_input(qd_span span, int member, qd_conv_shape w)
{
    return required(span, member, (size_t)w.rows * w.channels * w.height * w.width);
}

static inline float *window_output(qd_span span, int member, qd_conv_shape w)
{
    return required(span, member, (size_t)w.rows * w.out_channels * w.out_height * w.out_width);
}

/* Unset memory on a cache line's boundary, for `free`. NULL fails the backend. */
static inline void *take_scratch(qd_cpu *cpu, size_t count, size_t size)
{
    void *scratch = aligned_alloc(64, (count * size | 63) + 1);
    if (!scratch)
        cpu->out_of_memory = true;
    return scratch;
}

static inline size_t *fill_steps(size_t *table, int count, size_t step)
{
    for (int i = 0; i < count; i++)
        table[i] = i * step;
    return table;
}
