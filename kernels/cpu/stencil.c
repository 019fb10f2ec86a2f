#include "kernels/cpu/stencil.h"

#include "kernels/cpu/thread_scratch.h"

#include <string.h>

enum {
    TAPS = QD_STENCIL_TAPS,
    FILTERS_A_LANE = 4,
    MOST_FILTERS = 16 * FILTERS_A_LANE,
    BAND_PIXELS = 512, /* about; a band's padded copy is to stay in the first cache */
    PARTS = 8,         /* at most, of the bands; each sums its share of the filters' gradient */
    MARGIN = 16,       /* before the padded copy */
};

typedef struct {
    qd_cpu *cpu;
    qd_stencil_band band; /* the first */
    int sample_bands, bands, part_bands;
    const float *x;
    float *y, *filters;
} job;

/* With narrower vectors the products cost more, so Winograd wins sooner. */
bool qd_stencil_suits(qd_backend *backend, qd_conv_shape w)
{
    enum { FEWEST_COLUMNS = 12 };
    return w.kernel == 3 && w.stride == 1 && w.padding == 1 && w.width >= FEWEST_COLUMNS &&
           (int64_t)w.channels * w.out_channels <= FILTERS_A_LANE * cpu_of(backend)->stencil->lanes;
}

static job job_for(qd_cpu *cpu, qd_conv_shape w, int inputs, int outputs)
{
    size_t lanes = cpu->stencil->lanes, pitch = (qd_tile_count(w.width, lanes) + 1) * lanes;
    int lines =
        QD_STENCIL_LINES *
        qd_tile_count(QD_MIN(qd_tile_count(BAND_PIXELS, w.width), w.height), QD_STENCIL_LINES);
    job j = {cpu,
             {NULL, pitch, pitch * (lines + 2), inputs, outputs, w.height, w.width, 0, lines},
             qd_tile_count(w.height, lines)};
    j.bands = w.rows * j.sample_bands;
    j.part_bands = qd_tile_count(j.bands, PARTS);
    return j;
}

/* Pads the input of band number `index`, and sets *y to its sample's output. */
static qd_stencil_band take_band(const job *j, int index, float *scratch, float **y)
{
    qd_stencil_band b = j->band;
    size_t sample = index / j->sample_bands, area = (size_t)b.height * b.width;
    b.padded = scratch + MARGIN;
    b.first = index % j->sample_bands * b.lines;
    b.lines = QD_MIN(b.lines, b.height - b.first);
    j->cpu->stencil->pad(&b, j->x + sample * b.inputs * area);
    *y = j->y + sample * b.outputs * area;
    return b;
}

static size_t padded_size(const job *j)
{
    return MARGIN + j->band.inputs * j->band.plane;
}

static void convolve_band(const void *context, int index)
{
    const job *j = context;
    float *scratch = qd_thread_scratch(j->cpu, padded_size(j)), *y;
    if (!scratch)
        return;
    qd_stencil_band b = take_band(j, index, scratch, &y);
    j->cpu->stencil->apply(&b, y, j->filters);
}

void qd_stencil_convolve(qd_backend *backend, int members, bool adjoint, qd_span x, qd_span y,
                         qd_span filters, qd_conv_shape w)
{
    job j = job_for(cpu_of(backend), w, adjoint ? w.out_channels : w.channels,
                    adjoint ? w.channels : w.out_channels);
    int count = w.channels * w.out_channels * TAPS;
    float turned[MOST_FILTERS * TAPS];
    for (int member = 0; member < members; member++) {
        float *stored = required(filters, member, count);
        for (int i = 0; adjoint && i < count; i++) {
            int input = i / TAPS % w.channels, output = i / TAPS / w.channels;
            turned[(input * w.out_channels + output + 1) * TAPS - 1 - i % TAPS] = stored[i];
        }
        j.filters = adjoint ? turned : stored;
        j.x = adjoint ? window_output(y, member, w) : window_input(x, member, w);
        j.y = adjoint ? window_input(x, member, w) : window_output(y, member, w);
        qd_thread_pool_run(j.cpu->pool, j.bands, convolve_band, &j);
    }
}

static void sum_part(const void *context, int part)
{
    const job *j = context;
    size_t lanes = j->cpu->stencil->lanes, count = (size_t)j->band.inputs * j->band.outputs * TAPS;
    float *sums = qd_thread_scratch(j->cpu, count * lanes + padded_size(j)), *dy;
    if (!sums)
        return;
    memset(sums, 0, count * lanes * sizeof *sums);
    for (int i = part * j->part_bands; i < QD_MIN(j->bands, (part + 1) * j->part_bands); i++) {
        qd_stencil_band b = take_band(j, i, sums + count * lanes, &dy);
        j->cpu->stencil->add_gradient(&b, sums, dy);
    }
    for (size_t i = 0; i < count; i++) {
        float total = 0;
        for (size_t lane = 0; lane < lanes; lane++)
            total += sums[i * lanes + lane];
        j->filters[part * count + i] = total;
    }
}

void qd_stencil_filter_gradient(qd_backend *backend, int members, qd_span x, qd_span dy,
                                qd_span dfilters, qd_conv_shape w)
{
    job j = job_for(cpu_of(backend), w, w.channels, w.out_channels);
    size_t count = (size_t)w.channels * w.out_channels * TAPS;
    int parts = qd_tile_count(j.bands, j.part_bands);
    for (int member = 0; member < members; member++) {
        float sums[PARTS * MOST_FILTERS * TAPS] = {0};
        j.x = window_input(x, member, w);
        j.y = window_output(dy, member, w);
        j.filters = sums;
        qd_thread_pool_run(j.cpu->pool, parts, sum_part, &j);
        for (int part = 1; part < parts; part++)
            j.cpu->elementwise->add_scaled(sums, sums + part * count, 1, count);
        memcpy(required(dfilters, member, count), sums, count * sizeof *sums);
    }
}
