#include "client/train/stepper.h"

#include "client/train/selection.h"
#include "common/base/keys.h"

#include <stdlib.h>
#include <string.h>

/* Plans are uploaded this many steps at a time. */
enum { SCHEDULE_STEPS = 128 };

/* The floats that come back for each member. A qd_role is added to each. */
enum { RESULT_LOSS = 0, RESULT_FINITE = QD_ROLE_COUNT, RESULT_COUNT = 2 * QD_ROLE_COUNT };

bool qd_stepper_init(qd_stepper *stepper, const qd_context *context, int cells, qd_error *err)
{
    const qd_net *nets = context->nets;
    int population = context->config->trainer.population_size, members = cells * population;
    size_t rows = context->workload.rows, batch = rows * context->data.samples.size;
    *stepper = (qd_stepper){.context = context, .arena.backend = context->backend};
    qd_arena *arena = &stepper->arena;
    if (rows > INT32_MAX / 2)
        return qd_reject(err, "a batch of %zu samples is too large", rows);
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        stepper->states[role] = qd_arena_take(arena, members, context->species[role].state_words);
        stepper->gradients[role] = qd_arena_take(arena, members, nets[role].words);
        /* A discriminator sees the real and the generated batch in one pass. */
        qd_pass_init(&stepper->passes[role], arena, &nets[role], members,
                     (int)(role == QD_GENERATOR ? rows : 2 * rows), true);
        stepper->trainees[role] = qd_alloc(members, sizeof(qd_trainee), err);
    }
    if (population > 1)
        stepper->opponents = qd_arena_take(arena, members, QD_MAX(nets[0].words, nets[1].words));
    stepper->noise = qd_arena_take(arena, members, rows * qd_shape_size(nets[QD_GENERATOR].input));
    stepper->samples = qd_arena_take(arena, members, 2 * batch);
    stepper->dsamples = qd_arena_take(arena, members, batch);
    stepper->logits = qd_arena_take(arena, members, 2 * rows);
    stepper->dlogits = qd_arena_take(arena, members, 2 * rows);
    stepper->schedule = qd_arena_take(arena, members * SCHEDULE_STEPS, QD_WORDS(qd_step_plan));
    stepper->plan = qd_arena_take(arena, members, QD_WORDS(qd_step_plan));
    stepper->plan.stride = QD_WORDS(qd_step_plan);
    stepper->results = qd_arena_take(arena, members, RESULT_COUNT);
    stepper->host_schedule = qd_alloc(members, SCHEDULE_STEPS * sizeof(qd_step_plan), err);
    stepper->host_results = qd_alloc(members * stepper->results.stride, sizeof(float), err);
    return stepper->trainees[0] && stepper->trainees[1] && stepper->host_schedule &&
           stepper->host_results && qd_arena_check(arena, err);
}

static void forget_graphs(qd_stepper *stepper)
{
    qd_backend *backend = stepper->arena.backend;
    for (size_t i = 0; i < QD_COUNT(stepper->graphs); i++) {
        if (stepper->graphs[i])
            backend->ops->graph_free(backend, stepper->graphs[i]);
        stepper->graphs[i] = NULL;
    }
}

void qd_stepper_release(qd_stepper *stepper)
{
    forget_graphs(stepper);
    qd_arena_release(&stepper->arena);
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        free(stepper->trainees[role]);
    free(stepper->host_schedule);
    free(stepper->host_results);
    *stepper = (qd_stepper){0};
}

static qd_adam rule_of(const qd_config *config)
{
    return qd_adam_rule(config->trainer.adam_betas[0], config->trainer.adam_betas[1]);
}

static bool discriminators_step(const qd_context *context, int step)
{
    return step % context->workload.discriminator_every == 0;
}

qd_step_plan qd_step_plan_for(const qd_context *context, int cell, int rank, int iteration,
                              int step, qd_traits *generator, qd_traits *discriminator)
{
    enum { NOISE, MUTATION, OPPONENT };
    const qd_config *config = context->config;
    int64_t seed = config->general.seed;
    qd_step_plan plan = {.real = {qd_key_for(seed, cell, iteration, QD_FOR_BATCHES),
                                  (uint32_t)step * (uint32_t)context->workload.rows,
                                  config->dataloader.shuffle}};
    qd_key steps = qd_key_for(seed, cell, iteration, QD_FOR_STEPS);
    for (int role = 0; role < (discriminators_step(context, step) ? 2 : 1); role++) {
        qd_traits *traits = role == QD_GENERATOR ? generator : discriminator;
        qd_key key = qd_key_derive(steps, step, rank, role);
        traits->learning_rate = qd_mutate_learning_rate(traits->learning_rate, config,
                                                        qd_key_derive(key, MUTATION, 0, 0));
        plan.moves[role] = (struct qd_move){
            .noise = qd_key_derive(key, NOISE, 0, 0),
            .adam = qd_adam_step_at(rule_of(config), traits->learning_rate, ++traits->steps,
                                    config->trainer.ema_decay),
            .opponent = qd_draw_below(key, OPPONENT, config->trainer.population_size),
        };
    }
    return plan;
}

/* Where a field of this role's move lies in each member's current plan. */
#define MOVE(stepper, role, field)                                                                 \
    qd_span_at((stepper)->plan,                                                                    \
               (role)*QD_WORDS(struct qd_move) + offsetof(struct qd_move, field) / 4)

/* The weights of the networks that this role's trainees step against. */
static qd_span opponents_of(const qd_stepper *s, qd_role role)
{
    qd_backend *backend = s->context->backend;
    if (!s->opponents.mem)
        return s->states[!role];
    backend->ops->choose(backend, s->members, s->opponents, s->states[!role],
                         MOVE(s, role, opponent), s->context->nets[!role].words);
    return s->opponents;
}

/* Fills the second half of the samples, from the noise of this role's move. */
static qd_flow generate(const qd_stepper *s, qd_role role, qd_span generators)
{
    const qd_context *context = s->context;
    size_t rows = context->workload.rows;
    qd_flow flow = {s->members, (int)rows, generators, s->noise,
                    qd_span_at(s->samples, rows * context->data.samples.size)};
    context->backend->ops->normal(context->backend, s->members, s->noise, MOVE(s, role, noise),
                                  rows * qd_shape_size(context->nets[QD_GENERATOR].input));
    qd_pass_forward(&s->passes[QD_GENERATOR], flow);
    return flow;
}

/* The loss of one batch's logits, from row `first` on. */
static void take_loss(const qd_stepper *s, qd_role role, size_t first, float target)
{
    qd_backend *backend = s->context->backend;
    int rows = s->context->workload.rows;
    backend->ops->bce(backend, s->members, qd_span_at(s->results, RESULT_LOSS + role),
                      qd_span_at(s->dlogits, first), qd_span_at(s->logits, first), rows, target,
                      1.0F / (float)rows);
}

static void descend(const qd_stepper *s, qd_role role)
{
    const qd_context *context = s->context;
    size_t words = context->nets[role].words;
    context->backend->ops->adam(
        context->backend, s->members,
        qd_adam_state_in(s->states[role], words, context->species[role].averaged),
        s->gradients[role], MOVE(s, role, adam), words, rule_of(context->config));
}

static void step_generators(void *stepper)
{
    const qd_stepper *s = stepper;
    const qd_span none = {0};
    qd_flow made = generate(s, QD_GENERATOR, s->states[QD_GENERATOR]);
    qd_flow judged = {s->members, made.rows, opponents_of(s, QD_GENERATOR), made.output, s->logits};
    qd_pass_forward(&s->passes[QD_DISCRIMINATOR], judged);
    take_loss(s, QD_GENERATOR, 0, 1);
    qd_pass_backward(&s->passes[QD_DISCRIMINATOR], judged, s->dlogits, none, s->dsamples);
    qd_pass_backward(&s->passes[QD_GENERATOR], made, s->dsamples, s->gradients[QD_GENERATOR], none);
    descend(s, QD_GENERATOR);
}

static void step_both(void *stepper)
{
    const qd_stepper *s = stepper;
    const qd_context *context = s->context;
    int rows = context->workload.rows;
    step_generators(stepper);
    context->backend->ops->batch(context->backend, s->members, s->samples, context->data.samples,
                                 qd_span_at(s->plan, offsetof(qd_step_plan, real) / 4), rows);
    generate(s, QD_DISCRIMINATOR, opponents_of(s, QD_DISCRIMINATOR));
    qd_flow judged = {s->members, 2 * rows, s->states[QD_DISCRIMINATOR], s->samples, s->logits};
    qd_pass_forward(&s->passes[QD_DISCRIMINATOR], judged);
    take_loss(s, QD_DISCRIMINATOR, 0, 1);
    take_loss(s, QD_DISCRIMINATOR, rows, 0);
    qd_pass_backward(&s->passes[QD_DISCRIMINATOR], judged, s->dlogits,
                     s->gradients[QD_DISCRIMINATOR], (qd_span){0});
    descend(s, QD_DISCRIMINATOR);
}

static void upload_schedule(qd_stepper *s, const int *cells, int iteration, int first_step)
{
    const qd_context *context = s->context;
    int population = context->config->trainer.population_size;
    int steps = QD_MIN(SCHEDULE_STEPS, context->workload.steps - first_step);
    qd_step_plan *plan = s->host_schedule;
    for (int step = first_step; step < first_step + steps; step++) {
        for (int member = 0; member < s->members; member++, plan++) {
            int rank = member % population;
            *plan = qd_step_plan_for(context, cells[member / population], rank, iteration, step,
                                     &s->trainees[QD_GENERATOR][member].traits,
                                     &s->trainees[QD_DISCRIMINATOR][member].traits);
            for (int role = 0; role < QD_ROLE_COUNT; role++)
                plan->moves[role].opponent += member - rank;
        }
    }
    context->backend->ops->upload(context->backend, s->schedule, s->host_schedule,
                                  (plan - s->host_schedule) * QD_WORDS(qd_step_plan));
}

static bool take_results(qd_stepper *s, qd_error *err)
{
    const qd_context *context = s->context;
    qd_backend *backend = context->backend;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        backend->ops->all_finite(backend, s->members, qd_span_at(s->results, RESULT_FINITE + role),
                                 s->states[role], context->species[role].state_words);
    if (!backend->ops->download(backend, s->host_results, s->results,
                                s->members * s->results.stride, err))
        return false;
    int steps = context->workload.steps, every = context->workload.discriminator_every;
    const int taken[QD_ROLE_COUNT] = {steps, (steps - 1) / every + 1};
    for (int member = 0; member < s->members; member++) {
        const float *results = s->host_results + member * s->results.stride;
        for (int role = 0; role < QD_ROLE_COUNT; role++) {
            s->trainees[role][member].loss = (double)results[RESULT_LOSS + role] / taken[role];
            s->trainees[role][member].finite = results[RESULT_FINITE + role] == 1;
        }
    }
    return true;
}

bool qd_stepper_train(qd_stepper *stepper, const int *cells, int cell_count, int iteration,
                      qd_error *err)
{
    const qd_context *context = stepper->context;
    qd_backend *backend = context->backend;
    int members = cell_count * context->config->trainer.population_size;
    if (members != stepper->members)
        forget_graphs(stepper);
    stepper->members = members;
    size_t result_words = members * stepper->results.stride;
    memset(stepper->host_results, 0, result_words * sizeof(float));
    backend->ops->upload(backend, stepper->results, stepper->host_results, result_words);

    size_t plan_words = members * QD_WORDS(qd_step_plan);
    for (int step = 0; step < context->workload.steps; step++) {
        if (!qd_context_may_continue(context, err))
            return false;
        if (step % SCHEDULE_STEPS == 0)
            upload_schedule(stepper, cells, iteration, step);
        qd_span plan = qd_span_at(stepper->schedule, step % SCHEDULE_STEPS * plan_words);
        backend->ops->copy_each(backend, 1, &stepper->plan, &plan, plan_words);
        bool both = discriminators_step(context, step);
        backend->ops->replay(backend, &stepper->graphs[both], both ? step_both : step_generators,
                             stepper);
    }
    return take_results(stepper, err);
}
