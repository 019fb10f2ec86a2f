#include "client/train/gradient_trainer.h"

#include "client/train/selection.h"
#include "common/base/rng_keys.h"

#include <string.h>

/* The values of one network's layer must be countable in an int, which is also cuDNN's limit. */
static size_t largest_batch(const qd_context *context)
{
    int widest = 1;
    for (const qd_net *net = context->nets; net < context->nets + QD_ROLE_COUNT; net++)
        for (const qd_layer *layer = net->layers; layer < net->layers + net->count; layer++)
            widest = QD_MAX(widest, QD_MAX(qd_shape_size(layer->in), qd_shape_size(layer->out)));
    return INT32_MAX / QD_MAX_BATCHES / widest;
}

bool qd_gradient_trainer_init(qd_gradient_trainer *gradient_trainer, const qd_context *context,
                              qd_offspring_group *offspring, int cells, qd_error *err)
{
    const qd_net *nets = context->nets;
    int members = cells * context->population;
    size_t rows = context->workload.rows, batch = rows * context->data.samples.size;
    *gradient_trainer = (qd_gradient_trainer){
        .context = context, .offspring = offspring, .arena.backend = context->backend};
    qd_arena *arena = &gradient_trainer->arena;
    if (rows > largest_batch(context))
        return qd_reject(err, "these networks take batches of at most %zu samples, not %zu",
                         largest_batch(context), rows);
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        gradient_trainer->gradients[role] = qd_arena_take(arena, members, nets[role].trained_words);
        /* A discriminator sees the real and the generated batch in one pass. */
        qd_pass_init(&gradient_trainer->passes[role], arena, &nets[role], members,
                     (int)(role == QD_GENERATOR ? rows : 2 * rows), true);
    }
    if (context->population + offspring->guests > 1)
        gradient_trainer->opponents =
            qd_arena_take(arena, members, QD_MAX(nets[0].words, nets[1].words));
    if (context->config->trainer.max_gradient_norm > 0)
        gradient_trainer->squared_norms = qd_arena_take(arena, members, 1 + QD_SCRATCH_WORDS);
    gradient_trainer->noise =
        qd_arena_take(arena, members, rows * qd_shape_size(nets[QD_GENERATOR].input));
    gradient_trainer->samples = qd_arena_take(arena, members, 2 * batch);
    gradient_trainer->dsamples = qd_arena_take(arena, members, batch);
    gradient_trainer->logits = qd_arena_take(arena, members, 2 * rows);
    gradient_trainer->dlogits = qd_arena_take(arena, members, 2 * rows);
    gradient_trainer->schedule =
        qd_arena_take(arena, members * QD_SCHEDULE_STEPS, QD_WORDS(qd_step_plan));
    gradient_trainer->plan = qd_arena_take(arena, members, QD_WORDS(qd_step_plan));
    gradient_trainer->plan.stride = QD_WORDS(qd_step_plan);
    gradient_trainer->losses = qd_arena_take(arena, members, QD_ROLE_COUNT);
    gradient_trainer->host_schedule =
        qd_arena_host(arena, members, QD_SCHEDULE_STEPS * sizeof(qd_step_plan));
    gradient_trainer->host_losses =
        qd_arena_host(arena, members * gradient_trainer->losses.stride, sizeof(float));
    return qd_arena_check(arena, err);
}

static void forget_recordings(qd_gradient_trainer *gradient_trainer)
{
    qd_backend *backend = gradient_trainer->arena.backend;
    for (size_t i = 0; i < QD_COUNT(gradient_trainer->recordings); i++) {
        if (gradient_trainer->recordings[i])
            backend->ops->recording_free(backend, gradient_trainer->recordings[i]);
        gradient_trainer->recordings[i] = NULL;
    }
}

void qd_gradient_trainer_release(qd_gradient_trainer *gradient_trainer)
{
    forget_recordings(gradient_trainer);
    qd_arena_release(&gradient_trainer->arena);
    *gradient_trainer = (qd_gradient_trainer){0};
}

/* Where a field of this role's move lies in each member's current plan. */
#define MOVE(gradient_trainer, role, field)                                                        \
    qd_span_at((gradient_trainer)->plan, (role)*QD_WORDS(struct qd_step_inputs) +                  \
                                             offsetof(struct qd_step_inputs, field) / 4)

/* The networks of `role` during the step of `mover`: the children themselves, or their opponents.
 */
static qd_flow flow_of(const qd_gradient_trainer *s, qd_role role, qd_role mover)
{
    qd_flow flow = {.members = s->members,
                    .rows = s->context->workload.rows,
                    .parameters = s->offspring->states[role],
                    .mode = role == mover ? QD_TRAIN : QD_TRAIN_FROZEN,
                    .batches = 1,
                    .keys = MOVE(s, mover, noise),
                    .stream = role,
                    .momentum = QD_NORM_MOMENTUM};
    if (role != mover && s->opponents.mem) {
        qd_backend *backend = s->context->backend;
        backend->ops->gather_members(backend, s->members, s->opponents, flow.parameters,
                                     MOVE(s, mover, opponent), s->context->nets[role].words);
        flow.parameters = s->opponents;
    }
    return flow;
}

/* Fills the second half of the samples. */
static qd_flow generate(const qd_gradient_trainer *s, qd_role mover)
{
    const qd_context *context = s->context;
    qd_flow flow = flow_of(s, QD_GENERATOR, mover);
    flow.input = s->noise;
    flow.output = qd_span_at(s->samples, (size_t)flow.rows * context->data.samples.size);
    context->backend->ops->normal(context->backend, s->members, s->noise, flow.keys,
                                  (size_t)flow.rows *
                                      qd_shape_size(context->nets[QD_GENERATOR].input));
    qd_pass_forward(&s->passes[QD_GENERATOR], flow);
    return flow;
}

static qd_flow discriminate(const qd_gradient_trainer *s, qd_role mover, qd_span samples,
                            int batches)
{
    qd_flow flow = flow_of(s, QD_DISCRIMINATOR, mover);
    flow.input = samples;
    flow.output = s->logits;
    flow.batches = batches;
    flow.rows *= batches;
    qd_pass_forward(&s->passes[QD_DISCRIMINATOR], flow);
    return flow;
}

/* The loss of one batch's logits, from row `first` on. */
static void take_loss(const qd_gradient_trainer *s, qd_role role, size_t first, float target)
{
    qd_backend *backend = s->context->backend;
    int rows = s->context->workload.rows;
    backend->ops->loss(backend, s->members, qd_span_at(s->losses, role),
                       qd_span_at(s->dlogits, first), qd_span_at(s->logits, first),
                       MOVE(s, role, loss), rows, target, 1.0F / (float)rows);
}

static void descend(const qd_gradient_trainer *s, qd_role role)
{
    const qd_context *context = s->context;
    qd_backend *backend = context->backend;
    const qd_net *net = &context->nets[role];
    qd_adam_state state =
        qd_adam_state_in(s->offspring->states[role], net->words, context->pool[role].averaged);
    state.squared_norm = s->squared_norms;
    if (state.squared_norm.mem)
        backend->ops->sum_squares(backend, s->members, state.squared_norm, s->gradients[role],
                                  net->trained_words);
    backend->ops->adam(backend, s->members, state, s->gradients[role], MOVE(s, role, adam),
                       net->trained_words, qd_optimizer_rule(context->config, role));
}

static void step_generators(const qd_gradient_trainer *s)
{
    const qd_span none = {0};
    qd_flow made = generate(s, QD_GENERATOR),
            judged = discriminate(s, QD_GENERATOR, made.output, 1);
    take_loss(s, QD_GENERATOR, 0, 1);
    qd_pass_backward(&s->passes[QD_DISCRIMINATOR], judged, s->dlogits, none, s->dsamples);
    qd_pass_backward(&s->passes[QD_GENERATOR], made, s->dsamples, s->gradients[QD_GENERATOR], none);
    descend(s, QD_GENERATOR);
}

static void step_discriminators(const qd_gradient_trainer *s)
{
    const qd_context *context = s->context;
    int rows = context->workload.rows;
    context->backend->ops->load_batch(context->backend, s->members, s->samples,
                                      context->data.samples,
                                      qd_span_at(s->plan, offsetof(qd_step_plan, real) / 4), rows);
    generate(s, QD_DISCRIMINATOR);
    qd_flow judged = discriminate(s, QD_DISCRIMINATOR, s->samples, 2);
    take_loss(s, QD_DISCRIMINATOR, 0, 1);
    take_loss(s, QD_DISCRIMINATOR, rows, 0);
    qd_pass_backward(&s->passes[QD_DISCRIMINATOR], judged, s->dlogits,
                     s->gradients[QD_DISCRIMINATOR], (qd_span){0});
    descend(s, QD_DISCRIMINATOR);
}

static void take_step(void *gradient_trainer)
{
    const qd_gradient_trainer *s = gradient_trainer;
    bool critic_first = s->context->config->trainer.name == QD_TRAINER_LIPIZZANER_WGAN;
    for (int task = 0; task < QD_ROLE_COUNT; task++) {
        int role = critic_first ? !task : task;
        if (s->moving >> role & 1)
            (role == QD_GENERATOR ? step_generators : step_discriminators)(s);
    }
}

/* Also advances the child's hyperparameters. */
static struct qd_step_inputs plan_move(const qd_gradient_trainer *s, int member, qd_role role,
                                       int step, double factor)
{
    enum { NOISE, MUTATION, OPPONENT, LOSS };
    const qd_config *config = s->context->config;
    const qd_offspring_group *offspring = s->offspring;
    int population = s->context->population, c = member / population;
    qd_hyperparameters *hyperparameters = &offspring->children[role][member].hyperparameters;
    qd_key key = qd_key_derive(
        qd_key_for(config->general.seed, offspring->cells[c], offspring->iteration, QD_FOR_STEPS),
        step, member % population, role);
    hyperparameters->learning_rate = qd_mutate_learning_rate(hyperparameters->learning_rate, config,
                                                             qd_key_derive(key, MUTATION, 0, 0));
    hyperparameters->steps++;
    int opponent = qd_draw_below(key, OPPONENT, population + offspring->guests);
    return (struct qd_step_inputs){
        .noise = qd_key_derive(key, NOISE, 0, 0),
        .adam = qd_optimizer_step(config, hyperparameters, factor),
        .loss = qd_training_loss(config, role, hyperparameters, qd_key_derive(key, LOSS, 0, 0)),
        .opponent = opponent < population
                        ? c * population + opponent
                        : offspring->first_guest + c * offspring->guests + opponent - population,
    };
}

/* Plans the steps from `first` on, while the device works through the earlier ones. */
static bool upload_schedule(qd_gradient_trainer *s, int first, int taken[QD_ROLE_COUNT],
                            qd_error *err)
{
    const qd_context *context = s->context;
    const qd_offspring_group *offspring = s->offspring;
    double part = 1.0 / context->workload.steps;
    qd_step_plan *plan = s->host_schedule;
    for (int step = first; step < QD_MIN(first + QD_SCHEDULE_STEPS, context->workload.steps);
         step++) {
        unsigned movers = s->movers[step - first] =
            qd_update_schedule_next(&s->update_schedule, context);
        double factor =
            qd_schedule_factor(context->config, offspring->iteration - 1 + step * part, part);
        for (int member = 0; member < s->members; member++, plan++) {
            plan->real = qd_training_batch(context, offspring->cells[member / context->population],
                                           offspring->iteration, step);
            for (int role = 0; role < QD_ROLE_COUNT; role++)
                if (movers >> role & 1)
                    plan->moves[role] = plan_move(s, member, role, step, factor);
        }
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            taken[role] += (int)(movers >> role & 1);
    }
    /* Without this wait the host would run so far ahead that a stop took seconds to act. */
    if (!context->backend->ops->finish(context->backend, err))
        return false;
    context->backend->ops->upload(context->backend, s->schedule, s->host_schedule,
                                  (plan - s->host_schedule) * QD_WORDS(qd_step_plan));
    return true;
}

bool qd_gradient_trainer_train(qd_gradient_trainer *gradient_trainer, qd_error *err)
{
    const qd_context *context = gradient_trainer->context;
    qd_backend *backend = context->backend;
    int members = gradient_trainer->offspring->cell_count * context->population,
        taken[QD_ROLE_COUNT] = {0};
    if (members != gradient_trainer->members)
        forget_recordings(gradient_trainer);
    gradient_trainer->members = members;
    size_t loss_words = members * gradient_trainer->losses.stride,
           plan_words = members * QD_WORDS(qd_step_plan);
    memset(gradient_trainer->host_losses, 0, loss_words * sizeof(float));
    backend->ops->upload(backend, gradient_trainer->losses, gradient_trainer->host_losses,
                         loss_words);
    qd_update_schedule_start(&gradient_trainer->first_update_schedule, context,
                             gradient_trainer->offspring->iteration);
    gradient_trainer->update_schedule = gradient_trainer->first_update_schedule;

    for (int step = 0; step < context->workload.steps; step++) {
        int slot = step % QD_SCHEDULE_STEPS;
        if (!qd_context_may_continue(context, err) ||
            (!slot && !upload_schedule(gradient_trainer, step, taken, err)))
            return false;
        qd_span plan = qd_span_at(gradient_trainer->schedule, slot * plan_words);
        backend->ops->copy_each(backend, 1, &gradient_trainer->plan, &plan, plan_words);
        gradient_trainer->moving = gradient_trainer->movers[slot];
        backend->ops->replay(backend, &gradient_trainer->recordings[gradient_trainer->moving],
                             take_step, gradient_trainer);
    }
    if (!backend->ops->download(backend, gradient_trainer->host_losses, gradient_trainer->losses,
                                loss_words, err))
        return false;
    for (int member = 0; member < members; member++)
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            gradient_trainer->offspring->children[role][member].loss =
                (double)
                    gradient_trainer->host_losses[member * gradient_trainer->losses.stride + role] /
                taken[role];
    return true;
}
