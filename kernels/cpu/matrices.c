/* A few rows of a, read where they lie, meet one panel of b, with all of their sums in registers.
 */
#include "kernels/cpu/matrices.h"

#include "kernels/cpu/vector.h"
#include "kernels/error.h"

enum {
    ROWS = 6,
    MOST_ROWS = 8, /* for a panel of one vector, where six sums would wait for each other */
    VECTORS = REGISTERS / 8,
    PANEL = VECTORS * LANES,
    MAX_DEPTH = 512, /* of a panel that is to stay in the L2 cache */
};

/* Some rows and depths of a product, and one panel of its columns. */
typedef struct {
    qd_multiplication m;
    int depth, columns;
} block;

INLINE int whole_vectors(int columns)
{
    return (columns + LANES - 1) / LANES;
}

/* `rows` and `vectors` are constants. Past the last row it repeats that one, and stores nothing. */
INLINE void multiply_rows(int rows, int vectors, const block *k, int first)
{
    int present = QD_MIN(rows, k->m.rows - first);
    const float *a[MOST_ROWS], *b = k->m.b.values;
    vector sums[MOST_ROWS][VECTORS];
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
        int row = first + QD_MIN(i, present - 1);
        a[i] = k->m.a + k->m.a_rows[row];
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            sums[i][v] = (vector){0};
            __builtin_prefetch(k->m.c + k->m.c_rows[row] + v * LANES);
        }
    }
    const size_t *at = k->m.a_depths, *end = at + k->depth;
#pragma GCC unroll 2
    do {
        vector line[VECTORS];
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            line[v] = load(b + v * LANES, LANES);
        b += k->m.b.pitch;
#pragma GCC unroll 8
        for (int i = 0; i < rows; i++)
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                sums[i][v] += a[i][*at] * line[v];
    } while (++at < end);
    int last = k->m.whole_vectors ? LANES : k->columns - (vectors - 1) * LANES;
    bool accumulate = k->m.accumulate;
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
        if (i == present)
            break;
        float *c = k->m.c + k->m.c_rows[first + i];
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++, c += LANES) {
            int count = v < vectors - 1 ? LANES : last;
            store(c, accumulate ? sums[i][v] + load(c, count) : sums[i][v], count);
        }
    }
}

INLINE void multiply_panel(int vectors, const block *k)
{
    int first = 0;
    for (; vectors == 1 && k->m.rows - first > ROWS; first += MOST_ROWS)
        multiply_rows(MOST_ROWS, 1, k, first);
    for (; k->m.rows - first > 4; first += ROWS)
        multiply_rows(ROWS, vectors, k, first);
    if (k->m.rows - first > 2)
        multiply_rows(4, vectors, k, first);
    else if (k->m.rows > first)
        multiply_rows(2, vectors, k, first);
}

UNCHECKED static void multiply_block(const block *k)
{
    int vectors = whole_vectors(k->columns);
    if (vectors == 1)
        multiply_panel(1, k);
    else if (vectors == 2 || VECTORS == 2)
        multiply_panel(2, k);
    else if (vectors == 3)
        multiply_panel(VECTORS - 1, k);
    else
        multiply_panel(VECTORS, k);
}

static void multiply(const qd_multiplication *m)
{
    int blocks = (m->b.depth + MAX_DEPTH - 1) / MAX_DEPTH;
    int depth = (m->b.depth + blocks - 1) / blocks;
    for (int first = 0; first < m->b.depth; first += depth) {
        for (int column = 0; column < m->b.columns; column += PANEL) {
            block k = {*m, QD_MIN(depth, m->b.depth - first), QD_MIN(PANEL, m->b.columns - column)};
            k.m.c += column;
            k.m.a_depths += first;
            if (!m->b.pitch)
                k.m.b.pitch = (size_t)whole_vectors(k.columns) * LANES;
            k.m.b.values += (size_t)column * (m->b.pitch ? 1 : m->b.depth) + first * k.m.b.pitch;
            k.m.accumulate |= first > 0;
            multiply_block(&k);
        }
    }
}

/* Stores `lanes` of each row of `to`: those beyond `rows` are zeros. */
INLINE void transpose_part(float *to, size_t to_pitch, const float *from, size_t from_pitch,
                           int rows, int columns, int lanes)
{
    vector square[LANES];
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        square[i] = i < rows ? load(from + i * from_pitch, columns) : (vector){0};
    transpose_square(square);
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        if (i < columns)
            store(to + i * to_pitch, square[i], lanes);
}

UNCHECKED static void transpose_padded(float *to, size_t to_pitch, const float *from,
                                       size_t from_pitch, int rows, int columns, int padded_rows)
{
    for (int i = 0; i < rows; i += LANES) {
        for (int j = 0; j < columns; j += LANES) {
            float *corner = to + j * to_pitch + i;
            const float *source = from + i * from_pitch + j;
            if (i + LANES <= rows && j + LANES <= columns)
                transpose_part(corner, to_pitch, source, from_pitch, LANES, LANES, LANES);
            else
                transpose_part(corner, to_pitch, source, from_pitch, rows - i, columns - j,
                               padded_rows - i);
        }
    }
}

static void transpose(float *to, size_t to_pitch, const float *from, size_t from_pitch, int rows,
                      int columns)
{
    transpose_padded(to, to_pitch, from, from_pitch, rows, columns, rows);
}

INLINE void copy_padded(float *to, size_t to_pitch, const float *from, size_t from_pitch, int rows,
                        int columns, int padded_columns)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j += LANES)
            store(to + i * to_pitch + j, load(from + i * from_pitch + j, columns - j),
                  padded_columns - j);
}

static void copy(float *to, size_t to_pitch, const float *from, size_t from_pitch, int rows,
                 int columns)
{
    copy_padded(to, to_pitch, from, from_pitch, rows, columns, columns);
}

static void pack(qd_panels panels, int first, int depth, const float *b, size_t pitch,
                 bool transposed)
{
    for (int column = 0; column < panels.columns; column += PANEL) {
        int columns = QD_MIN(PANEL, panels.columns - column);
        int width = whole_vectors(columns) * LANES;
        float *to = panels.values + (size_t)column * panels.depth + (size_t)first * width;
        if (transposed)
            transpose_padded(to, width, b + column * pitch, pitch, columns, depth, width);
        else if (columns == PANEL)
            copy_padded(to, PANEL, b + column, pitch, depth, PANEL, PANEL);
        else
            copy_padded(to, width, b + column, pitch, depth, columns, width);
    }
}

const qd_matrices QD_MATRICES = {multiply, pack, transpose, copy};
