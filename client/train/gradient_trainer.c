#include "client/train/gradient_trainer.h"

#include "client/train/selection.h"
#include "common/base/rng_keys.h"
#include "common/graph/ops.h"

#include <string.h>

/* The values of one network's layer must be countable in an int, which is also cuDNN's limit. */
static size_t largest_batch(const qd_context *context)
{
    int widest = 1;
    for (const qd_net *net = context->nets; net < context->nets + QD_ROLE_COUNT; net++)
        for (const qd_layer *layer = net->layers; layer < net->layers + net->count; layer++)
            widest = QD_MAX(widest, QD_MAX(qd_shape_size(layer->in), qd_shape_size(layer->out)));
    return INT32_MAX / 2 / widest; /* a discriminator takes two batches at once */
}

bool qd_gradient_trainer_init(qd_gradient_trainer *trainer, const qd_context *context,
                              qd_offspring_group *offspring, int cells, qd_error *err)
{
    const qd_net *nets = context->nets;
    int members = cells * context->population;
    size_t rows = context->workload.rows, workspace = 0;
    *trainer = (qd_gradient_trainer){
        .context = context, .offspring = offspring, .arena.backend = context->backend};
    qd_arena *arena = &trainer->arena;
    if (rows > largest_batch(context))
        return qd_reject(err, "these networks take batches of at most %zu samples, not %zu",
                         largest_batch(context), rows);
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        trainer->gradients[role] = qd_arena_take(arena, members, nets[role].trained_words);
        qd_step_program_init(&trainer->steps[role], arena, context, role, false);
        workspace = QD_MAX(workspace, trainer->steps[role].workspace_words);
    }
    if (qd_trainer_penalises(&context->config->trainer))
        qd_step_program_init(&trainer->penalised_step, arena, context, QD_DISCRIMINATOR, true);
    workspace = QD_MAX(workspace, trainer->penalised_step.workspace_words);
    trainer->workspace = qd_arena_take(arena, members, workspace);
    if (context->population + offspring->guests > 1)
        trainer->opponents = qd_arena_take(arena, members, QD_MAX(nets[0].words, nets[1].words));
    if (context->config->trainer.max_gradient_norm > 0)
        trainer->squared_norms = qd_arena_take(arena, members, 1 + QD_SCRATCH_WORDS);
    trainer->schedule = qd_arena_take(arena, members * QD_SCHEDULE_STEPS, QD_WORDS(qd_step_plan));
    trainer->plan = qd_arena_take(arena, members, QD_WORDS(qd_step_plan));
    trainer->plan.stride = QD_WORDS(qd_step_plan);
    trainer->losses = qd_arena_take(arena, members, QD_ROLE_COUNT);
    trainer->host_schedule =
        qd_arena_host(arena, members, QD_SCHEDULE_STEPS * sizeof(qd_step_plan));
    trainer->host_losses = qd_arena_host(arena, members * trainer->losses.stride, sizeof(float));
    return qd_arena_check(arena, err);
}

static void forget_recordings(qd_gradient_trainer *trainer)
{
    qd_backend *backend = trainer->arena.backend;
    for (size_t i = 0; i < QD_COUNT(trainer->recordings); i++) {
        if (trainer->recordings[i])
            backend->ops->recording_free(backend, trainer->recordings[i]);
        trainer->recordings[i] = NULL;
    }
}

void qd_gradient_trainer_release(qd_gradient_trainer *trainer)
{
    forget_recordings(trainer);
    qd_arena_release(&trainer->arena);
    *trainer = (qd_gradient_trainer){0};
}

static void find_gradient(const qd_gradient_trainer *s, qd_role mover)
{
    qd_backend *backend = s->context->backend;
    qd_span opponents = s->offspring->states[!mover];
    if (s->opponents.mem) {
        backend->ops->gather_members(backend, s->members, s->opponents, opponents,
                                     qd_span_at(s->plan, QD_MOVE_OFFSET(mover, opponent)),
                                     s->context->nets[!mover].words);
        opponents = s->opponents;
    }
    const qd_span bindings[] = {[QD_STEP_PLAN] = s->plan,
                                [QD_STEP_OWN_WEIGHTS] = s->offspring->states[mover],
                                [QD_STEP_OPPONENT] = opponents,
                                [QD_STEP_LOSS] = qd_span_at(s->losses, mover),
                                [QD_STEP_GRADIENT] = s->gradients[mover],
                                [QD_STEP_RESNET] = s->context->resnet};
    bool penalised = mover == QD_DISCRIMINATOR && s->moving & QD_PENALISED;
    qd_program_run(penalised ? &s->penalised_step : &s->steps[mover],
                   (qd_program_args){s->members, s->context->workload.rows, s->workspace, bindings,
                                     QD_NORM_MOMENTUM});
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
    backend->ops->adam(backend, s->members, state, s->gradients[role],
                       qd_span_at(s->plan, QD_MOVE_OFFSET(role, adam)), net->trained_words,
                       qd_optimizer_rule(context->config, role));
}

static void take_step(void *trainer)
{
    const qd_gradient_trainer *s = trainer;
    bool critic_first = s->context->config->trainer.name == QD_TRAINER_LIPIZZANER_WGAN;
    for (int task = 0; task < QD_ROLE_COUNT; task++) {
        int role = critic_first ? !task : task;
        if (s->moving >> role & 1) {
            find_gradient(s, role);
            descend(s, role);
        }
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

/* Counted in the discriminators' own steps, so that skipping cannot hide the penalty. */
static bool is_penalised(const qd_context *context, int iteration, int step)
{
    const qd_trainer_settings *trainer = &context->config->trainer;
    int every =
        trainer->name == QD_TRAINER_LIPIZZANER_WGAN ? 1 : context->workload.discriminator_every;
    int64_t earlier = (int64_t)(iteration - 1) * ((context->workload.steps - 1) / every + 1);
    return qd_trainer_penalises(trainer) && (earlier + step / every) % trainer->penalty_period == 0;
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
        if (is_penalised(context, offspring->iteration, step))
            s->movers[step - first] |= QD_PENALISED;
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

bool qd_gradient_trainer_train(qd_gradient_trainer *trainer, qd_error *err)
{
    const qd_context *context = trainer->context;
    qd_backend *backend = context->backend;
    int members = trainer->offspring->cell_count * context->population, taken[QD_ROLE_COUNT] = {0};
    if (members != trainer->members)
        forget_recordings(trainer);
    trainer->members = members;
    size_t loss_words = members * trainer->losses.stride,
           plan_words = members * QD_WORDS(qd_step_plan);
    memset(trainer->host_losses, 0, loss_words * sizeof(float));
    backend->ops->upload(backend, trainer->losses, trainer->host_losses, loss_words);
    qd_update_schedule_start(&trainer->first_update_schedule, context,
                             trainer->offspring->iteration);
    trainer->update_schedule = trainer->first_update_schedule;

    for (int step = 0; step < context->workload.steps; step++) {
        int slot = step % QD_SCHEDULE_STEPS;
        if (!qd_context_may_continue(context, err) ||
            (!slot && !upload_schedule(trainer, step, taken, err)))
            return false;
        qd_span plan = qd_span_at(trainer->schedule, slot * plan_words);
        backend->ops->copy_each(backend, 1, &trainer->plan, &plan, plan_words);
        trainer->moving = trainer->movers[slot];
        backend->ops->replay(backend, &trainer->recordings[trainer->moving], take_step, trainer);
    }
    if (!backend->ops->download(backend, trainer->host_losses, trainer->losses, loss_words, err))
        return false;
    for (int member = 0; member < members; member++)
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            trainer->offspring->children[role][member].loss =
                (double)trainer->host_losses[member * trainer->losses.stride + role] / taken[role];
    return true;
}
