/* A convolution is a matrix product with the input's patches, unrolled a few samples at a time. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"
#include "kernels/cpu/product.h"
#include "kernels/cpu/subnormals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Enough columns to keep the product efficient, few enough to keep the patches in cache. */
enum { TILE_COLUMNS = 512 };

typedef struct {
    qd_window window;
    int area, depth, tile_rows;
    size_t in_size, out_size;
    float *patches; /* [depth, rows, area] */
    float *planes;  /* [out_channels, rows, area] */
} tiling;

static bool tiling_init(tiling *t, qd_window window)
{
    t->window = window;
    t->area = window.out_height * window.out_width;
    t->depth = window.channels * window.kernel * window.kernel;
    t->tile_rows = QD_MIN(window.rows, (TILE_COLUMNS + t->area - 1) / t->area);
    t->in_size = (size_t)window.channels * window.height * window.width;
    t->out_size = (size_t)window.out_channels * t->area;
    size_t patch_count = (size_t)t->depth * t->tile_rows * t->area;
    t->patches = malloc((patch_count + t->out_size * t->tile_rows) * sizeof(float));
    t->planes = t->patches ? t->patches + patch_count : NULL;
    return t->patches;
}

/* The outputs [*begin, *end) along one axis whose tap at `offset` falls inside the input. */
static void inside(qd_window w, int offset, int in_size, int out_size, int *begin, int *end)
{
    int before = w.padding - offset, room = in_size + before;
    *end = room <= 0 ? 0 : QD_MIN(out_size, (room + w.stride - 1) / w.stride);
    *begin = QD_MIN(*end, before <= 0 ? 0 : (before + w.stride - 1) / w.stride);
}

/* Copies images into patches or, with `fold`, adds patches onto images. */
static inline __attribute__((always_inline)) void walk_patches(const tiling *t, float *images,
                                                               int rows, bool fold)
{
    qd_window w = t->window;
    for (int tap = 0; tap < t->depth; tap++) {
        int channel = tap / (w.kernel * w.kernel), ky = tap / w.kernel % w.kernel;
        int kx = tap % w.kernel, top, bottom, left, right;
        inside(w, ky, w.height, w.out_height, &top, &bottom);
        inside(w, kx, w.width, w.out_width, &left, &right);
        for (int row = 0; row < rows; row++) {
            float *patch = t->patches + ((size_t)tap * rows + row) * t->area;
            float *plane = images + row * t->in_size + (size_t)channel * w.height * w.width;
            for (int oy = top; oy < bottom; oy++) {
                int line = (oy * w.stride + ky - w.padding) * w.width + kx - w.padding;
                for (int ox = left; ox < right; ox++) {
                    if (fold)
                        plane[line + ox * w.stride] += patch[oy * w.out_width + ox];
                    else
                        patch[oy * w.out_width + ox] = plane[line + ox * w.stride];
                }
            }
        }
    }
}

static void unroll(const tiling *t, const float *x, int rows)
{
    if (t->window.padding)
        memset(t->patches, 0, (size_t)t->depth * rows * t->area * sizeof(float));
    walk_patches(t, (float *)x, rows, false);
}

/* dst[inner, outer, area] = src[outer, inner, area] */
static void swap_axes(float *dst, const float *src, int outer, int inner, size_t area)
{
    for (int o = 0; o < outer; o++)
        for (int i = 0; i < inner; i++, src += area)
            memcpy(dst + ((size_t)i * outer + o) * area, src, area * sizeof *dst);
}

static bool convolve(float *y, const float *x, const float *filters, qd_window window)
{
    tiling t;
    bool ok = tiling_init(&t, window);
    for (int first = 0; ok && first < window.rows; first += t.tile_rows) {
        int rows = QD_MIN(t.tile_rows, window.rows - first);
        qd_product shape = {.m = window.out_channels, .n = rows * t.area, .k = t.depth};
        unroll(&t, x + first * t.in_size, rows);
        ok = qd_sgemm(t.planes, filters, t.patches, shape, false);
        swap_axes(y + first * t.out_size, t.planes, window.out_channels, rows, t.area);
    }
    free(t.patches);
    return ok;
}

static bool convolve_backward(float *dx, const float *dy, const float *filters, qd_window window)
{
    tiling t;
    bool ok = tiling_init(&t, window);
    memset(dx, 0, window.rows * t.in_size * sizeof *dx);
    for (int first = 0; ok && first < window.rows; first += t.tile_rows) {
        int rows = QD_MIN(t.tile_rows, window.rows - first);
        qd_product shape = {
            .m = t.depth, .n = rows * t.area, .k = window.out_channels, .transpose_a = true};
        swap_axes(t.planes, dy + first * t.out_size, rows, window.out_channels, t.area);
        ok = qd_sgemm(t.patches, filters, t.planes, shape, false);
        walk_patches(&t, dx + first * t.in_size, rows, true);
    }
    free(t.patches);
    return ok;
}

static bool convolve_filter_gradient(float *dfilters, const float *dy, const float *x,
                                     qd_window window)
{
    tiling t;
    bool ok = tiling_init(&t, window);
    for (int first = 0; ok && first < window.rows; first += t.tile_rows) {
        int rows = QD_MIN(t.tile_rows, window.rows - first);
        qd_product shape = {
            .m = window.out_channels, .n = t.depth, .k = rows * t.area, .transpose_b = true};
        unroll(&t, x + first * t.in_size, rows);
        swap_axes(t.planes, dy + first * t.out_size, rows, window.out_channels, t.area);
        ok = qd_sgemm(dfilters, t.planes, t.patches, shape, first > 0);
    }
    free(t.patches);
    return ok;
}

static float *window_filters(qd_span span, int member, qd_window w)
{
    return required(span, member, (size_t)w.out_channels * w.channels * w.kernel * w.kernel);
}

void qd_cpu_convolve(qd_backend *backend, int members, qd_span y, qd_span x, qd_span filters,
                     qd_window w)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        note_memory(cpu_of(backend), convolve(window_output(y, i, w), window_input(x, i, w),
                                              window_filters(filters, i, w), w));
}

void qd_cpu_convolve_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                              qd_span filters, qd_window w)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        note_memory(cpu_of(backend),
                    convolve_backward(window_input(dx, i, w), window_output(dy, i, w),
                                      window_filters(filters, i, w), w));
}

void qd_cpu_convolve_filter_gradient(qd_backend *backend, int members, qd_span dfilters, qd_span dy,
                                     qd_span x, qd_window w)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        note_memory(cpu_of(backend),
                    convolve_filter_gradient(window_filters(dfilters, i, w),
                                             window_output(dy, i, w), window_input(x, i, w), w));
}
