/* Convolutions that suit none of the special methods, as products whose tables of offsets point
 * into padded images, so that no patch is ever copied. A place is one position of the window in one
 * sample; vectors run along channels. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"
#include "kernels/cpu/pointwise.h"
#include "kernels/cpu/stencil.h"
#include "kernels/cpu/winograd.h"

#include <stdlib.h>
#include <string.h>

enum {
    GROUP_PLACES = 192,  /* samples are taken in groups with at least this many */
    BLOCK_DEPTH = 512,   /* about how many of a filter's weights a tile of their gradient has */
    GRADIENT_TILES = 8,  /* about the fewest that the filters' gradient is cut into */
    PACKED_FILTERS = 64, /* in one tile of packing */
};

typedef struct {
    qd_cpu *cpu;
    qd_conv_shape w;
    float *x, *y, *filters; /* or their gradients */
    int area, taps, depth, group_rows;
    size_t in_area, in_size, out_size, padded_width, padded_area;
    /* For each place of a group: its offset in the channels-first operand, and in the channels-last
     * one. Then the offset of each of a filter's weights, or of each filter, in the former. */
    size_t *planar, *interleaved, *depths;
    float *packed;
    /* The filters' gradient is cut into blocks of channels and parts of the rows. */
    int block_channels, part_rows;
    float *partial_sums; /* of all parts but the first */
} convolution;

static bool convolution_init(convolution *c, qd_backend *backend, qd_conv_shape w)
{
    *c = (convolution){cpu_of(backend), w};
    c->area = w.out_height * w.out_width;
    c->taps = w.kernel * w.kernel;
    c->depth = w.channels * c->taps;
    c->group_rows = QD_MIN(w.rows, qd_tile_count(GROUP_PLACES, c->area));
    c->in_area = (size_t)w.height * w.width;
    c->in_size = c->in_area * w.channels;
    c->out_size = (size_t)c->area * w.out_channels;
    c->padded_width = w.width + 2 * (size_t)w.padding;
    c->padded_area = c->padded_width * (w.height + 2 * (size_t)w.padding);
    size_t places = (size_t)c->group_rows * c->area;
    size_t longest = QD_MAX(places, (size_t)c->depth);
    c->planar =
        take_scratch(c->cpu, places + longest + QD_MAX(c->depth, w.out_channels), sizeof(size_t));
    if (!c->planar)
        return false;
    c->interleaved = c->planar + places;
    c->depths = c->interleaved + longest;
    return true;
}

static void convolution_release(convolution *c)
{
    free(c->planar);
    free(c->packed);
    free(c->partial_sums);
}

static void choose_member(convolution *c, int member, qd_span x, qd_span y, qd_span filters)
{
    c->x = window_input(x, member, c->w);
    c->y = window_output(y, member, c->w);
    c->filters = required(filters, member, (size_t)c->depth * c->w.out_channels);
}

/* Where each place's window starts in padded images. */
static void fill_corners(size_t *table, const convolution *c, size_t sample_step, size_t pixel_step)
{
    for (size_t row = 0; row < (size_t)c->group_rows; row++)
        for (size_t oy = 0; oy < (size_t)c->w.out_height; oy++)
            for (size_t ox = 0; ox < (size_t)c->w.out_width; ox++)
                *table++ =
                    row * sample_step + (oy * c->padded_width + ox) * c->w.stride * pixel_step;
}

/* Makes `planar` and `depths` describe the patches of padded images with this many channels. */
static void fill_patches(convolution *c, int channels)
{
    fill_corners(c->planar, c, channels * c->padded_area, 1);
    size_t *depth = c->depths;
    for (int channel = 0; channel < channels; channel++)
        for (int ky = 0; ky < c->w.kernel; ky++)
            for (int kx = 0; kx < c->w.kernel; kx++)
                *depth++ = channel * c->padded_area + ky * c->padded_width + kx;
}

static float *take_zeros(qd_cpu *cpu, size_t count)
{
    float *zeros = take_scratch(cpu, count, sizeof *zeros);
    return zeros ? memset(zeros, 0, count * sizeof *zeros) : NULL;
}

static void pad_planes(const convolution *c, float *padded, const float *x, int planes)
{
    padded += c->w.padding * (c->padded_width + 1);
    for (int plane = 0; plane < planes; plane++)
        c->cpu->matrices->copy(padded + plane * c->padded_area, c->padded_width,
                               x + plane * c->in_area, c->w.width, c->w.height, c->w.width);
}

static void pack_forward_tile(const void *job, int tile)
{
    const convolution *c = job;
    int first = tile * PACKED_FILTERS;
    size_t at = (size_t)first * c->depth;
    qd_panels panels = {c->packed + at, c->depth,
                        QD_MIN(PACKED_FILTERS, c->w.out_channels - first)};
    c->cpu->matrices->pack(panels, 0, c->depth, c->filters + at, c->depth, true);
}

/* y[places, out_channels] = patches[places, depth] * filters[depth, out_channels] */
static void forward_tile(const void *job, int tile)
{
    const convolution *c = job;
    qd_conv_shape w = c->w;
    int first = tile * c->group_rows, rows = QD_MIN(c->group_rows, w.rows - first);
    const float *x = c->x + first * c->in_size;
    float *padded = w.padding ? take_zeros(c->cpu, c->padded_area * rows * w.channels) : NULL;
    float *sums = take_scratch(c->cpu, rows * c->out_size, sizeof *sums);
    if (padded)
        pad_planes(c, padded, x, rows * w.channels);
    if (sums && (padded || !w.padding)) {
        c->cpu->matrices->multiply(&(qd_multiplication){sums,
                                                        padded ? padded : x,
                                                        c->interleaved,
                                                        c->planar,
                                                        c->depths,
                                                        rows * c->area,
                                                        {c->packed, c->depth, w.out_channels}});
        for (int row = 0; row < rows; row++)
            c->cpu->matrices->transpose(c->y + (first + row) * c->out_size, c->area,
                                        sums + row * c->out_size, w.out_channels, c->area,
                                        w.out_channels);
    }
    free(sums);
    free(padded);
}

/* One line of every filter: [out_channels, kernel, channels]. */
static qd_panels filter_line(const convolution *c, int ky)
{
    int depth = c->w.out_channels, columns = c->w.kernel * c->w.channels;
    return (qd_panels){c->packed + ky * qd_panels_size(depth, columns), depth, columns};
}

static void pack_backward_tile(const void *job, int tile)
{
    const convolution *c = job;
    qd_conv_shape w = c->w;
    float *turned = take_scratch(c->cpu, c->depth, sizeof *turned);
    int first = tile * PACKED_FILTERS, end = QD_MIN(first + PACKED_FILTERS, w.out_channels);
    for (int filter = first; turned && filter < end; filter++) {
        c->cpu->matrices->transpose(turned, w.channels, c->filters + (size_t)filter * c->depth,
                                    c->taps, w.channels, c->taps);
        for (int ky = 0; ky < w.kernel; ky++)
            c->cpu->matrices->pack(filter_line(c, ky), filter, 1,
                                   turned + ky * w.kernel * w.channels, 0, false);
    }
    free(turned);
}

/* With channels last, one line of a window is one run of memory, which its place's row of
 * dy[places, out_channels] * filter_line adds to. */
static void backward_tile(const void *job, int tile)
{
    const convolution *c = job;
    qd_conv_shape w = c->w;
    int first = tile * c->group_rows, rows = QD_MIN(c->group_rows, w.rows - first);
    size_t line = c->padded_width * w.channels, image = c->padded_area * w.channels;
    float *sums = take_zeros(c->cpu, rows * image);
    if (!sums)
        return;
    for (int ky = 0; ky < w.kernel; ky++)
        c->cpu->matrices->multiply(&(qd_multiplication){
            sums + ky * line, c->y + first * c->out_size, c->interleaved, c->planar, c->depths,
            rows * c->area, filter_line(c, ky), .accumulate = true});
    const float *inside = sums + w.padding * (line + w.channels);
    for (int row = 0; row < rows; row++)
        for (int y = 0; y < w.height; y++)
            c->cpu->matrices->transpose(c->x + (first + row) * c->in_size + (size_t)y * w.width,
                                        c->in_area, inside + row * image + y * line, w.channels,
                                        w.width, w.channels);
    free(sums);
}

/* sums[depth, out_channels] += patches[depth, places] * dy[places, out_channels], for one group. */
static void add_group(const convolution *c, qd_multiplication m, float *padded, int channel,
                      int first, int rows)
{
    m.b.depth = rows * c->area;
    for (int row = 0; row < rows; row++) {
        pad_planes(c, padded + c->padded_area * row * c->block_channels,
                   c->x + (first + row) * c->in_size + channel * c->in_area, m.rows / c->taps);
        c->cpu->matrices->pack(m.b, row * c->area, c->area, c->y + (first + row) * c->out_size,
                               c->area, true);
    }
    c->cpu->matrices->multiply(&m);
}

static void filter_gradient_tile(const void *job, int tile)
{
    const convolution *c = job;
    qd_conv_shape w = c->w;
    int blocks = qd_tile_count(w.channels, c->block_channels), part = tile / blocks;
    int channel = tile % blocks * c->block_channels;
    int depth = QD_MIN(c->block_channels, w.channels - channel) * c->taps;
    float *padded = take_zeros(c->cpu, c->padded_area * c->group_rows * c->block_channels);
    float *sums = take_zeros(c->cpu, (size_t)depth * w.out_channels);
    float *panels = take_scratch(c->cpu, qd_panels_size(c->group_rows * c->area, w.out_channels),
                                 sizeof *panels);
    if (padded && sums && panels) {
        qd_multiplication m = {sums,
                               padded,
                               c->interleaved,
                               c->depths,
                               c->planar,
                               depth,
                               {panels, .columns = w.out_channels},
                               .accumulate = true};
        int end = QD_MIN(w.rows, (part + 1) * c->part_rows);
        for (int first = part * c->part_rows; first < end; first += c->group_rows)
            add_group(c, m, padded, channel, first, QD_MIN(c->group_rows, end - first));
        float *to =
            part ? c->partial_sums + (size_t)(part - 1) * c->depth * w.out_channels : c->filters;
        c->cpu->matrices->transpose(to + channel * c->taps, c->depth, sums, w.out_channels, depth,
                                    w.out_channels);
    }
    free(panels);
    free(sums);
    free(padded);
}

static void run_groups(const convolution *c, qd_tile_function *pack, qd_tile_function *compute)
{
    qd_thread_pool_run(c->cpu->pool, qd_tile_count(c->w.out_channels, PACKED_FILTERS), pack, c);
    qd_thread_pool_run(c->cpu->pool, qd_tile_count(c->w.rows, c->group_rows), compute, c);
}

void qd_cpu_conv(qd_backend *backend, int members, qd_span y, qd_span x, qd_span filters,
                 qd_conv_shape w)
{
    convolution c;
    if (qd_pointwise_suits(w)) {
        qd_pointwise_convolve(backend, members, false, x, y, filters, w);
    } else if (qd_stencil_suits(backend, w)) {
        qd_stencil_convolve(backend, members, false, x, y, filters, w);
    } else if (qd_winograd_suits(w)) {
        qd_winograd_convolve(backend, members, QD_WINOGRAD_Y, x, y, filters, w);
    } else if (convolution_init(&c, backend, w)) {
        fill_patches(&c, w.channels);
        fill_steps(c.interleaved, c.group_rows * c.area, w.out_channels);
        c.packed = take_scratch(c.cpu, qd_panels_size(c.depth, w.out_channels), sizeof(float));
        for (int i = 0; c.packed && i < members; i++) {
            choose_member(&c, i, x, y, filters);
            run_groups(&c, pack_forward_tile, forward_tile);
        }
        convolution_release(&c);
    }
}

void qd_cpu_conv_dx(qd_backend *backend, int members, qd_span dx, qd_span dy, qd_span filters,
                    qd_conv_shape w)
{
    convolution c;
    if (qd_pointwise_suits(w)) {
        qd_pointwise_convolve(backend, members, true, dx, dy, filters, w);
    } else if (qd_stencil_suits(backend, w)) {
        qd_stencil_convolve(backend, members, true, dx, dy, filters, w);
    } else if (qd_winograd_suits(w)) {
        qd_winograd_convolve(backend, members, QD_WINOGRAD_X, dx, dy, filters, w);
    } else if (convolution_init(&c, backend, w)) {
        for (int place = 0; place < c.group_rows * c.area; place++)
            c.planar[place] = place / c.area * c.out_size + place % c.area;
        fill_steps(c.depths, w.out_channels, c.area);
        fill_corners(c.interleaved, &c, c.padded_area * w.channels, w.channels);
        c.packed = take_scratch(
            c.cpu, w.kernel * qd_panels_size(w.out_channels, w.kernel * w.channels), sizeof(float));
        for (int i = 0; c.packed && i < members; i++) {
            choose_member(&c, i, dx, dy, filters);
            run_groups(&c, pack_backward_tile, backward_tile);
        }
        convolution_release(&c);
    }
}

void qd_cpu_conv_dw(qd_backend *backend, int members, qd_span dfilters, qd_span dy, qd_span x,
                    qd_conv_shape w)
{
    convolution c;
    if (qd_stencil_suits(backend, w)) {
        qd_stencil_filter_gradient(backend, members, x, dy, dfilters, w);
    } else if (qd_winograd_suits(w)) {
        qd_winograd_convolve(backend, members, QD_WINOGRAD_FILTERS, x, dy, dfilters, w);
    } else if (convolution_init(&c, backend, w)) {
        c.block_channels = qd_even_size(w.channels, qd_tile_count(BLOCK_DEPTH, c.taps));
        int blocks = qd_tile_count(w.channels, c.block_channels);
        int groups = qd_tile_count(w.rows, c.group_rows);
        c.part_rows = c.group_rows * qd_tile_count(groups, qd_tile_count(GRADIENT_TILES, blocks));
        int parts = qd_tile_count(w.rows, c.part_rows);
        size_t count = (size_t)c.depth * w.out_channels;
        fill_patches(&c, c.block_channels);
        fill_steps(c.interleaved, c.depth, w.out_channels);
        c.partial_sums = take_scratch(c.cpu, (parts - 1) * count, sizeof(float));
        for (int i = 0; c.partial_sums && i < members; i++) {
            choose_member(&c, i, x, dy, dfilters);
            qd_thread_pool_run(c.cpu->pool, blocks * parts, filter_gradient_tile, &c);
            for (int part = 1; part < parts; part++)
                c.cpu->elementwise->add_scaled(c.filters, c.partial_sums + (part - 1) * count, 1,
                                               count);
        }
        convolution_release(&c);
    }
}
