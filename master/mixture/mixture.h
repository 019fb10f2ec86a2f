/* A mixture as it is saved: a folder of generators, and their weights in mixture.yml. */
#pragma once

#include "common/base/shape.h"
#include "common/config/config.h"
#include "kernels/backend.h"

typedef struct {
    qd_path folder;
    int count;
    char (*files)[NAME_MAX + 1]; /* within the folder */
    double *weights;             /* summing to 1 */
} qd_blend;

/* With room for `capacity` members. Release it whether or not this succeeds. */
bool qd_blend_init(qd_blend *blend, const char *folder, int capacity, qd_error *err);
void qd_blend_release(qd_blend *blend);
void qd_blend_add(qd_blend *blend, const char *file, double weight);
/* One generator alone. Release the blend whether or not this succeeds. */
bool qd_blend_of_file(qd_blend *blend, const char *path, qd_error *err);

/* The names must need no quoting. */
bool qd_blend_save(const qd_blend *blend, qd_error *err);
/* As "weights": {file: weight}. */
void qd_blend_add_to(cJSON *object, const qd_blend *blend);
/* Whether the folder has a mixture.yml. */
bool qd_blend_present(const char *folder);
/* Scales the weights to sum to 1. Release the blend whether or not this succeeds. */
bool qd_blend_load(qd_blend *blend, const char *folder, qd_error *err);

/* Gets samples[count, channels, height, width], the first of which has the number `first`. */
typedef bool qd_sample_sink(void *context, const float *samples, int first, int count,
                            qd_shape shape, qd_error *err);

typedef struct {
    int total;
    int block; /* the sink gets this many at a time, and fewer only at the end */
    qd_sampling_mode mode;
    qd_key key;
} qd_sample_plan;

/* Draws the members' samples in a shuffled order. Heeds qd_interrupted. */
bool qd_blend_sample(const qd_blend *blend, qd_backend *backend, qd_sample_plan plan,
                     qd_sample_sink *sink, void *context, qd_error *err);
