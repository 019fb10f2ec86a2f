/* Measures the moments of real or generated samples, which take the same path. The features stay
 * on the device, which sums them a block at a time. One a thread. */
#pragma once

#include "common/net/sampler.h"
#include "common/score/extractor.h"
#include "common/score/moments.h"

typedef struct {
    const qd_extractor *extractor;
    qd_arena arena;
    qd_sampler sampler;
    qd_forward forward;
    qd_span pick, samples, output; /* of a chunk */
    qd_span features, logits;      /* of a block */
    qd_span ones, totals;
    int chunk_rows, block_rows, filled;
    float *host;
    double *centre;

    /* For the caller to set: the features of the next `wanted` samples go to `kept`, which moves
     * on past them. */
    float *kept;
    int wanted;
    /* Likewise, and optional: changes each chunk of generated samples before it is measured. */
    bool (*adjust)(const void *context, qd_backend *, qd_span samples, size_t words, qd_key,
                   qd_error *);
    /* Likewise: is asked after each chunk. */
    bool (*may_continue)(const void *context, qd_error *);
    const void *context;
} qd_feature_accumulator;

/* Borrows both; the generator is optional. Release the accumulator whether or not this succeeds. */
bool qd_feature_accumulator_init(qd_feature_accumulator *accumulator, const qd_extractor *extractor,
                                 const qd_net *generator, qd_error *err);
void qd_feature_accumulator_release(qd_feature_accumulator *accumulator);

/* Empty moments of the right size. */
qd_moments *qd_feature_accumulator_new_moments(const qd_feature_accumulator *accumulator,
                                               qd_error *err);

/* Each adds `count` samples to the moments, and heeds qd_interrupted. */
bool qd_feature_accumulator_add_real(qd_feature_accumulator *accumulator, qd_samples samples,
                                     qd_batch_pick pick, int count, qd_moments *moments,
                                     qd_error *err);
bool qd_feature_accumulator_add_generated(qd_feature_accumulator *accumulator, qd_span parameters,
                                          qd_key key, int count, qd_moments *moments,
                                          qd_error *err);
