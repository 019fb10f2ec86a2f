#include "client/train/gradient_free.h"

#include "client/train/selection.h"
#include "client/train/step_rules.h"
#include "common/base/rng_keys.h"

#include <stdlib.h>

/* Each cell has `owned` children of each role, and `size` mutants. */
struct qd_gradient_free_trainer {
    const qd_context *context;
    qd_offspring_group *offspring;
    qd_fitness_evaluator *evaluator;
    int owned, size, step;
    qd_arena arena;
    qd_span mutants[QD_ROLE_COUNT], noise[QD_ROLE_COUNT], scratch, keys, factors;
    /* On the host. A cell's players are its children, then its mutants. */
    qd_span *players[QD_ROLE_COUNT], *to, *from;
    double *fitness[QD_ROLE_COUNT];
    qd_eval_batch *trials;
    qd_key *host_keys;
    float *host_factors;
};

static bool is_nes(const qd_gradient_free_trainer *e)
{
    return e->context->config->trainer.name == QD_TRAINER_PARALLEL_NES;
}

qd_gradient_free_trainer *qd_gradient_free_trainer_new(qd_offspring_group *offspring,
                                                       qd_fitness_evaluator *evaluator, int cells,
                                                       qd_error *err)
{
    const qd_context *context = evaluator->context;
    qd_gradient_free_trainer *e = qd_alloc(1, sizeof *e, err);
    if (!e)
        return NULL;
    *e = (qd_gradient_free_trainer){context,
                                    offspring,
                                    evaluator,
                                    context->population,
                                    context->config->trainer.population_size,
                                    .arena.backend = context->backend};
    int members = cells * e->size;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        e->mutants[role] = qd_arena_take(&e->arena, members, context->nets[role].words);
        e->noise[role] = qd_arena_take(&e->arena, members, context->nets[role].trained_words);
        e->players[role] = qd_arena_host(&e->arena, members, 2 * sizeof(qd_span));
        e->fitness[role] = qd_arena_host(&e->arena, members, 2 * sizeof(double));
    }
    e->scratch = qd_arena_take(&e->arena, members, QD_MAX(e->noise[0].stride, e->noise[1].stride));
    e->keys = qd_arena_take(&e->arena, members, QD_WORDS(qd_key));
    e->keys.stride = QD_WORDS(qd_key);
    e->factors = qd_arena_take(&e->arena, members, 1);
    e->factors.stride = 1;
    e->to = qd_arena_host(&e->arena, members, sizeof *e->to);
    e->from = qd_arena_host(&e->arena, members, sizeof *e->from);
    e->trials = qd_arena_host(&e->arena, cells, sizeof *e->trials);
    e->host_keys = qd_arena_host(&e->arena, members, sizeof *e->host_keys);
    e->host_factors = qd_arena_host(&e->arena, members, sizeof *e->host_factors);
    if (qd_arena_check(&e->arena, err))
        return e;
    qd_gradient_free_trainer_free(e);
    return NULL;
}

void qd_gradient_free_trainer_free(qd_gradient_free_trainer *gradient_free)
{
    if (!gradient_free)
        return;
    qd_arena_release(&gradient_free->arena);
    free(gradient_free);
}

static qd_key step_key(const qd_gradient_free_trainer *e, int c, int rank, int purpose)
{
    qd_key key = qd_key_for(e->context->config->general.seed, e->offspring->cells[c],
                            e->offspring->iteration, QD_FOR_STEPS);
    return qd_key_derive(key, e->step, rank, purpose);
}

static double *fitness_of(const qd_gradient_free_trainer *e, qd_role role, int c)
{
    return e->fitness[role] + c * (e->owned + e->size);
}

static qd_span child(const qd_gradient_free_trainer *e, qd_role role, int c, int rank)
{
    return qd_span_from(e->offspring->states[role], c * e->owned + rank);
}

/* weights += factor * change, a tensor at a time so that the zeros between them stay. */
static void shift(const qd_gradient_free_trainer *e, qd_role role, int members, qd_span weights,
                  qd_span change, double factor)
{
    qd_backend *backend = e->context->backend;
    for (int i = 0; i < members; i++)
        e->host_factors[i] = (float)factor;
    backend->ops->upload(backend, e->factors, e->host_factors, members);
    for (qd_parameter p = {0}; qd_net_next_parameter(&e->context->nets[role], &p);)
        if (p.slot < QD_FIRST_BUFFER)
            backend->ops->add_scaled(backend, members, qd_span_at(weights, p.at),
                                     qd_span_at(change, p.at), e->factors, p.count);
}

static void mutate(qd_gradient_free_trainer *e, qd_role role)
{
    const qd_trainer_settings *trainer = &e->context->config->trainer;
    const qd_net *net = &e->context->nets[role];
    qd_backend *backend = e->context->backend;
    int members = e->offspring->cell_count * e->size;
    for (int member = 0; member < members; member++) {
        int c = member / e->size;
        qd_key key = step_key(e, c, member % e->size, role);
        e->to[member] = qd_span_from(e->mutants[role], member);
        e->from[member] =
            child(e, role, c,
                  qd_tournament(fitness_of(e, role, c), e->owned, trainer->tournament_size, key));
        e->host_keys[member] = qd_key_derive(key, 0, 0, 0);
    }
    backend->ops->copy_each(backend, members, e->to, e->from, net->words);
    backend->ops->upload(backend, e->keys, e->host_keys, members * e->keys.stride);
    backend->ops->normal(backend, members, e->noise[role], e->keys, net->trained_words);
    float rate = (float)(1 - trainer->mutation_probability);
    if (is_nes(e)) {
        shift(e, role, members, e->mutants[role], e->noise[role], trainer->sigma);
    } else if (rate < 1) {
        /* Dropout picks the weights that mutate; the factor undoes its scaling. */
        backend->ops->dropout(backend, members, e->scratch, e->noise[role], e->keys,
                              net->trained_words, 1, rate);
        shift(e, role, members, e->mutants[role], e->scratch,
              trainer->alpha * trainer->sigma * (1 - rate));
    }
}

static qd_population_view line_up(const qd_gradient_free_trainer *e, qd_role role, bool children,
                                  bool mutants)
{
    qd_span *player = e->players[role];
    for (int c = 0; c < e->offspring->cell_count; c++) {
        for (int i = 0; children && i < e->owned; i++)
            *player++ = child(e, role, c, i);
        for (int i = 0; mutants && i < e->size; i++)
            *player++ = qd_span_from(e->mutants[role], c * e->size + i);
    }
    return (qd_population_view){children * e->owned + mutants * e->size, e->players[role],
                                children && mutants ? e->fitness[role] : NULL};
}

/* Children and mutants meet the same opponents on the same batch, so that they compare fairly. */
static bool rate(qd_gradient_free_trainer *e, qd_role role, bool against_mutants, qd_error *err)
{
    qd_population_view sides[QD_ROLE_COUNT];
    sides[role] = line_up(e, role, true, true);
    sides[!role] = line_up(e, !role, !against_mutants, against_mutants);
    return qd_fitness_evaluator_rate(e->evaluator, e->offspring->cell_count, e->trials,
                                     e->context->workload.rows, sides, err);
}

static void replace(qd_gradient_free_trainer *e, qd_role role)
{
    int copies = 0;
    for (int c = 0; c < e->offspring->cell_count; c++) {
        double *fitness = fitness_of(e, role, c);
        int survivors[QD_MAX_POPULATION];
        bool stays[2 * QD_MAX_POPULATION] = {false};
        qd_survivors(fitness, e->size, e->context->config->trainer.n_replacements,
                     QD_REPLACE_IF_BETTER, survivors);
        for (int i = 0; i < e->size; i++)
            stays[survivors[i]] = true;
        for (int mutant = 0, place = 0; mutant < e->size; mutant++) {
            if (!stays[e->size + mutant])
                continue;
            while (stays[place])
                place++;
            fitness[place] = fitness[e->size + mutant];
            e->to[copies] = child(e, role, c, place++);
            e->from[copies++] = qd_span_from(e->mutants[role], c * e->size + mutant);
        }
    }
    if (copies)
        e->context->backend->ops->copy_each(e->context->backend, copies, e->to, e->from,
                                            e->context->nets[role].words);
}

/* Losses that are all alike, or not all finite, give no direction. */
static void standardise(const double *losses, int count, float *advantages)
{
    double mean = 0, variance = 0;
    for (int i = 0; i < count; i++)
        mean += losses[i] / count;
    for (int i = 0; i < count; i++)
        variance += (losses[i] - mean) * (losses[i] - mean) / count;
    for (int i = 0; i < count; i++)
        advantages[i] = variance > 0 ? (float)((mean - losses[i]) / sqrt(variance)) : 0;
}

static void follow_estimate(qd_gradient_free_trainer *e, qd_role role)
{
    const qd_trainer_settings *trainer = &e->context->config->trainer;
    qd_backend *backend = e->context->backend;
    int cells = e->offspring->cell_count;
    for (int c = 0; c < cells; c++)
        standardise(fitness_of(e, role, c) + e->owned, e->size, e->host_factors + c * e->size);
    qd_span advantages = e->factors, noise = e->noise[role];
    advantages.stride = e->size;
    noise.stride *= e->size;
    backend->ops->upload(backend, advantages, e->host_factors, cells * advantages.stride);
    backend->ops->matmul(backend, cells, e->scratch, advantages, noise,
                         (qd_matmul_shape){1, (int)e->noise[role].stride, e->size});
    if (trainer->sigma > 0)
        shift(e, role, cells, e->offspring->states[role], e->scratch,
              trainer->alpha / (e->size * trainer->sigma));
}

/* The roles from `first` to `last` move together. */
static bool take_step(qd_gradient_free_trainer *e, int first, int last, qd_error *err)
{
    for (int role = first; role <= last; role++)
        mutate(e, role);
    for (int role = first; role <= last; role++)
        if (!rate(e, role, first != last && !is_nes(e), err))
            return false;
    for (int role = first; role <= last; role++) {
        (is_nes(e) ? follow_estimate : replace)(e, role);
        for (int member = 0; member < e->offspring->cell_count * e->owned; member++)
            e->offspring->children[role][member].loss +=
                fitness_of(e, role, member / e->owned)[member % e->owned] /
                e->context->workload.steps;
    }
    return true;
}

bool qd_gradient_free_trainer_train(qd_gradient_free_trainer *gradient_free, qd_error *err)
{
    qd_gradient_free_trainer *e = gradient_free;
    const qd_offspring_group *offspring = e->offspring;
    int together =
        e->context->config->trainer.name == QD_TRAINER_ALTERNATING_EA ? 1 : QD_ROLE_COUNT;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        for (int member = 0; member < offspring->cell_count * e->owned; member++) {
            offspring->children[role][member].loss = 0;
            /* A cell lists its fittest first, and ties go to the lower index. */
            fitness_of(e, role, member / e->owned)[member % e->owned] = 0;
        }
    }
    for (e->step = 0; e->step < e->context->workload.steps; e->step++) {
        for (int c = 0; c < offspring->cell_count; c++)
            e->trials[c] = (qd_eval_batch){
                step_key(e, c, 0, QD_ROLE_COUNT),
                qd_training_batch(e->context, offspring->cells[c], offspring->iteration, e->step)};
        for (int role = 0; role < QD_ROLE_COUNT; role += together)
            if (!take_step(e, role, role + together - 1, err))
                return false;
    }
    return true;
}
