#include "master/eval/classifier.h"

#include "common/base/interrupt.h"
#include "common/base/rng_keys.h"
#include "common/graph/ops.h"
#include "common/model/presets.h"
#include "common/net/adam.h"
#include "common/score/extractor.h"

#include <stdlib.h>

enum { BATCH = 64, FEWEST_STEPS = 100, MOST_STEPS = 1500, MOST_PASSES = 10 };
static const double FIRST_LEARNING_RATE = 0.004; /* it falls to 0 in a straight line */

enum { STATE, PICK, LOGITS, DLOGITS, GRADIENT, BINDING_COUNT };

typedef struct {
    const qd_dataset *data;
    int classes;
    qd_net net;
    qd_arena arena;
    qd_program program;
    qd_value dlogits; /* the program stops before this input, for the host to fill it */
    qd_span bindings[BINDING_COUNT], workspace, adam_step;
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

static void plan_step(training *l)
{
    qd_graph graph = {0};
    qd_output outputs[1 + QD_MAX_TRAINED_TENSORS];
    qd_value pick = qd_input(&graph, PICK, 0, (qd_extent){.fixed = QD_WORDS(qd_batch_pick)});
    qd_value samples = qd_load_batch(&graph, &l->data->samples, pick, l->data->shape);
    qd_value logits = qd_net_apply(&graph, &l->net, (qd_net_args){STATE, .x = samples});
    l->dlogits = qd_input_batch(&graph, DLOGITS, l->net.output);
    outputs[0] = (qd_output){logits, LOGITS};
    int count = qd_net_gradient(&graph, &l->net, STATE, &(qd_cotangent){logits, l->dlogits}, 1,
                                GRADIENT, outputs + 1);
    qd_program_init(&l->program, &l->arena, &graph, outputs, 1 + count, BATCH);
    l->workspace = qd_arena_take(&l->arena, 1, l->program.workspace_words);
}

static bool take_step(training *l, int step, int steps, int *right, qd_error *err)
{
    qd_backend *backend = l->data->backend;
    uint32_t count = l->data->samples.count, seen = (uint32_t)step * BATCH;
    qd_batch_pick pick = {qd_key_for(0, 1, (int)(seen / count), QD_FOR_EXTRACTOR), seen % count,
                          true};
    qd_program_args forward = {1, BATCH, l->workspace, l->bindings, .end = l->dlogits};
    qd_program_args backward = {1, BATCH, l->workspace, l->bindings, .first = l->dlogits};
    size_t logit_count = (size_t)BATCH * l->classes;
    backend->ops->upload(backend, l->bindings[PICK], &pick, QD_WORDS(pick));
    qd_program_run(&l->program, forward);
    if (!backend->ops->download(backend, l->host_logits, l->bindings[LOGITS], logit_count, err))
        return false;
    for (uint32_t row = 0; row < BATCH; row++) {
        int label =
            qd_dataset_label(l->data, qd_shuffled(pick.key, (pick.first + row) % count, count));
        *right += cross_entropy_gradient(l->host_logits + row * l->classes, l->classes, label);
    }
    backend->ops->upload(backend, l->bindings[DLOGITS], l->host_logits, logit_count);
    qd_program_run(&l->program, backward);
    qd_adam rule = qd_adam_rule(0.9, 0.999);
    qd_adam_step move =
        qd_adam_step_at(rule, FIRST_LEARNING_RATE * (steps - step) / steps, step + 1, 0);
    backend->ops->upload(backend, l->adam_step, &move, QD_WORDS(move));
    backend->ops->adam(backend, 1, qd_adam_state_in(l->bindings[STATE], l->net.words, false),
                       l->bindings[GRADIENT], l->adam_step, l->net.words, rule);
    return qd_interrupt_check(err);
}

bool qd_classifier_train(const qd_dataset *data, qd_bytes *out, double *accuracy, qd_error *err)
{
    qd_backend *backend = data->backend;
    int classes = data->classes;
    training l = {.data = data, .classes = classes, .arena.backend = backend};
    if (!qd_preset_extractor(&l.net, data->shape, classes, err))
        return false;
    plan_step(&l);
    l.bindings[STATE] = qd_arena_take(&l.arena, 1, QD_AVERAGE * l.net.words);
    l.bindings[GRADIENT] = qd_arena_take(&l.arena, 1, l.net.words);
    l.bindings[DLOGITS] = qd_arena_take(&l.arena, 1, (size_t)BATCH * classes);
    l.bindings[LOGITS] = qd_arena_take(&l.arena, 1, (size_t)BATCH * classes);
    l.bindings[PICK] = qd_arena_take(&l.arena, 1, QD_WORDS(qd_batch_pick));
    l.adam_step = qd_arena_take(&l.arena, 1, QD_WORDS(qd_adam_step));
    l.host_logits = qd_alloc(BATCH, classes * sizeof(float), err);
    bool ok = l.host_logits && qd_arena_check(&l.arena, err) &&
              qd_net_initialise(&l.net, backend, l.bindings[STATE],
                                qd_key_for(0, 0, 0, QD_FOR_EXTRACTOR), err);

    int64_t wanted = (int64_t)data->samples.count * MOST_PASSES / BATCH;
    int steps = (int)QD_MAX(FEWEST_STEPS, QD_MIN(wanted, MOST_STEPS)), counted = steps / 10,
        right = 0;
    for (int step = 0; ok && step < steps; step++) {
        if (step == steps - counted)
            right = 0;
        ok = take_step(&l, step, steps, &right, err);
    }
    *accuracy = (double)right / counted / BATCH;
    ok = ok && qd_extractor_encode_network(out, QD_FEATURES_HIDDEN, &l.net, backend,
                                           l.bindings[STATE], err);
    free(l.host_logits);
    qd_arena_release(&l.arena);
    return ok;
}
