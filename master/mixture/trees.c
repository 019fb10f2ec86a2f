#include "master/mixture/trees.h"

#include <math.h>
#include <stdlib.h>

void qd_bin_row(const double *edges, int columns, const double *values, uint8_t *bins)
{
    for (int i = 0; i < columns; i++, edges += QD_EDGES) {
        int below = 0;
        for (int half = QD_BINS / 2; half; half /= 2)
            below += below + half <= QD_EDGES && edges[below + half - 1] < values[i] ? half : 0;
        bins[i] = isnan(values[i]) ? QD_BLANK_BIN : (uint8_t)below;
    }
}

bool qd_trees_init(qd_trees *trees, int capacity, qd_error *err)
{
    *trees = (qd_trees){0, qd_alloc(capacity, QD_FORKS * sizeof *trees->columns, err),
                        qd_alloc(capacity, QD_FORKS * QD_BINS / 8, err),
                        qd_alloc(capacity, QD_LEAVES * sizeof *trees->leaves, err)};
    return trees->columns && trees->bits && trees->leaves;
}

void qd_trees_release(qd_trees *trees)
{
    free(trees->columns);
    free(trees->bits);
    free(trees->leaves);
    *trees = (qd_trees){0};
}

/* A block of rows goes down a tree level by level, so that their loads overlap. */
void qd_trees_add(const qd_trees *trees, int first, const uint8_t *bins, size_t rows, int columns,
                  float *scores)
{
    enum { BLOCK = 256 };
    for (size_t start = 0; start < rows; start += BLOCK) {
        size_t count = QD_MIN(rows - start, BLOCK);
        const uint8_t *block = bins + start * columns;
        for (size_t tree = first; tree < (size_t)trees->count; tree++) {
            const int32_t *asked = trees->columns + tree * QD_FORKS;
            const uint8_t *bits = trees->bits + tree * QD_FORKS * (QD_BINS / 8);
            unsigned nodes[BLOCK] = {0};
            for (int level = 0; level < QD_TREE_DEPTH; level++) {
                for (size_t row = 0; row < count; row++) {
                    unsigned node = nodes[row], bin = block[row * columns + asked[node]];
                    nodes[row] =
                        2 * node + 1 + (bits[node * (QD_BINS / 8) + bin / 8] >> bin % 8 & 1);
                }
            }
            for (size_t row = 0; row < count; row++)
                scores[start + row] += trees->leaves[tree * QD_LEAVES + nodes[row] - QD_FORKS];
        }
    }
}
