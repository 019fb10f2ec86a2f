/* Toom and Cook's matrices for F(4, 3) and F(4, 2). In one dimension, with the matrices X, Y and F
 * of the three operands, y = Y^T (F filter * X x). Each row belongs to one interpolation point, and
 * the last to infinity. */
#include "kernels/cpu/winograd_transforms.h"

#include "kernels/cpu/vector.h"

#include <stdbool.h>

enum { MOST = 6 };

#define UNROLLED _Pragma("GCC unroll 6")

typedef float matrix[MOST][MOST];

/* F(4, 3) takes 0, +-A and +-B, which round less than the usual +-1 and +-2. */
#define A 0.75F
#define B 1.5F
#define X_ROW(p, other)                                                                            \
    {                                                                                              \
        0, -(p) * (other) * (other), -(other) * (other), p, 1                                      \
    }
#define Y_ROW(p)                                                                                   \
    {                                                                                              \
        1, p, (p) * (p), (p) * (p) * (p)                                                           \
    }
#define FILTER_ROW(p, scale)                                                                       \
    {                                                                                              \
        1 / (scale), (p) / (scale), (p) * (p) / (scale)                                            \
    }
#define SCALE(p, other) (2 * (p) * (p) * ((p) * (p) - (other) * (other)))
/* F(4, 2) takes 0, +-1 and 2. */

/* clang-format off */
static const matrix matrices[2][3] = {
    {{{A * A * B * B, 0, -A * A - B * B, 0, 1}, X_ROW(A, B), X_ROW(-A, B), X_ROW(B, A),
      X_ROW(-B, A), {0, A * A * B * B, 0, -A * A - B * B, 0, 1}},
     {{1}, Y_ROW(A), Y_ROW(-A), Y_ROW(B), Y_ROW(-B), {0, 0, 0, 1}},
     {{1 / (A * A * B * B)}, FILTER_ROW(A, SCALE(A, B)), FILTER_ROW(-A, SCALE(A, B)),
      FILTER_ROW(B, SCALE(B, A)), FILTER_ROW(-B, SCALE(B, A)), {0, 0, 1}}},
    {{{2, -1, -2, 1}, {0, -2, -1, 1}, {0, 2, -3, 1}, {0, -1, 0, 1}, {0, 2, -1, -2, 1}},
     {{1}, Y_ROW(1), Y_ROW(-1), Y_ROW(2), {0, 0, 0, 1}},
     {{0.5F}, {-0.5F, -0.5F}, {-1.0F / 6, 1.0F / 6}, {1.0F / 6, 1.0F / 3}, {0, 1}}},
};
/* clang-format on */

/* All of it is constant where it is used, so that only the terms that are not 0 remain. */
typedef struct {
    const matrix *m;
    int inputs, outputs;
    bool adjoint;
} linear_map;

/* Output `i` of the map. Starting from a term whose factor is 1 saves a product. */
INLINE vector output_of(linear_map map, int i, const vector *in)
{
    float factors[MOST];
    int first = -1;
    UNROLLED
    for (int j = 0; j < map.inputs; j++) {
        factors[j] = map.adjoint ? (*map.m)[j][i] : (*map.m)[i][j];
        if (factors[j] == 1 || (factors[j] != 0 && first < 0))
            first = j;
    }
    vector sum = factors[first] * in[first];
    UNROLLED
    for (int j = 0; j < map.inputs; j++)
        if (factors[j] != 0 && j != first)
            sum += factors[j] * in[j];
    return sum;
}

typedef struct {
    float *corner;
    size_t down, across;
} square;

INLINE void transform_square(linear_map map, square to, square from, bool add)
{
    vector half[MOST][MOST];
    UNROLLED
    for (int row = 0; row < map.inputs; row++) {
        vector in[MOST];
        UNROLLED
        for (int j = 0; j < map.inputs; j++)
            in[j] = load(from.corner + row * from.down + j * from.across, LANES);
        UNROLLED
        for (int i = 0; i < map.outputs; i++)
            half[i][row] = output_of(map, i, in);
    }
    UNROLLED
    for (int column = 0; column < map.outputs; column++) {
        UNROLLED
        for (int i = 0; i < map.outputs; i++) {
            float *at = to.corner + i * to.down + column * to.across;
            vector value = output_of(map, i, half[column]);
            store(at, add ? value + load(at, LANES) : value, LANES);
        }
    }
}

INLINE void transform(int stride, qd_winograd_operand operand, bool adjoint, qd_winograd_tiles t)
{
    int taps = stride == 1 ? 3 : 2, points = QD_WINOGRAD_TILE + taps - 1;
    int side = operand == QD_WINOGRAD_X   ? points
               : operand == QD_WINOGRAD_Y ? QD_WINOGRAD_TILE
                                          : taps;
    int spread = operand == QD_WINOGRAD_Y ? 1 : stride;
    linear_map map = {&matrices[stride - 1][operand], adjoint ? points : side,
                      adjoint ? side : points, adjoint};
    for (int row = 0; row < t.down; row++, t.plane += t.line * spread * QD_WINOGRAD_TILE) {
        for (int column = 0; column < t.across; column++, t.points += t.per_tile) {
#pragma GCC unroll 1
            for (int phase = 0; phase < spread * spread; phase++) {
                square values = {t.plane + column * t.step + phase / 2 * t.line + phase % 2 * LANES,
                                 spread * t.line, spread * LANES};
                square transformed = {t.points + phase * t.phase, points * t.point, t.point};
                transform_square(map, adjoint ? values : transformed,
                                 adjoint ? transformed : values,
                                 adjoint && operand == QD_WINOGRAD_X);
            }
        }
    }
}

#define DEFINE(name, stride, operand)                                                              \
    UNCHECKED static void name##_forward(const qd_winograd_tiles *t)                               \
    {                                                                                              \
        transform(stride, operand, false, *t);                                                     \
    }                                                                                              \
    UNCHECKED static void name##_adjoint(const qd_winograd_tiles *t)                               \
    {                                                                                              \
        transform(stride, operand, true, *t);                                                      \
    }

DEFINE(x, 1, QD_WINOGRAD_X)
DEFINE(y, 1, QD_WINOGRAD_Y)
DEFINE(filters, 1, QD_WINOGRAD_FILTERS)
DEFINE(strided_x, 2, QD_WINOGRAD_X)
DEFINE(strided_y, 2, QD_WINOGRAD_Y)
DEFINE(strided_filters, 2, QD_WINOGRAD_FILTERS)

/* The runs are short and far apart, so the processor does not foresee them. */
INLINE void prefetch(qd_winograd_runs r, int first, int rows)
{
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        if (i < rows)
            __builtin_prefetch(r.runs + i * r.pitch + first + r.ahead, 0, 2);
}

INLINE void gather_square(qd_winograd_runs r, int first, int rows, int count)
{
    vector lanes[LANES];
    prefetch(r, first, rows);
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        lanes[i] = i < rows ? load(r.runs + i * r.pitch + first, count) : (vector){0};
    transpose_square(lanes);
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        if (i < count)
            store(r.vectors + r.places[first + i], lanes[i], LANES);
}

INLINE void scatter_square(qd_winograd_runs r, int first, int rows, int count)
{
    vector lanes[LANES];
    prefetch(r, first, rows);
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        lanes[i] = i < count ? load(r.vectors + r.places[first + i], LANES) : (vector){0};
    transpose_square(lanes);
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        if (i < rows)
            store(r.runs + i * r.pitch + first, lanes[i], count);
}

UNCHECKED static void gather(const qd_winograd_runs *runs)
{
    qd_winograd_runs r = *runs;
    for (int first = 0; first < r.count; first += LANES)
        if (r.rows >= LANES && first + LANES <= r.count)
            gather_square(r, first, LANES, LANES);
        else
            gather_square(r, first, r.rows, r.count - first);
}

UNCHECKED static void scatter(const qd_winograd_runs *runs)
{
    qd_winograd_runs r = *runs;
    for (int first = 0; first < r.count; first += LANES)
        if (r.rows >= LANES && first + LANES <= r.count)
            scatter_square(r, first, LANES, LANES);
        else
            scatter_square(r, first, r.rows, r.count - first);
}

const qd_winograd_transforms QD_WINOGRAD = {
    LANES,
    gather,
    scatter,
    {{{x_forward, x_adjoint}, {y_forward, y_adjoint}, {filters_forward, filters_adjoint}},
     {{strided_x_forward, strided_x_adjoint},
      {strided_y_forward, strided_y_adjoint},
      {strided_filters_forward, strided_filters_adjoint}}},
};
