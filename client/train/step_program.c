#include "client/train/step_program.h"

#include "client/train/step_rules.h"
#include "common/graph/ops.h"
#include "common/net/penalty.h"
#include "common/score/resnet.h"

typedef struct {
    qd_graph graph;
    const qd_context *context;
    qd_role mover;
    bool penalised;
    qd_value keys, pick;
    qd_value labels; /* the real batch's, which the generated one gets too */
} step;

static qd_value from_plan(step *s, size_t offset, size_t words)
{
    return qd_input(&s->graph, QD_STEP_PLAN, offset, (qd_extent){.fixed = words});
}

static qd_value apply(step *s, qd_role role, qd_value x, qd_value labels, qd_value pretrained)
{
    bool moves = role == s->mover;
    return qd_net_apply(&s->graph, &s->context->nets[role],
                        (qd_net_args){moves ? QD_STEP_OWN_WEIGHTS : QD_STEP_OPPONENT,
                                      moves ? QD_TRAIN : QD_TRAIN_FROZEN, x, labels, s->keys, role,
                                      .pretrained = pretrained});
}

/* 0 unless the discriminator reads them. */
static qd_value pretrained_features(step *s, qd_value x)
{
    return s->context->nets[QD_DISCRIMINATOR].pretrained
               ? qd_resnet_apply(&s->graph, QD_STEP_RESNET, x, QD_RESNET_STAGES)
               : 0;
}

static qd_value discriminate(step *s, qd_value x)
{
    return apply(s, QD_DISCRIMINATOR, x, s->labels, pretrained_features(s, x));
}

static qd_value generate(step *s)
{
    qd_value noise = qd_normal(&s->graph, s->keys, s->context->nets[QD_GENERATOR].input);
    return qd_reshape(&s->graph, apply(s, QD_GENERATOR, noise, s->labels, 0),
                      s->context->data.shape);
}

/* The gradient of one batch's mean loss, with respect to its logits. */
static qd_value loss_gradient(step *s, qd_value logits, float target)
{
    qd_value choice = from_plan(s, QD_MOVE_OFFSET(s->mover, loss), QD_WORDS(qd_loss_choice));
    qd_value total = qd_input(&s->graph, QD_STEP_LOSS, 0, (qd_extent){.fixed = 1});
    return qd_loss(&s->graph, logits, choice, total, target,
                   1.0F / (float)s->context->workload.rows);
}

static qd_value load_real(step *s)
{
    return qd_load_batch(&s->graph, &s->context->samples, s->pick, s->context->data.shape);
}

/* `stream` tells apart the batches of one step. Only RGB has a saturation. */
static qd_value augment(step *s, qd_value x, uint32_t stream)
{
    const qd_augment_settings *on = &s->context->config->trainer.augment;
    uint32_t kinds = on->brightness * QD_BRIGHTNESS | on->contrast * QD_CONTRAST |
                     on->translation * QD_TRANSLATION | on->cutout * QD_CUTOUT;
    if (on->saturation && s->context->data.shape.channels == 3)
        kinds |= QD_SATURATION;
    return kinds ? qd_augment(&s->graph, x, s->keys, stream, kinds, (float)on->probability) : x;
}

static qd_value subtract(qd_graph *g, qd_value a, qd_value b)
{
    return qd_add(g, a, qd_scale(g, b, -1));
}

static int generator_losses(step *s, qd_cotangent *losses)
{
    qd_value logits = discriminate(s, augment(s, generate(s), 0));
    if (qd_loss_is_relativistic(s->context->config))
        logits = subtract(&s->graph, logits, discriminate(s, augment(s, load_real(s), 1)));
    losses[0] = (qd_cotangent){logits, loss_gradient(s, logits, 1)};
    return 1;
}

/* The real and the generated batch go through the discriminator together. */
static int discriminator_losses(step *s, qd_cotangent *losses)
{
    qd_graph *g = &s->graph;
    const qd_context *context = s->context;
    const qd_trainer_settings *trainer = &context->config->trainer;
    qd_value generated = generate(s);
    qd_value x = augment(s, qd_join_batches(g, load_real(s), generated), 0);
    qd_value features = pretrained_features(s, x);
    if (features) /* the penalties are of this copy, and so leave out the pretrained network */
        x = qd_scale(g, x, 1);
    qd_value logits = apply(s, QD_DISCRIMINATOR, x,
                            s->labels ? qd_join_batches(g, s->labels, s->labels) : 0, features);
    qd_value of_real = qd_batches(g, logits, 0, 1), of_generated = qd_batches(g, logits, 1, 1);
    bool paired = qd_loss_is_relativistic(context->config);
    qd_value on_real = loss_gradient(s, paired ? subtract(g, of_real, of_generated) : of_real, 1);
    qd_value on_generated = paired ? qd_scale(g, on_real, -1) : loss_gradient(s, of_generated, 0);
    losses[0] = (qd_cotangent){logits, qd_join_batches(g, on_real, on_generated)};
    if (!s->penalised)
        return 1;
    const double weights[] = {trainer->r1_weight * trainer->penalty_period,
                              trainer->r2_weight * trainer->penalty_period};
    losses[1] = qd_gradient_penalty(g, x, logits, weights, context->workload.rows);
    return 2;
}

void qd_step_program_init(qd_program *program, qd_arena *arena, const qd_context *context,
                          qd_role mover, bool penalised, int shards)
{
    step s = {.context = context, .mover = mover, .penalised = penalised};
    s.keys = from_plan(&s, QD_MOVE_OFFSET(mover, noise), QD_WORDS(qd_key));
    s.pick = from_plan(&s, offsetof(qd_step_plan, real) / 4, QD_WORDS(qd_batch_pick));
    if (context->labels.mem)
        s.labels = qd_load_batch(&s.graph, &context->labels, s.pick, QD_LABEL_SHAPE);
    qd_cotangent losses[2];
    qd_output outputs[QD_MAX_TRAINED_TENSORS];
    int count = (mover == QD_GENERATOR ? generator_losses : discriminator_losses)(&s, losses);
    count = qd_net_gradient(&s.graph, &context->nets[mover], QD_STEP_OWN_WEIGHTS, losses, count,
                            QD_STEP_GRADIENT, outputs);
    qd_program_init(program, arena, &s.graph, outputs, count, context->workload.rows / shards);
}
