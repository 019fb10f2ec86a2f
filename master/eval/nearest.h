/* The training samples that other samples lie nearest to, by the Euclidean distance of their
 * values. */
#pragma once

#include "common/formats/dataset.h"
#include "master/eval/pairwise_distances.h"

typedef struct {
    uint32_t index;
    float distance, next_distance; /* infinite where there is no such sample */
} qd_match;

/* Searches all the data. With own[samples.count], each sample passes over the one at that index. */
bool qd_nearest_samples(const qd_dataset *data, qd_points samples, const uint32_t *own, int threads,
                        qd_match *matches, qd_error *err);

/* Fills `row` with what is compared of the data's sample, which `scratch` has room for. */
typedef void qd_row_reader(const void *context, uint32_t index, float *scratch, float *row);
/* The same search, among such rows. */
bool qd_nearest_rows(const qd_dataset *data, qd_row_reader *read, const void *context,
                     qd_points samples, const uint32_t *own, int threads, qd_match *matches,
                     qd_error *err);

/* A copy is far nearer to one training sample than to any other. */
static inline bool qd_match_is_copy(qd_match match)
{
    return 3 * match.distance <= match.next_distance;
}
