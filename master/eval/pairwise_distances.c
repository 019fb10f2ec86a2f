#include "master/eval/pairwise_distances.h"

#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "common/graph/arena.h"

#include <stdlib.h>
#include <string.h>

/* A tile of products stays in the second-level cache. */
enum { TILE_ROWS = 256, TILE_COLUMNS = 512 };
/* In few dimensions neighbours are so close that |a|^2 + |b|^2 - 2 a.b would round them away. */
enum { MOST_SUBTRACTED = 4 };
/* Of |a|^2 + |b|^2. */
static const float ROUNDING = 2e-6F;

static qd_mem *share(qd_backend *backend, qd_points points, qd_error *err)
{
    return backend->ops->share(backend, points.values,
                               (size_t)points.count * points.size * sizeof(float), err);
}

static bool multiply(qd_backend *backend, qd_points a, qd_points b, qd_span scratch,
                     float *products, qd_error *err)
{
    qd_mem *left = share(backend, a, err), *right = share(backend, b, err);
    if (left && right)
        backend->ops->matmul(backend, 1, scratch, (qd_span){left}, (qd_span){right},
                             (qd_matmul_shape){a.count, b.count, a.size, .transpose_b = true});
    bool ok = left && right &&
              backend->ops->download(backend, products, scratch, (size_t)a.count * b.count, err);
    backend->ops->free(backend, left);
    backend->ops->free(backend, right);
    return ok;
}

bool qd_points_multiply(qd_backend *backend, qd_points a, qd_points b, float *products,
                        qd_error *err)
{
    qd_arena arena = {.backend = backend};
    qd_span scratch = qd_arena_take(&arena, 1, (size_t)a.count * b.count);
    bool ok = qd_arena_check(&arena, err) && multiply(backend, a, b, scratch, products, err);
    qd_arena_release(&arena);
    return ok;
}

typedef struct {
    qd_backend *backend;
    qd_points a, b;
    float *a_norms, *b_norms;
    qd_distance_visitor *visit;
    void *context;
} comparison;

/* With a tile's room to spare. */
static float *squared_norms(qd_points points, qd_error *err)
{
    float *norms = qd_alloc((size_t)points.count + TILE_COLUMNS, sizeof *norms, err);
    const float *value = points.values;
    for (int row = 0; norms && row < points.count; row++) {
        double sum = 0;
        for (int i = 0; i < points.size; i++, value++)
            sum += (double)*value * *value;
        norms[row] = (float)sum;
    }
    return norms;
}

/* Always a whole tile's row, since a fixed length lets the compiler use vectors. */
static void from_products(float *restrict squares, const float *restrict products, float norm,
                          const float *restrict norms)
{
    for (int j = 0; j < TILE_COLUMNS; j++) {
        float total = norm + norms[j], square = total - 2 * products[j];
        squares[j] = square < ROUNDING * total ? 0 : square;
    }
}

/* Each coordinate gets a tile's row, for the same reason. */
static void list_coordinates(float *coordinates, qd_points points)
{
    for (int j = 0; j < points.count; j++)
        for (int i = 0; i < points.size; i++)
            coordinates[i * TILE_COLUMNS + j] = points.values[j * points.size + i];
}

static void by_subtraction(float *restrict squares, const float *restrict point, int size,
                           const float *restrict coordinates)
{
    memset(squares, 0, TILE_COLUMNS * sizeof *squares);
    for (int i = 0; i < size; i++, coordinates += TILE_COLUMNS)
        for (int j = 0; j < TILE_COLUMNS; j++)
            squares[j] += (point[i] - coordinates[j]) * (point[i] - coordinates[j]);
}

static bool compare_band(void *context, int band, int worker, qd_error *err)
{
    (void)worker;
    const comparison *c = context;
    int top = band * TILE_ROWS;
    qd_points a = qd_points_part(c->a, top, TILE_ROWS);
    bool subtract = a.size <= MOST_SUBTRACTED;
    qd_arena arena = {.backend = c->backend};
    qd_span scratch = qd_arena_take(&arena, 1, (size_t)TILE_ROWS * TILE_COLUMNS);
    float squares[TILE_COLUMNS], *products = qd_alloc(TILE_ROWS, sizeof squares, err);
    bool ok = products && qd_arena_check(&arena, err) && qd_interrupt_check(err);
    for (int first = 0; ok && first < c->b.count; first += TILE_COLUMNS) {
        qd_points b = qd_points_part(c->b, first, TILE_COLUMNS);
        if (subtract)
            list_coordinates(products, b);
        else
            ok = multiply(c->backend, a, b, scratch, products, err);
        for (int row = 0; ok && row < a.count; row++) {
            if (subtract)
                by_subtraction(squares, a.values + row * a.size, a.size, products);
            else
                from_products(squares, products + row * b.count, c->a_norms[top + row],
                              c->b_norms + first);
            c->visit(c->context, top + row, first, squares, b.count);
        }
    }
    free(products);
    qd_arena_release(&arena);
    return ok;
}

bool qd_distances_visit(qd_backend *backend, qd_points a, qd_points b, int threads,
                        qd_distance_visitor *visit, void *context, qd_error *err)
{
    comparison c = {backend, a, b, squared_norms(a, err), squared_norms(b, err), visit, context};
    bool ok = c.a_norms && c.b_norms &&
              qd_parallel((a.count + TILE_ROWS - 1) / TILE_ROWS, threads, compare_band, &c, err);
    free(c.a_norms);
    free(c.b_norms);
    return ok;
}

/* Few are, so it passes over runs of a fixed length, for which the compiler uses vectors. */
int qd_next_within(const float *squares, int from, int count, float bar)
{
    enum { RUN = 32 };
    for (; from + RUN <= count; from += RUN) {
        const float *run = squares + from;
        int within = 0;
        for (int j = 0; j < RUN; j++)
            within += run[j] <= bar;
        if (within)
            break;
    }
    while (from < count && !(squares[from] <= bar))
        from++;
    return from;
}
