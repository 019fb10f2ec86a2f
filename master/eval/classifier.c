#include "master/eval/classifier.h"

#include "common/base/interrupt.h"
#include "common/base/rng_keys.h"
#include "common/model/presets.h"
#include "common/net/adam.h"
#include "common/net/pass.h"
#include "common/score/extractor.h"

#include <stdlib.h>

enum { BATCH = 64, FEWEST_STEPS = 100, MOST_STEPS = 1500, MOST_PASSES = 10 };
static const double FIRST_LEARNING_RATE = 0.004; /* it falls to 0 in a straight line */

typedef struct {
    const qd_dataset *data;
    int classes;
    qd_net net;
    qd_arena arena;
    qd_pass pass;
    qd_span state, gradient, samples, logits, pick, adam_step;
    float *host_logits;
} training;

/* Replaces a sample's logits by the gradient of the batch's mean cross-entropy. Says whether they
 * named its class. */
static bool cross_entropy_gradient(float *logits, int classes, int label)
{
    int best = 0;
    for (int c = 1; c < classes; c++)
        best = logits[c] > logits[best] ? c : best;
    double highest = logits[best], sum = 0;
    for (int c = 0; c < classes; c++)
        sum += exp(logits[c] - highest);
    for (int c = 0; c < classes; c++)
        logits[c] = (float)((exp(logits[c] - highest) / sum - (c == label)) / BATCH);
    return best == label;
}

static bool take_step(training *l, int step, int steps, int *right, qd_error *err)
{
    qd_backend *backend = l->data->backend;
    uint32_t count = l->data->samples.count, seen = (uint32_t)step * BATCH;
    qd_batch_pick pick = {qd_key_for(0, 1, (int)(seen / count), QD_FOR_EXTRACTOR), seen % count,
                          true};
    qd_flow flow = {1, BATCH, l->state, l->samples, l->logits};
    size_t logit_count = (size_t)BATCH * l->classes;
    backend->ops->upload(backend, l->pick, &pick, QD_WORDS(pick));
    backend->ops->load_batch(backend, 1, l->samples, l->data->samples, l->pick, BATCH);
    qd_pass_forward(&l->pass, flow);
    if (!backend->ops->download(backend, l->host_logits, l->logits, logit_count, err))
        return false;
    for (uint32_t row = 0; row < BATCH; row++) {
        int label =
            qd_dataset_label(l->data, qd_shuffled(pick.key, (pick.first + row) % count, count));
        *right += cross_entropy_gradient(l->host_logits + row * l->classes, l->classes, label);
    }
    /* The last layer is linear, so its backward pass does not need the logits themselves. */
    backend->ops->upload(backend, l->logits, l->host_logits, logit_count);
    qd_pass_backward(&l->pass, flow, l->logits, l->gradient, (qd_span){0});
    qd_adam rule = qd_adam_rule(0.9, 0.999);
    qd_adam_step move =
        qd_adam_step_at(rule, FIRST_LEARNING_RATE * (steps - step) / steps, step + 1, 0);
    backend->ops->upload(backend, l->adam_step, &move, QD_WORDS(move));
    backend->ops->adam(backend, 1, qd_adam_state_in(l->state, l->net.words, false), l->gradient,
                       l->adam_step, l->net.words, rule);
    return qd_interrupt_check(err);
}

bool qd_classifier_train(const qd_dataset *data, qd_bytes *out, double *accuracy, qd_error *err)
{
    qd_backend *backend = data->backend;
    int classes = data->classes;
    training l = {.data = data, .classes = classes, .arena.backend = backend};
    if (!qd_preset_extractor(&l.net, data->shape, classes, err))
        return false;
    qd_pass_init(&l.pass, &l.arena, &l.net, 1, BATCH, true);
    l.state = qd_arena_take(&l.arena, 1, QD_AVERAGE * l.net.words);
    l.gradient = qd_arena_take(&l.arena, 1, l.net.words);
    l.samples = qd_arena_take(&l.arena, 1, (size_t)BATCH * data->samples.size);
    l.logits = qd_arena_take(&l.arena, 1, (size_t)BATCH * classes);
    l.pick = qd_arena_take(&l.arena, 1, QD_WORDS(qd_batch_pick));
    l.adam_step = qd_arena_take(&l.arena, 1, QD_WORDS(qd_adam_step));
    l.host_logits = qd_alloc(BATCH, classes * sizeof(float), err);
    bool ok =
        l.host_logits && qd_arena_check(&l.arena, err) &&
        qd_net_initialise(&l.net, backend, l.state, qd_key_for(0, 0, 0, QD_FOR_EXTRACTOR), err);

    int64_t wanted = (int64_t)data->samples.count * MOST_PASSES / BATCH;
    int steps = (int)QD_MAX(FEWEST_STEPS, QD_MIN(wanted, MOST_STEPS)), counted = steps / 10,
        right = 0;
    for (int step = 0; ok && step < steps; step++) {
        if (step == steps - counted)
            right = 0;
        ok = take_step(&l, step, steps, &right, err);
    }
    *accuracy = (double)right / counted / BATCH;
    ok = ok && qd_extractor_encode_network(out, QD_FEATURES_HIDDEN, &l.net, backend, l.state, err);
    free(l.host_logits);
    qd_arena_release(&l.arena);
    return ok;
}
