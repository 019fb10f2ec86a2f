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
} qd_mixture;

/* With room for `capacity` members. Release it whether or not this succeeds. */
bool qd_mixture_init(qd_mixture *mixture, const char *folder, int capacity, qd_error *err);
void qd_mixture_release(qd_mixture *mixture);
void qd_mixture_add(qd_mixture *mixture, const char *file, double weight);
/* One generator alone. Release the mixture whether or not this succeeds. */
bool qd_mixture_of_file(qd_mixture *mixture, const char *path, qd_error *err);

/* The names must need no quoting. */
bool qd_mixture_save(const qd_mixture *mixture, qd_error *err);
/* As "weights": {file: weight}. */
void qd_mixture_add_to(cJSON *object, const qd_mixture *mixture);
/* Whether the folder has a mixture.yml. */
bool qd_mixture_present(const char *folder);
/* Scales the weights to sum to 1. Release the mixture whether or not this succeeds. */
bool qd_mixture_load(qd_mixture *mixture, const char *folder, qd_error *err);
/* Scales the weights to sum to 1. If they cannot, the error names their origin. */
bool qd_mixture_normalise(qd_mixture *mixture, const char *origin, qd_error *err);

/* Gets samples[count, channels, height, width], the first of which has the number `first`. */
typedef bool qd_sample_sink(void *context, const float *samples, int first, int count,
                            qd_shape shape, qd_error *err);

typedef struct {
    int total;
    int block; /* the sink gets this many at a time, and fewer only at the end */
    qd_sampling_mode mode;
    qd_key key;
    int threads; /* optional, and without effect on the samples */
    /* For a one-hot table. Optional: says which rows are wanted, from their values. */
    bool (*wanted)(const void *context, const double *values);
    const void *wanted_context;
    bool strict; /* fails if hardly any row keeps the table's rules, where others drop the rules */

    /* The rest is optional, and not for a one-hot table. With `steps`, the samples are the frames
     * of interpolations, one after another. Each has that many, one generator and one class. */
    int steps;
    /* The classes that samples or interpolations take in turn, in place of the data's shares. */
    const int *classes;
    int class_count;
    int *labels; /* [block]: gets the classes of the samples that the sink is about to get */
} qd_sample_plan;

/* 1 for samples that are no interpolations. */
static inline int qd_plan_steps(const qd_sample_plan *plan)
{
    return QD_MAX(plan->steps, 1);
}

/* Draws the members' samples in a shuffled order. Those of a one-hot table are calibrated, and keep
 * its rules. Heeds qd_interrupted. */
bool qd_mixture_sample(const qd_mixture *mixture, qd_backend *backend, qd_sample_plan plan,
                       qd_sample_sink *sink, void *context, qd_error *err);
