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

/* A table's usual layers are so small that threads which share one lose more in passing values
 * between their caches than they gain. So each takes half of the batch through the whole step. The
 * threads have no say in this, as they must change no result. */
static int shard_count(const qd_context *context)
{
    enum { FEWEST_ROWS = 64, MOST_PRODUCTS = 1 << 26 };
    const qd_net *nets = context->nets;
    int rows = context->workload.rows;
    return 1 + (context->backend->concurrent && qd_net_head(&nets[QD_GENERATOR]) &&
                !qd_net_keeps_statistics(&nets[0]) && !qd_net_keeps_statistics(&nets[1]) &&
                rows * (qd_net_cost(&nets[0]) + qd_net_cost(&nets[1])) <= MOST_PRODUCTS &&
                rows >= FEWEST_ROWS && rows % 2 == 0);
}

bool qd_gradient_trainer_init(qd_gradient_trainer *trainer, const qd_context *context,
                              qd_offspring_group *offspring, int cells, qd_error *err)
{
    const qd_net *nets = context->nets;
    int members = cells * context->population, shards = shard_count(context);
    int parts = members * shards;
    size_t rows = context->workload.rows, workspace = 0;
    *trainer = (qd_gradient_trainer){.context = context,
                                     .offspring = offspring,
                                     .arena.backend = context->backend,
                                     .shards = shards};
    qd_arena *arena = &trainer->arena;
    if (rows > largest_batch(context))
        return qd_reject(err, "these networks take batches of at most %zu samples, not %zu",
                         largest_batch(context), rows);
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        trainer->gradients[role] = qd_arena_take(arena, parts, nets[role].trained_words);
        qd_step_program_init(&trainer->steps[role], arena, context, role, false, shards);
        workspace = QD_MAX(workspace, trainer->steps[role].workspace_words);
    }
    if (qd_trainer_penalises(&context->config->trainer))
        qd_step_program_init(&trainer->penalised_step, arena, context, QD_DISCRIMINATOR, true,
                             shards);
    workspace = QD_MAX(workspace, trainer->penalised_step.workspace_words);
    trainer->workspace = qd_arena_take(arena, parts, workspace);
    if (context->population + offspring->guests > 1)
        trainer->opponents = qd_arena_take(arena, members, QD_MAX(nets[0].words, nets[1].words));
    if (context->config->trainer.max_gradient_norm > 0)
        trainer->squared_norms = qd_arena_take(arena, members, 1 + QD_SCRATCH_WORDS);
    trainer->schedule = qd_arena_take(arena, parts * QD_SCHEDULE_STEPS, QD_WORDS(qd_step_plan));
    trainer->plan = qd_arena_take(arena, parts, QD_WORDS(qd_step_plan));
    trainer->plan.stride = QD_WORDS(qd_step_plan);
    trainer->losses = qd_arena_take(arena, parts, QD_ROLE_COUNT);
    trainer->host_schedule = qd_arena_host(arena, parts, QD_SCHEDULE_STEPS * sizeof(qd_step_plan));
    trainer->host_losses = qd_arena_host(arena, parts * trainer->losses.stride, sizeof(float));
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

typedef struct {
    const qd_gradient_trainer *trainer;
    qd_role mover;
} move;

static void run_shard(const void *context, int shard)
{
    const qd_gradient_trainer *s = ((const move *)context)->trainer;
    qd_role mover = ((const move *)context)->mover;
    int first = shard * s->members;
    const qd_span bindings[] = {[QD_STEP_PLAN] = qd_span_from(s->plan, first),
                                [QD_STEP_OWN_WEIGHTS] = s->offspring->states[mover],
                                [QD_STEP_OPPONENT] =
                                    s->opponents.mem ? s->opponents : s->offspring->states[!mover],
                                [QD_STEP_LOSS] = qd_span_at(qd_span_from(s->losses, first), mover),
                                [QD_STEP_GRADIENT] = qd_span_from(s->gradients[mover], first),
                                [QD_STEP_RESNET] = s->context->resnet};
    bool penalised = mover == QD_DISCRIMINATOR && s->moving & QD_PENALISED;
    qd_program_run(penalised ? &s->penalised_step : &s->steps[mover],
                   (qd_program_args){s->members, s->context->workload.rows / s->shards,
                                     qd_span_from(s->workspace, first), bindings,
                                     QD_NORM_MOMENTUM});
}

static void find_gradient(const qd_gradient_trainer *s, qd_role mover)
{
    qd_backend *backend = s->context->backend;
    qd_span sum = s->gradients[mover];
    if (s->opponents.mem)
        backend->ops->gather_members(
            backend, s->members, s->opponents, s->offspring->states[!mover],
            qd_span_at(s->plan, QD_MOVE_OFFSET(mover, opponent)), s->context->nets[!mover].words);
    if (s->shards == 1)
        run_shard(&(move){s, mover}, 0);
    else
        backend->parallel_for(backend, s->shards, run_shard, &(move){s, mover});
    for (int shard = 1; shard < s->shards; shard++)
        backend->ops->elementwise(backend, s->members, sum, sum,
                                  qd_span_from(sum, shard * s->members),
                                  s->context->nets[mover].trained_words, (qd_arithmetic){QD_SUM});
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

/* The first shard's plan, but for the later rows of the batch, and with noise of its own. */
static qd_step_plan shard_plan(const qd_gradient_trainer *s, qd_step_plan plan, int shard)
{
    plan.real.first += shard * s->context->workload.rows / s->shards;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        plan.moves[role].noise = qd_key_derive(plan.moves[role].noise, shard, 0, 0);
    return plan;
}

/* Plans the steps from `first` on, while the device works through the earlier ones. */
static bool upload_schedule(qd_gradient_trainer *s, int first, int taken[QD_ROLE_COUNT],
                            qd_error *err)
{
    const qd_context *context = s->context;
    const qd_offspring_group *offspring = s->offspring;
    double length = 1.0 / context->workload.steps;
    qd_step_plan *plan = s->host_schedule;
    for (int step = first; step < QD_MIN(first + QD_SCHEDULE_STEPS, context->workload.steps);
         step++) {
        unsigned movers = s->movers[step - first] =
            qd_update_schedule_next(&s->update_schedule, context);
        if (is_penalised(context, offspring->iteration, step))
            s->movers[step - first] |= QD_PENALISED;
        double factor =
            qd_schedule_factor(context->config, offspring->iteration - 1 + step * length, length);
        for (int member = 0; member < s->members; member++, plan++) {
            plan->real = qd_training_batch(context, offspring->cells[member / context->population],
                                           offspring->iteration, step);
            for (int role = 0; role < QD_ROLE_COUNT; role++)
                if (movers >> role & 1)
                    plan->moves[role] = plan_move(s, member, role, step, factor);
        }
        for (int part = s->members; part < s->shards * s->members; part++, plan++)
            *plan = shard_plan(s, *(plan - part + part % s->members), part / s->members);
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
    int parts = members * trainer->shards;
    size_t loss_words = parts * trainer->losses.stride, plan_words = parts * QD_WORDS(qd_step_plan);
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
    for (int member = 0; member < members; member++) {
        for (int role = 0; role < QD_ROLE_COUNT; role++) {
            double sum = 0;
            for (int part = member; part < parts; part += members)
                sum += trainer->host_losses[part * trainer->losses.stride + role];
            trainer->offspring->children[role][member].loss = sum / taken[role];
        }
    }
    return true;
}
