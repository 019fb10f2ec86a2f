/* Pooling and upsampling, which change only an image's size. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"

#include <math.h>
#include <string.h>

/* Where in the plane the window of output (oy, ox) has its maximum. */
static inline int find_maximum(const float *plane, qd_conv_shape w, int oy, int ox)
{
    int corner = (oy * w.width + ox) * w.stride, best = corner;
    for (int ky = 0; ky < w.kernel; ky++) {
        for (int kx = 0; kx < w.kernel; kx++) {
            int at = corner + ky * w.width + kx;
            if (!isnan(plane[best]) && !(plane[at] <= plane[best]))
                best = at;
        }
    }
    return best;
}

typedef struct {
    qd_cpu *cpu;
    qd_conv_shape w;
    float *y;
    const float *x;
    int tile_planes;
} pool_job;

/* Finding the maximum of a window at every position vectorises, and is several times faster than
 * finding only those that the stride keeps. */
static void pool_tile(const void *job, int tile)
{
    const pool_job *j = job;
    qd_conv_shape w = j->w;
    size_t first = (size_t)tile * j->tile_planes, area = (size_t)w.height * w.width;
    size_t planes = QD_MIN((size_t)j->tile_planes, (size_t)w.rows * w.channels - first);
    size_t count = planes * area;
    const float *maxima = j->x + first * area;
    float *widened = take_scratch(j->cpu, count, sizeof *widened);
    if (!widened)
        return;
    for (int pass = 0; pass < 2 * (w.kernel - 1); pass++, maxima = widened) {
        size_t shift = pass < w.kernel - 1 ? 1 : w.width;
        count -= shift;
        j->cpu->elementwise->larger(widened, maxima, shift, count);
    }
    float *y = j->y + first * w.out_height * w.out_width;
    for (size_t plane = 0; plane < planes; plane++, maxima += area)
        for (int oy = 0; oy < w.out_height; oy++)
            for (int ox = 0; ox < w.out_width; ox++)
                *y++ = maxima[(oy * w.width + ox) * w.stride];
    free(widened);
}

static void max_pool_backward(float *dx, const float *dy, const float *x, qd_conv_shape w)
{
    size_t area = (size_t)w.height * w.width;
    memset(dx, 0, area * w.rows * w.channels * sizeof *dx);
    for (int plane = 0; plane < w.rows * w.channels; plane++, x += area, dx += area)
        for (int oy = 0; oy < w.out_height; oy++)
            for (int ox = 0; ox < w.out_width; ox++)
                dx[find_maximum(x, w, oy, ox)] += *dy++;
}

void qd_cpu_max_pool(qd_backend *backend, int members, qd_span y, qd_span x, qd_conv_shape w)
{
    qd_cpu *cpu = cpu_of(backend);
    int planes = qd_tile_count(QD_TILE_VALUES / 4, (size_t)w.height * w.width);
    for (int i = 0; i < members; i++)
        qd_thread_pool_run(
            cpu->pool, qd_tile_count((size_t)w.rows * w.channels, planes), pool_tile,
            &(pool_job){cpu, w, window_output(y, i, w), window_input(x, i, w), planes});
}

void qd_cpu_max_pool_backward(qd_backend *backend, int members, qd_span dx, qd_span dy, qd_span x,
                              qd_conv_shape w)
{
    (void)backend;
    for (int i = 0; i < members; i++)
        max_pool_backward(window_input(dx, i, w), window_output(dy, i, w), window_input(x, i, w),
                          w);
}

/* A tile is some lines of the smaller image, which go through the scratch memory at the larger
 * width, so that the loop along them is long enough for vectors. */
typedef struct {
    qd_cpu *cpu;
    qd_upsample_shape zoom;
    size_t lines, tile_lines, wide;
    float *small, *large;
} zoom_job;

static void upsample_tile(const void *job, int tile)
{
    const zoom_job *j = job;
    size_t first = tile * j->tile_lines, lines = QD_MIN(j->tile_lines, j->lines - first);
    size_t count = lines * j->zoom.width, across = j->zoom.scale_x, down = j->zoom.scale_y;
    const float *from = j->small + first * j->zoom.width;
    float *widened = take_scratch(j->cpu, lines * j->wide, sizeof *widened);
    if (!widened)
        return;
    if (across == 2)
        j->cpu->elementwise->double_line(widened, from, count);
    else
        for (size_t copy = 0; copy < across; copy++)
            for (size_t at = 0; at < count; at++)
                widened[at * across + copy] = from[at];
    for (size_t copy = 0; copy < down; copy++)
        j->cpu->matrices->copy(j->large + (first * down + copy) * j->wide, down * j->wide, widened,
                               j->wide, (int)lines, (int)j->wide);
    free(widened);
}

static void upsample_backward_tile(const void *job, int tile)
{
    const zoom_job *j = job;
    size_t first = tile * j->tile_lines, lines = QD_MIN(j->tile_lines, j->lines - first);
    size_t count = lines * j->zoom.width, across = j->zoom.scale_x, down = j->zoom.scale_y;
    float *to = j->small + first * j->zoom.width;
    float *sums = take_scratch(j->cpu, 2 * lines * j->wide, sizeof *sums);
    if (!sums)
        return;
    float *more = sums + lines * j->wide;
    for (size_t copy = 0; copy < down; copy++) {
        j->cpu->matrices->copy(copy ? more : sums, j->wide,
                               j->large + (first * down + copy) * j->wide, down * j->wide,
                               (int)lines, (int)j->wide);
        if (copy)
            j->cpu->elementwise->add_scaled(sums, more, 1, lines * j->wide);
    }
    if (across == 2)
        j->cpu->elementwise->add_pairs(to, sums, count);
    else
        for (size_t copy = 0; copy < across; copy++)
            for (size_t at = 0; at < count; at++)
                to[at] = (copy ? to[at] : 0) + sums[at * across + copy];
    free(sums);
}

static void run_zoom(qd_cpu *cpu, int members, qd_span small, qd_span large, qd_upsample_shape zoom,
                     qd_tile_function *compute)
{
    size_t lines = (size_t)zoom.planes * zoom.height, wide = (size_t)zoom.width * zoom.scale_x;
    zoom_job job = {cpu, zoom, lines, qd_tile_count(QD_TILE_VALUES / 4, wide), wide};
    for (int i = 0; i < members; i++) {
        job.small = required(small, i, lines * zoom.width);
        job.large = required(large, i, lines * zoom.scale_y * wide);
        qd_thread_pool_run(cpu->pool, qd_tile_count(lines, job.tile_lines), compute, &job);
    }
}

void qd_cpu_upsample(qd_backend *backend, int members, qd_span y, qd_span x, qd_upsample_shape zoom)
{
    run_zoom(cpu_of(backend), members, x, y, zoom, upsample_tile);
}

void qd_cpu_upsample_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                              qd_upsample_shape zoom)
{
    run_zoom(cpu_of(backend), members, dx, dy, zoom, upsample_backward_tile);
}
