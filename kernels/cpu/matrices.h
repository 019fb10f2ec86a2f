/* The loops behind convolutions, each on the calling thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The right-hand side of a product, [depth, columns], cut into panels of a few vectors' width so
 * that a product reads it in order. It takes qd_panels_size floats. */
typedef struct {
    float *values;
    int depth, columns;
    size_t pitch; /* unless it is 0, the values are a plain matrix, with rows of whole vectors */
} qd_panels;

static inline size_t qd_panels_size(int depth, int columns)
{
    return (size_t)depth * ((columns + 15) & ~15);
}

/* c = a * b, or c += a * b. Tables of offsets place the rows of c and every value of a, so that a
 * can be the overlapping patches of images without a copy, which no library's product allows:
 *   c[c_rows[i] + j] = the sum over p of a[a_rows[i] + a_depths[p]] * b[p, j]
 * With `accumulate` the rows of c may overlap. */
typedef struct {
    float *c;
    const float *a;
    const size_t *c_rows, *a_rows, *a_depths;
    int rows;
    qd_panels b;
    bool accumulate;
    bool whole_vectors; /* the rows of c have room for the zeros that fill up the panels */
} qd_multiplication;

/* A pitch is the distance between the stored rows of a matrix. */
typedef struct {
    void (*multiply)(const qd_multiplication *);
    /* Fills `depth` rows of the panels, from `first` on. A transposed b is [columns, depth]. */
    void (*pack)(qd_panels, int first, int depth, const float *b, size_t pitch, bool transposed);
    /* to[columns, rows] = from[rows, columns] */
    void (*transpose)(float *to, size_t to_pitch, const float *from, size_t from_pitch, int rows,
                      int columns);
    void (*copy)(float *to, size_t to_pitch, const float *from, size_t from_pitch, int rows,
                 int columns);
} qd_matrices;

extern const qd_matrices qd_matrices_portable, qd_matrices_avx2, qd_matrices_avx512;
