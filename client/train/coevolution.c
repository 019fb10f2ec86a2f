#include "client/train/coevolution.h"

#include "client/train/gradient_free.h"
#include "client/train/gradient_trainer.h"
#include "client/train/recombination.h"
#include "client/train/region_selection.h"
#include "client/train/selection.h"
#include "client/train/weight_distance.h"
#include "common/base/clock.h"
#include "common/base/rng_keys.h"
#include "common/grid/selection_schedule.h"
#include "common/score/feature_accumulator.h"

#include <stdlib.h>

/* One role's networks, cell after cell. */
typedef struct {
    qd_span *weights;
    double *fitness;
} lineup;

struct qd_workspace {
    qd_context *context;
    int population, candidates; /* of one role, in a cell and in its neighbourhood */
    qd_arena arena;
    qd_offspring_group offspring;
    qd_span finite;  /* a flag for each offspring */
    qd_span factors; /* for qd_recombine */
    qd_fitness_evaluator evaluator;
    qd_gradient_trainer gradient_trainer; /* one of these two */
    qd_gradient_free_trainer *gradient_free;
    qd_feature_accumulator accumulator;
    qd_weight_distance weight_distance;

    /* The group at hand. The arrays last as long as the arena. */
    qd_cell_task *tasks;
    int count, iteration;
    int *cells;
    qd_eval_batch *trials;
    lineup rivals[QD_ROLE_COUNT], offspring_lineup[QD_ROLE_COUNT];
    int *parents[QD_ROLE_COUNT]; /* the cell that each offspring was copied from */
    qd_parentage *parentages;    /* of each cell, with selection by score */
    qd_span *copy_to, *copy_from;
    float *host_finite;
    double *distances;
};

static lineup lineup_in(qd_arena *arena, size_t count)
{
    return (lineup){qd_arena_host(arena, count, sizeof(qd_span)),
                    qd_arena_host(arena, count, sizeof(double))};
}

static bool take_buffers(qd_workspace *w, int cells, qd_error *err)
{
    const qd_trainer_settings *trainer = &w->context->config->trainer;
    qd_arena *arena = &w->arena;
    qd_offspring_group *offspring = &w->offspring;
    int members = cells * w->population, rivals = cells * w->candidates;
    offspring->cells = w->cells = qd_arena_host(arena, cells, sizeof *w->cells);
    offspring->first_guest = members;
    if (!trainer->enable_selection && qd_trainer_uses_gradients(trainer))
        offspring->guests = w->candidates - w->population;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        offspring->states[role] = qd_arena_take(arena, members + cells * offspring->guests,
                                                w->context->pool[role].state_words);
        offspring->children[role] = qd_arena_host(arena, members, sizeof(qd_offspring));
        w->parents[role] = qd_arena_host(arena, members, sizeof(int));
        w->offspring_lineup[role] = lineup_in(arena, members);
        w->rivals[role] = lineup_in(arena, rivals);
    }
    w->finite = qd_arena_take(arena, members, 1);
    w->finite.stride = 1;
    w->factors = qd_arena_take(arena, 1, QD_MAX_NEIGHBOURHOOD);
    w->parentages = qd_arena_host(arena, cells, sizeof *w->parentages);
    w->host_finite = qd_arena_host(arena, members, sizeof *w->host_finite);
    w->trials = qd_arena_host(arena, cells, sizeof *w->trials);
    w->distances = qd_arena_host(arena, cells, sizeof *w->distances);
    w->copy_to = qd_arena_host(arena, rivals, sizeof *w->copy_to);
    w->copy_from = qd_arena_host(arena, rivals, sizeof *w->copy_from);
    return qd_arena_check(arena, err);
}

static bool workspace_init(qd_workspace *w, int cells, qd_error *err)
{
    const qd_context *context = w->context;
    const qd_config *config = context->config;
    if (!take_buffers(w, cells, err) ||
        !qd_fitness_evaluator_init(&w->evaluator, context, cells,
                                   QD_MAX(w->candidates, 2 * config->trainer.population_size),
                                   err) ||
        (config->trainer.calculate_net_weights_dist &&
         !qd_weight_distance_init(&w->weight_distance, context, cells, err)) ||
        (config->score.enabled && !qd_feature_accumulator_init(&w->accumulator, &context->extractor,
                                                               &context->nets[QD_GENERATOR], err)))
        return false;
    w->accumulator.may_continue = qd_context_may_continue;
    w->accumulator.context = context;
    if (qd_trainer_uses_gradients(&config->trainer))
        return qd_gradient_trainer_init(&w->gradient_trainer, context, &w->offspring, cells, err);
    w->gradient_free = qd_gradient_free_trainer_new(&w->offspring, &w->evaluator, cells, err);
    return w->gradient_free;
}

qd_workspace *qd_workspace_new(qd_context *context, int cells, qd_error *err)
{
    qd_workspace *w = qd_alloc(1, sizeof *w, err);
    if (!w)
        return NULL;
    w->context = context;
    w->arena.backend = context->backend;
    w->population = context->population;
    w->candidates = w->population * qd_grid_neighbourhood(context->grid, 0).count;
    if (workspace_init(w, cells, err))
        return w;
    qd_workspace_free(w);
    return NULL;
}

void qd_workspace_free(qd_workspace *workspace)
{
    if (!workspace)
        return;
    qd_weight_distance_release(&workspace->weight_distance);
    qd_feature_accumulator_release(&workspace->accumulator);
    qd_gradient_free_trainer_free(workspace->gradient_free);
    qd_gradient_trainer_release(&workspace->gradient_trainer);
    qd_fitness_evaluator_release(&workspace->evaluator);
    qd_arena_release(&workspace->arena);
    free(workspace);
}

static int seeding_cell(const qd_workspace *w, int c)
{
    return qd_seeding_cell(w->context->config, w->tasks[c].cell, w->iteration);
}

static qd_key key_for(const qd_workspace *w, int c, qd_purpose purpose)
{
    return qd_key_for(w->context->config->general.seed, seeding_cell(w, c), w->iteration, purpose);
}

static qd_individual *candidate(const qd_workspace *w, int c, int role, int index)
{
    return w->tasks[c].neighbourhood[index / w->population]->members[role][index % w->population];
}

/* Where the cell itself is in its neighbourhood. */
static int own_place(const qd_cell_task *task)
{
    int place = 0;
    while (task->neighbourhood[place]->cell != task->cell)
        place++;
    return place;
}

static qd_population_view side_of(const lineup *line, int count, bool rated)
{
    return (qd_population_view){count, line->weights, rated ? line->fitness : NULL};
}

static bool rate(qd_workspace *w, const qd_population_view sides[QD_ROLE_COUNT], qd_error *err)
{
    return qd_fitness_evaluator_rate(&w->evaluator, w->count, w->trials,
                                     w->context->config->trainer.fitness_sample_size, sides, err);
}

/* Whether a generator and its discriminator are chosen as a pair. */
static bool by_score(const qd_workspace *w)
{
    const qd_config *config = w->context->config;
    return qd_selects_by_score(config) || qd_starts_from_region(config, w->iteration);
}

static bool rate_rivals(qd_workspace *w, bool paired, qd_error *err)
{
    for (int c = 0; c < w->count; c++) {
        w->cells[c] = seeding_cell(w, c);
        qd_eval_batch *trial = &w->trials[c];
        trial->real = qd_training_batch(w->context, w->cells[c], w->iteration, 0);
        trial->real.key = trial->noise = key_for(w, c, QD_FOR_FITNESS);
        trial->real.shuffle = true;
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            for (int i = 0; i < w->candidates; i++)
                w->rivals[role].weights[c * w->candidates + i] = candidate(w, c, role, i)->state;
    }
    qd_population_view sides[QD_ROLE_COUNT];
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        sides[role] = side_of(&w->rivals[role], w->candidates, true);
        sides[role].paired = paired;
    }
    return rate(w, sides, err);
}

static bool record_distances(qd_workspace *w, qd_role role, qd_error *err)
{
    if (!qd_weight_distance_measure(&w->weight_distance, role, w->count, w->rivals[role].weights,
                                    w->distances, err))
        return false;
    for (int c = 0; c < w->count; c++)
        w->tasks[c].record.figures[QD_DISTANCE + role] = w->distances[c];
    return true;
}

static bool holds_tournaments(const qd_workspace *w)
{
    const qd_config *config = w->context->config;
    return !qd_selects_by_score(config) && qd_selects_at(config, w->iteration);
}

static bool find_parentage(qd_workspace *w, int c, qd_error *err)
{
    bool sound[QD_MAX_NEIGHBOURHOOD];
    for (int i = 0, rival = c * w->candidates; i < w->candidates; i++, rival++)
        sound[i] = isfinite(w->rivals[QD_GENERATOR].fitness[rival] +
                            w->rivals[QD_DISCRIMINATOR].fitness[rival]);
    if (qd_starts_from_region(w->context->config, w->iteration))
        return qd_region_parentage(w->context, w->iteration, w->tasks[c].neighbourhood, sound,
                                   w->candidates, own_place(&w->tasks[c]), &w->parentages[c], err);
    w->parentages[c] =
        qd_parentage_among(w->context->config, w->iteration, w->tasks[c].neighbourhood, sound,
                           w->candidates, own_place(&w->tasks[c]));
    return true;
}

/* Which of its neighbourhood's networks the cell's offspring number `rank` starts from. */
static int choose_parent(const qd_workspace *w, qd_role role, int c, int rank)
{
    const qd_trainer_settings *trainer = &w->context->config->trainer;
    const double *fitness = w->rivals[role].fitness + c * w->candidates;
    int own = own_place(&w->tasks[c]) * w->population + rank;
    if (by_score(w))
        return w->parentages[c].leader;
    if (!holds_tournaments(w) && isfinite(fitness[own]))
        return own;
    return qd_tournament(fitness, w->candidates, trainer->tournament_size,
                         qd_key_derive(key_for(w, c, QD_FOR_SELECTION), role, rank, 0));
}

static void select_parents(qd_workspace *w, qd_role role)
{
    qd_context *context = w->context;
    int members = w->count * w->population;
    for (int member = 0; member < members; member++) {
        int c = member / w->population, winner = choose_parent(w, role, c, member % w->population);
        const qd_individual *parent = candidate(w, c, role, winner);
        w->parents[role][member] = w->tasks[c].neighbourhood[winner / w->population]->cell;
        w->offspring.children[role][member].hyperparameters = parent->hyperparameters;
        w->copy_from[member] = parent->state;
        w->offspring_lineup[role].weights[member] = qd_span_from(w->offspring.states[role], member);
    }
    context->backend->ops->copy_each(context->backend, members, w->offspring_lineup[role].weights,
                                     w->copy_from, context->pool[role].state_words);
    for (int c = 0; by_score(w) && c < w->count; c++)
        qd_recombine(context, role, w->offspring_lineup[role].weights[c], w->tasks[c].neighbourhood,
                     w->candidates, &w->parentages[c], w->factors);
}

static void invite_guests(qd_workspace *w, qd_role role)
{
    qd_backend *backend = w->context->backend;
    int guests = 0;
    for (int i = 0; i < w->count * w->candidates; i++) {
        int c = i / w->candidates;
        if (i % w->candidates / w->population == own_place(&w->tasks[c]))
            continue;
        w->copy_to[guests] =
            qd_span_from(w->offspring.states[role], w->offspring.first_guest + guests);
        /* A broken guest would break everyone who met it, so the cell's own stands in. */
        int guest = isfinite(w->rivals[role].fitness[i])
                        ? i
                        : c * w->candidates + choose_parent(w, role, c, 0);
        w->copy_from[guests++] = w->rivals[role].weights[guest];
    }
    backend->ops->copy_each(backend, guests, w->copy_to, w->copy_from,
                            w->context->nets[role].words);
}

/* The weights that are scored and saved get their own buffers, unless gradient steps kept those. */
static void calibrate_generators(qd_workspace *w)
{
    qd_backend *backend = w->context->backend;
    const qd_individual_pool *pool = &w->context->pool[QD_GENERATOR];
    size_t trained = pool->net->trained_words, buffers = pool->net->words - trained;
    if (!buffers || !(pool->averaged || w->gradient_free))
        return;
    qd_span weights = w->offspring.states[QD_GENERATOR];
    qd_span shown = qd_span_at(weights, pool->averaged ? QD_AVERAGE * pool->net->words : 0);
    if (pool->averaged) /* spectral norm's vectors start from those of the raw weights */
        backend->ops->transpose(backend, w->count * w->population, qd_span_at(shown, trained),
                                qd_span_at(weights, trained), (qd_axes){1, 1, (int)buffers});
    for (int rank = 0; rank < w->population && qd_net_keeps_statistics(pool->net); rank++) {
        qd_span one_a_cell = qd_span_from(shown, rank);
        one_a_cell.stride *= w->population;
        qd_fitness_evaluator_calibrate(&w->evaluator, w->count, w->trials, one_a_cell);
    }
}

static bool rate_offspring(qd_workspace *w, qd_role role, qd_error *err)
{
    qd_backend *backend = w->context->backend;
    int members = w->count * w->population;
    qd_population_view sides[QD_ROLE_COUNT];
    sides[role] = side_of(&w->offspring_lineup[role], w->population, true);
    sides[!role] = side_of(&w->rivals[!role], w->candidates, false);
    backend->ops->all_finite(backend, members, w->finite, w->offspring.states[role],
                             w->context->pool[role].state_words);
    if (!rate(w, sides, err) ||
        !backend->ops->download(backend, w->host_finite, w->finite, members, err))
        return false;
    for (int member = 0; member < members; member++)
        if (w->host_finite[member] != 1)
            w->offspring_lineup[role].fitness[member] = INFINITY;
    return true;
}

/* Fills one role of a cell's new snapshot and record. The offspring that stay are listed, from
 * *copies on, to be copied out of the group of offspring. */
static bool replace_in_cell(qd_workspace *w, qd_role role, int c, int *copies, qd_error *err)
{
    const qd_config *config = w->context->config;
    qd_cell_task *task = &w->tasks[c];
    int size = w->population, own = own_place(task) * size, first = c * size, best = first;
    double fitness[2 * QD_MAX_POPULATION] = {0}, *figures = task->record.figures + role;
    double part = 1.0 / w->context->workload.steps;
    int survivors[QD_MAX_POPULATION] = {0};
    for (int i = 0; i < size; i++) {
        fitness[i] = w->rivals[role].fitness[c * w->candidates + own + i];
        fitness[size + i] = w->offspring_lineup[role].fitness[first + i];
        if (fitness[size + i] < w->offspring_lineup[role].fitness[best])
            best = first + i;
    }
    /* Outside tournaments a cell simply takes its offspring, and a gradient-free trainer has chosen
     * already. */
    bool competes = holds_tournaments(w) && !w->gradient_free;
    qd_survivors(fitness, size, competes ? config->trainer.n_replacements : size,
                 competes ? config->trainer.replacement : QD_REPLACE_ALWAYS, survivors);
    figures[QD_LOSS] = w->offspring.children[role][best].loss;
    figures[QD_PARENT] = w->parents[role][best];
    figures[QD_FITNESS] = fitness[survivors[0]];
    figures[QD_REPLACED] = 0;
    for (int i = 0; i < size; i++) {
        bool is_offspring = survivors[i] >= size;
        qd_individual *member = is_offspring
                                    ? qd_individual_new(&w->context->pool[role], err)
                                    : qd_individual_hold(candidate(w, c, role, own + survivors[i]));
        task->snapshot->members[role][i] = member;
        if (!member)
            return false;
        if (is_offspring) {
            int child = first + survivors[i] - size;
            member->hyperparameters = w->offspring.children[role][child].hyperparameters;
            w->copy_from[*copies] = w->offspring_lineup[role].weights[child];
            w->copy_to[(*copies)++] = member->state;
            figures[QD_REPLACED]++;
        }
        if (i == 0)
            figures[QD_LEARNING_RATE] = member->hyperparameters.learning_rate *
                                        qd_schedule_factor(config, w->iteration - part, part);
    }
    return true;
}

static bool replace(qd_workspace *w, qd_role role, qd_error *err)
{
    qd_backend *backend = w->context->backend;
    int copies = 0;
    for (int c = 0; c < w->count; c++)
        if (!replace_in_cell(w, role, c, &copies, err))
            return false;
    if (copies)
        backend->ops->copy_each(backend, copies, w->copy_to, w->copy_from,
                                w->context->pool[role].state_words);
    return true;
}

static bool diverged(const qd_workspace *w, int c)
{
    return !isfinite(w->offspring_lineup[QD_GENERATOR].fitness[c] +
                     w->offspring_lineup[QD_DISCRIMINATOR].fitness[c]);
}

/* A pair has one founder, so its offspring are taken or dropped together. */
static void pass_on_lineage(qd_workspace *w, int c)
{
    qd_cell_task *task = &w->tasks[c];
    if (diverged(w, c)) {
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            w->offspring_lineup[role].fitness[c] = INFINITY;
        task->snapshot->founder = task->neighbourhood[own_place(task)]->founder;
        return;
    }
    const qd_snapshot *parent = task->neighbourhood[w->parentages[c].leader];
    task->snapshot->founder = parent->founder;
    /* An asynchronous neighbour may choose before these networks have a cost of their own. */
    if (!w->context->config->grid.synchronous)
        task->snapshot->cost = parent->cost;
}

static bool evolve(qd_workspace *w, qd_error *err)
{
    /* Pairs that are chosen by their scores need only prove that their losses are finite. */
    if (!rate_rivals(w, by_score(w), err))
        return false;
    for (int c = 0; by_score(w) && c < w->count; c++)
        if (!find_parentage(w, c, err))
            return false;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        if (w->weight_distance.context && !record_distances(w, role, err))
            return false;
        select_parents(w, role);
        if (w->offspring.guests)
            invite_guests(w, role);
    }
    w->offspring.cell_count = w->count;
    w->offspring.iteration = w->iteration;
    if (!(w->gradient_free ? qd_gradient_free_trainer_train(w->gradient_free, err)
                           : qd_gradient_trainer_train(&w->gradient_trainer, err)))
        return false;
    calibrate_generators(w);
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        if (!rate_offspring(w, role, err))
            return false;
    bool any_diverged = false;
    for (int c = 0; by_score(w) && c < w->count; c++) {
        any_diverged |= diverged(w, c);
        pass_on_lineage(w, c);
    }
    /* A cell that keeps its networks reports their fitness, which is against the neighbourhood. */
    return (!any_diverged || rate_rivals(w, false, err)) && replace(w, QD_GENERATOR, err) &&
           replace(w, QD_DISCRIMINATOR, err);
}

/* Replaces the snapshot's moments. */
static bool sample(qd_workspace *w, qd_snapshot *snapshot, qd_key noise, int count, qd_error *err)
{
    free(snapshot->moments);
    snapshot->moments = qd_feature_accumulator_new_moments(&w->accumulator, err);
    return snapshot->moments &&
           qd_feature_accumulator_add_generated(
               &w->accumulator, qd_individual_eval_weights(snapshot->members[QD_GENERATOR][0]),
               noise, count, snapshot->moments, err);
}

static bool measure(qd_workspace *w, int c, qd_error *err)
{
    const qd_config *config = w->context->config;
    qd_snapshot *snapshot = w->tasks[c].snapshot;
    bool on_region = qd_trains_on_region(config, w->iteration);
    bool ranked = by_score(w) && w->candidates > 1 && !on_region && !qd_starts_as_one_gan(config);
    int usual = config->score.score_sample_size;
    bool last = w->iteration == config->trainer.n_iterations;
    int count = on_region ? usual : qd_score_sample_count(&config->score, last);
    /* Relatives make much the same of the same noise, so its luck cancels when they are ranked. */
    qd_key noise = qd_key_for(config->general.seed, ranked ? 0 : seeding_cell(w, c), w->iteration,
                              QD_FOR_MIXTURE_FIT);
    /* A pair that cannot be trained on gets no cost, or it could win for ever and stall the grid.
     */
    bool competes = ranked && !(w->iteration && diverged(w, c));
    /* The cost is always of the usual count, since the run may be extended. */
    if (competes && !(sample(w, snapshot, noise, usual, err) &&
                      qd_cost_of(&w->context->reference, config->score.type, snapshot->moments,
                                 &snapshot->cost, err)))
        return false;
    return ((competes && count == usual) || sample(w, snapshot, noise, count, err)) &&
           (!on_region || qd_region_rate(w->context, snapshot, &w->tasks[c].record, err));
}

/* An asynchronous neighbour may be at a scored iteration, and makes do with older moments. */
static bool carry_moments(const qd_workspace *w, qd_cell_task *task, qd_error *err)
{
    if (w->context->config->grid.synchronous || !w->iteration)
        return true;
    const qd_moments *before = task->neighbourhood[own_place(task)]->moments;
    task->snapshot->moments = before ? qd_moments_copy(before, err) : NULL;
    return task->snapshot->moments || !before;
}

bool qd_workspace_advance(qd_workspace *workspace, qd_cell_task *tasks, int count, int iteration,
                          qd_error *err)
{
    qd_context *context = workspace->context;
    int64_t start_ms = qd_now_ms();
    workspace->tasks = tasks;
    workspace->count = count;
    workspace->iteration = iteration;
    for (qd_cell_task *task = tasks; task < tasks + count; task++) {
        task->record = (qd_cell_metrics){.iteration = iteration, .cell = task->cell};
        for (int i = 0; i < QD_FIGURE_COUNT; i++)
            task->record.figures[i] = NAN;
        task->snapshot = iteration ? qd_snapshot_new(context, task->cell, iteration, err)
                                   : qd_snapshot_first(context, task->cell, err);
        if (!task->snapshot || !qd_context_may_continue(context, err))
            return false;
        if (iteration)
            task->snapshot->best =
                qd_best_generator_hold(task->neighbourhood[own_place(task)]->best);
    }
    if (iteration && !evolve(workspace, err))
        return false;
    for (int c = 0; c < count; c++)
        if (!(qd_iteration_is_scored(context->config, iteration)
                  ? measure(workspace, c, err)
                  : carry_moments(workspace, &tasks[c], err)))
            return false;
    if (!context->backend->ops->finish(context->backend, err))
        return false;
    for (int c = 0; c < count; c++)
        tasks[c].record.figures[QD_SECONDS] = (double)(qd_now_ms() - start_ms) / 1e3;
    return true;
}
