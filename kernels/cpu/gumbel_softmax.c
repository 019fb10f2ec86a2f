/* Straight-through Gumbel-softmax. It takes one column at a time down a tile of rows, so that the
 * layout is read once for them all and the short loops' lengths are predictable. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"
#include "kernels/cpu/subnormals.h"
#include "kernels/layout.h"

#include <math.h>

enum { TILE_ROWS = 32 };

typedef struct {
    const qd_elementwise *elementwise;
    float *result;
    const float *dy, *x, *gumbel, *layout;
    int rows, width;
    float coldness; /* 1 / temperature */
} job;

/* NaN if any sum is. */
static inline float highest_sum(const float *x, const float *gumbel, int count)
{
    float highest = -INFINITY;
    bool unordered = false;
    for (int i = 0; i < count; i++) {
        float sum = x[i] + gumbel[i];
        highest = highest > sum ? highest : sum;
        unordered |= isnan(sum) != 0;
    }
    return unordered ? NAN : highest;
}

/* These three do the column that starts `at` values into the arrays. The winner is random, so they
 * do not branch on it. */
static inline void choose(const job *j, size_t at, qd_layout_column c)
{
    const float *x = j->x + at, *gumbel = j->gumbel + at;
    float *y = j->result + at, highest = highest_sum(x, gumbel, c.levels);
    float losing = isnan(highest) ? NAN : 0;
    int open = 1;
    for (int i = 0; i < c.levels; i++) {
        int wins = open & (x[i] + gumbel[i] >= highest);
        y[i] = losing + (float)wins;
        open -= wins;
    }
    if (c.size > c.levels)
        y[c.levels] = c.gated ? x[c.levels] * y[c.levels - 1] : x[0];
}

/* Leaves how far each level is below the highest, over the temperature. */
static inline void find_gaps(const job *j, size_t at, qd_layout_column c)
{
    const float *x = j->x + at, *gumbel = j->gumbel + at;
    float *gaps = j->result + at, highest = highest_sum(x, gumbel, c.levels);
    float coldness = j->coldness;
    for (int i = 0; i < c.levels; i++)
        gaps[i] = (highest - (x[i] + gumbel[i])) * coldness;
    if (c.size > c.levels)
        gaps[c.levels] = 0;
}

/* dx starts with e^-gap at each level. */
static inline void differentiate(const job *j, size_t at, qd_layout_column c)
{
    const float *x = j->x + at, *gumbel = j->gumbel + at, *dy = j->dy + at;
    float *dx = j->result + at;
    if (!c.levels) {
        dx[0] = dy[0];
        return;
    }
    int last = c.levels - 1;
    float dlast = dy[last];
    if (c.gated) {
        float rival = highest_sum(x, gumbel, last), own = x[last] + gumbel[last];
        float gate = isunordered(own, rival) ? NAN : (float)((own > rival) | !last);
        dlast += dy[c.levels] * x[c.levels];
        dx[c.levels] = dy[c.levels] * gate;
    }
    double total = dx[last], weighted = dx[last] * dlast;
    for (int i = 0; i < last; i++) {
        total += dx[i];
        weighted += dx[i] * dy[i];
    }
    float mean = (float)(weighted / total), factor = j->coldness / (float)total;
    for (int i = 0; i < last; i++)
        dx[i] = dx[i] * factor * (dy[i] - mean);
    dx[last] = dx[last] * factor * (dlast - mean);
}

static size_t tile_start(const job *j, int tile)
{
    return (size_t)QD_MIN(tile * TILE_ROWS, j->rows) * j->width;
}

static inline __attribute__((always_inline)) void
each_column(const job *j, int tile, void (*work)(const job *, size_t, qd_layout_column))
{
    size_t start = tile_start(j, tile), end = tile_start(j, tile + 1);
    for (int first = 0; first < j->width;) {
        qd_layout_column column = qd_layout_column_at(j->layout, first, j->width);
        for (size_t at = start + first; at < end; at += j->width)
            work(j, at, column);
        first += column.size;
    }
}

static void forward_tile(const void *j, int tile)
{
    WITHOUT_SUBNORMALS;
    each_column(j, tile, choose);
}

static void backward_tile(const void *context, int tile)
{
    WITHOUT_SUBNORMALS;
    const job *j = context;
    size_t start = tile_start(j, tile);
    each_column(j, tile, find_gaps);
    j->elementwise->decays(j->result + start, tile_start(j, tile + 1) - start);
    each_column(j, tile, differentiate);
}

void qd_cpu_gumbel_softmax(qd_backend *backend, int members, qd_span y, qd_span x, qd_span gumbel,
                           qd_span layout, int rows, int width)
{
    qd_cpu *cpu = cpu_of(backend);
    size_t count = (size_t)rows * width;
    for (int i = 0; i < members; i++)
        qd_thread_pool_run(cpu->pool, qd_tile_count(rows, TILE_ROWS), forward_tile,
                           &(job){cpu->elementwise, required(y, i, count), NULL,
                                  required(x, i, count), required(gumbel, i, count),
                                  required(layout, i, width), rows, width});
}

void qd_cpu_gumbel_softmax_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                                    qd_span x, qd_span gumbel, qd_span layout, int rows, int width,
                                    float temperature)
{
    qd_cpu *cpu = cpu_of(backend);
    size_t count = (size_t)rows * width;
    for (int i = 0; i < members; i++)
        qd_thread_pool_run(cpu->pool, qd_tile_count(rows, TILE_ROWS), backward_tile,
                           &(job){cpu->elementwise, required(dx, i, count), required(dy, i, count),
                                  required(x, i, count), required(gumbel, i, count),
                                  required(layout, i, width), rows, width, 1 / temperature});
}
