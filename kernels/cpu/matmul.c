/* oneDNN gives other bytes for another cut of a product, or with threads of its own. So it runs on
 * one thread at a time, on tiles that depend on the shape alone. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"

#include <dnnl.h>
#include <omp.h>

enum {
    SMALLEST_SIDE = 64, /* of a tile; each tile packs its operands anew */
    LARGEST_ROWS = 512,
    LARGEST_COLUMNS = 256,
    TILE_PRODUCTS = 1 << 19, /* with fewer, a tile is over before another thread could start it */
    UNIT = 16,
};

typedef struct {
    qd_cpu *cpu;
    qd_matmul_shape shape;
    int tile_rows, tile_columns;
    float *c;
    const float *a, *b;
} product_job;

static void product_tile(const void *job, int tile)
{
    const product_job *j = job;
    qd_matmul_shape s = j->shape;
    int across = qd_tile_count(s.n, j->tile_columns);
    int row = tile / across * j->tile_rows, column = tile % across * j->tile_columns;
    const float *a = j->a + (size_t)row * (s.transpose_a ? 1 : s.k);
    const float *b = j->b + (size_t)column * (s.transpose_b ? s.k : 1);
    omp_set_num_threads(1);
    if (dnnl_sgemm(s.transpose_a ? 'T' : 'N', s.transpose_b ? 'T' : 'N',
                   QD_MIN(j->tile_rows, s.m - row), QD_MIN(j->tile_columns, s.n - column), s.k, 1,
                   a, s.transpose_a ? s.m : s.k, b, s.transpose_b ? s.k : s.n, 0,
                   j->c + (size_t)row * s.n + column, s.n) != dnnl_success)
        j->cpu->out_of_memory = true;
}

/* Cuts a side into an even number of tiles, which two threads can share equally. */
static int halving_size(int side, int largest)
{
    return UNIT * qd_tile_count(qd_tile_count(side, UNIT),
                                2 * (size_t)qd_tile_count(side, 2 * (size_t)largest));
}

void qd_cpu_matmul(qd_backend *backend, int members, qd_span c, qd_span a, qd_span b,
                   qd_matmul_shape shape)
{
    size_t m = shape.m, n = shape.n, k = shape.k;
    product_job job = {cpu_of(backend), shape, shape.m, shape.n};
    if (m * n * k >= 2 * TILE_PRODUCTS) {
        bool wide = n >= 2 * SMALLEST_SIDE;
        if (wide)
            job.tile_columns = halving_size(shape.n, LARGEST_COLUMNS);
        if (wide ? m > LARGEST_ROWS : m >= 2 * SMALLEST_SIDE)
            job.tile_rows = halving_size(shape.m, LARGEST_ROWS);
    }
    int tiles = qd_tile_count(m, job.tile_rows) * qd_tile_count(n, job.tile_columns);
    for (int i = 0; i < members; i++) {
        job.c = required(c, i, m * n);
        job.a = required(a, i, m * k);
        job.b = required(b, i, k * n);
        qd_thread_pool_run(job.cpu->pool, tiles, product_tile, &job);
    }
}
