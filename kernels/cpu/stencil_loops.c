/* A vector runs along a line, and the sums of a few outputs stay in registers. */
#include "kernels/cpu/stencil_loops.h"

#include "kernels/cpu/vector.h"
#include "kernels/error.h"

#include <stdbool.h>

enum {
    SIDE = 3,
    TAPS = QD_STENCIL_TAPS,
    LINES = QD_STENCIL_LINES,
    OUTPUTS = REGISTERS / 8,
    GRADIENT_OUTPUTS = (REGISTERS - 1) / (TAPS + 1),
};

#define UNROLLED _Pragma("GCC unroll 12")

static void pad(const qd_stencil_band *band, const float *x)
{
    qd_stencil_band b = *band;
    float *to = b.padded;
    to[-1] = 0;
    for (int input = 0; input < b.inputs; input++, x += (size_t)b.height * b.width) {
        const float *end = to + b.plane;
        for (int line = b.first - 1; to < end; line++, to += b.pitch) {
            bool inside = line >= 0 && line < b.height && line <= b.first + b.lines;
            size_t at = 0;
            for (; inside && at < (size_t)b.width; at += LANES)
                store(to + at, load(x + (size_t)line * b.width + at, b.width - (int)at), LANES);
            for (; at < b.pitch; at += LANES)
                store(to + at, (vector){0}, LANES);
        }
    }
}

/* `outputs` is a constant. */
INLINE void apply_at(int outputs, qd_stencil_band b, float *y, const float *filters, int line,
                     int column)
{
    vector sums[OUTPUTS][LINES];
    UNROLLED
    for (int o = 0; o < outputs; o++) {
        UNROLLED
        for (int i = 0; i < LINES; i++)
            sums[o][i] = (vector){0};
    }
    const float *x = b.padded + line * b.pitch + column - 1;
    for (int input = 0; input < b.inputs; input++, x += b.plane, filters += TAPS) {
#pragma GCC unroll 1
        for (int kx = 0; kx < SIDE; kx++) {
            vector in[LINES + SIDE - 1];
            UNROLLED
            for (int i = 0; i < LINES + SIDE - 1; i++)
                in[i] = load_once(x + i * b.pitch + kx);
            UNROLLED
            for (int tap = 0; tap < SIDE * outputs; tap++) {
                int o = tap % outputs, ky = tap / outputs;
                float weight = filters[(size_t)o * b.inputs * TAPS + ky * SIDE + kx];
                UNROLLED
                for (int i = 0; i < LINES; i++)
                    sums[o][i] += weight * in[i + ky];
            }
        }
    }
    y += (size_t)(b.first + line) * b.width + column;
    UNROLLED
    for (int o = 0; o < outputs; o++, y += (size_t)b.height * b.width) {
        UNROLLED
        for (int i = 0; i < LINES; i++)
            if (line + i < b.lines)
                store(y + (size_t)i * b.width, sums[o][i], b.width - column);
    }
}

UNCHECKED static void apply(const qd_stencil_band *band, float *y, const float *filters)
{
    qd_stencil_band b = *band;
    for (int line = 0; line < b.lines; line += LINES) {
        for (int o = 0; o < b.outputs; o += OUTPUTS) {
            float *to = y + (size_t)o * b.height * b.width;
            const float *own = filters + (size_t)o * b.inputs * TAPS;
            int left = b.outputs - o;
            for (int column = 0; column < b.width; column += LANES) {
                if (left >= OUTPUTS)
                    apply_at(OUTPUTS, b, to, own, line, column);
                else if (left == 1)
                    apply_at(1, b, to, own, line, column);
                else if (left == 2)
                    apply_at(2, b, to, own, line, column);
                else
                    apply_at(OUTPUTS - 1, b, to, own, line, column);
            }
        }
    }
}

/* Of one input. `outputs` is a constant. */
INLINE void add_products(int outputs, qd_stencil_band b, float *totals, const float *x,
                         const float *dy)
{
    vector sums[GRADIENT_OUTPUTS][TAPS];
    size_t area = (size_t)b.height * b.width, filter = (size_t)b.inputs * TAPS * LANES;
    UNROLLED
    for (int o = 0; o < outputs; o++) {
        UNROLLED
        for (int tap = 0; tap < TAPS; tap++)
            sums[o][tap] = load(totals + o * filter + tap * LANES, LANES);
    }
    for (int line = 0; line < b.lines; line++, x += b.pitch, dy += b.width) {
        for (int column = 0; column < b.width; column += LANES) {
            vector slopes[GRADIENT_OUTPUTS];
            UNROLLED
            for (int o = 0; o < outputs; o++)
                slopes[o] = load(dy + o * area + column, b.width - column);
            UNROLLED
            for (int tap = 0; tap < TAPS; tap++) {
                vector in = load_once(x + tap / SIDE * b.pitch + column + tap % SIDE - 1);
                UNROLLED
                for (int o = 0; o < outputs; o++)
                    sums[o][tap] += slopes[o] * in;
            }
        }
    }
    UNROLLED
    for (int o = 0; o < outputs; o++) {
        UNROLLED
        for (int tap = 0; tap < TAPS; tap++)
            store(totals + o * filter + tap * LANES, sums[o][tap], LANES);
    }
}

UNCHECKED static void add_gradient(const qd_stencil_band *band, float *sums, const float *dy)
{
    qd_stencil_band b = *band;
    for (int o = 0; o < b.outputs; o += GRADIENT_OUTPUTS) {
        const float *slopes = dy + ((size_t)o * b.height + b.first) * b.width;
        for (int input = 0, left = b.outputs - o; input < b.inputs; input++) {
            float *totals = sums + ((size_t)o * b.inputs + input) * TAPS * LANES;
            const float *x = b.padded + input * b.plane;
            if (left == 1 || GRADIENT_OUTPUTS == 1)
                add_products(1, b, totals, x, slopes);
            else if (left < GRADIENT_OUTPUTS)
                add_products(GRADIENT_OUTPUTS - 1, b, totals, x, slopes);
            else
                add_products(GRADIENT_OUTPUTS, b, totals, x, slopes);
        }
    }
}

const qd_stencil_loops QD_STENCIL = {LANES, pad, apply, add_gradient};
