/* A tile of a product is a few panels of its columns, which it packs itself, for some of its rows.
 */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"

#include <stdlib.h>

enum {
    TILE_COLUMNS = 64,
    MAX_ROWS = 240,
    MAX_DEPTH = 1024,
    SHARED_PRODUCTS = 1 << 19, /* with fewer, a product is over before another thread can help */
};

typedef struct {
    qd_cpu *cpu;
    qd_product shape;
    float *c;
    const float *a, *b;
    int tile_rows;
} product_job;

static void product_tile(const void *job, int tile)
{
    const product_job *j = job;
    qd_product s = j->shape;
    int across = qd_tile_count(s.n, TILE_COLUMNS), depth = qd_even_size(s.k, MAX_DEPTH);
    size_t row = (size_t)(tile / across) * j->tile_rows,
           column = (size_t)(tile % across) * TILE_COLUMNS;
    int rows = QD_MIN(j->tile_rows, s.m - (int)row),
        columns = QD_MIN(TILE_COLUMNS, s.n - (int)column);
    size_t row_step = s.transpose_a ? 1 : s.k, depth_step = s.transpose_a ? s.m : 1;
    size_t *tables = take_scratch(j->cpu, 2 * (size_t)rows + depth, sizeof *tables);
    float *panels = take_scratch(j->cpu, qd_panels_size(depth, columns), sizeof *panels);
    if (tables && panels) {
        qd_multiplication m = {
            .c = j->c + row * s.n + column,
            .c_rows = fill_steps(tables, rows, s.n),
            .a_rows = fill_steps(tables + rows, rows, row_step),
            .a_depths = fill_steps(tables + 2 * rows, depth, depth_step),
            .rows = rows,
        };
        for (size_t first = 0; first < (size_t)s.k; first += depth) {
            m.a = j->a + row * row_step + first * depth_step;
            m.b = (qd_panels){panels, QD_MIN(depth, s.k - (int)first), columns};
            m.accumulate = first > 0;
            const float *b = j->b + (s.transpose_b ? column * s.k + first : first * s.n + column);
            j->cpu->matrices->pack(m.b, 0, m.b.depth, b, s.transpose_b ? s.k : s.n, s.transpose_b);
            j->cpu->matrices->multiply(&m);
        }
    }
    free(panels);
    free(tables);
}

void qd_cpu_product(qd_backend *backend, int members, qd_span c, qd_span a, qd_span b,
                    qd_product shape)
{
    qd_cpu *cpu = cpu_of(backend);
    size_t m = shape.m, n = shape.n, k = shape.k;
    int rows = 6 * qd_even_size(qd_tile_count(m, 6), MAX_ROWS / 6);
    int tiles = qd_tile_count(m, rows) * qd_tile_count(n, TILE_COLUMNS);
    for (int i = 0; i < members; i++) {
        product_job job = {
            cpu, shape, required(c, i, m * n), required(a, i, m * k), required(b, i, k * n), rows};
        qd_team_run(m * n * k < SHARED_PRODUCTS ? NULL : cpu->team, tiles, product_tile, &job);
    }
}
