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
    qd_pass pass;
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
} qd_meter;

/* Borrows both; the generator is optional. Release the meter whether or not this succeeds. */
bool qd_meter_init(qd_meter *meter, const qd_extractor *extractor, const qd_net *generator,
                   qd_error *err);
void qd_meter_release(qd_meter *meter);

/* Empty moments of the right size. */
qd_moments *qd_meter_new_moments(const qd_meter *meter, qd_error *err);

/* Each adds `count` samples to the moments, and heeds qd_interrupted. */
bool qd_meter_add_real(qd_meter *meter, qd_samples samples, qd_batch_pick pick, int count,
                       qd_moments *moments, qd_error *err);
bool qd_meter_add_generated(qd_meter *meter, qd_span parameters, qd_key key, int count,
                            qd_moments *moments, qd_error *err);
