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

void qd_cpu_upsample(qd_backend *backend, int members, qd_span y, qd_span x, qd_upsample_shape zoom)
{
    (void)backend;
    size_t lines = (size_t)zoom.planes * zoom.height, wide = (size_t)zoom.width * zoom.scale_x;
    for (int i = 0; i < members; i++) {
        float *to = required(y, i, lines * zoom.scale_y * wide);
        const float *from = required(x, i, lines * zoom.width);
        for (size_t line = 0; line < lines; line++, from += zoom.width, to += zoom.scale_y * wide) {
            for (int copy = 0; copy < zoom.scale_x; copy++)
                for (int at = 0; at < zoom.width; at++)
                    to[at * zoom.scale_x + copy] = from[at];
            for (int copy = 1; copy < zoom.scale_y; copy++)
                memcpy(to + copy * wide, to, wide * sizeof *to);
        }
    }
}

void qd_cpu_upsample_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                              qd_upsample_shape zoom)
{
    (void)backend;
    size_t lines = (size_t)zoom.planes * zoom.height, wide = (size_t)zoom.width * zoom.scale_x;
    for (int i = 0; i < members; i++) {
        float *to = required(dx, i, lines * zoom.width);
        const float *from = required(dy, i, lines * zoom.scale_y * wide);
        memset(to, 0, lines * zoom.width * sizeof *to);
        for (size_t line = 0; line < lines; line++, to += zoom.width)
            for (int down = 0; down < zoom.scale_y; down++, from += wide)
                for (int across = 0; across < zoom.scale_x; across++)
                    for (int at = 0; at < zoom.width; at++)
                        to[at] += from[at * zoom.scale_x + across];
    }
}
