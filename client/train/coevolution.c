#include "client/train/coevolution.h"

#include "client/train/gradient_free.h"
#include "client/train/gradient_trainer.h"
#include "client/train/recombination.h"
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

struct qd_workshop {
    qd_context *context;
    int population, candidates; /* of one role, in a cell and in its neighbourhood */
    qd_arena arena;
    qd_brood brood;
    qd_span finite;  /* a flag for each offspring */
    qd_span factors; /* for qd_recombine */
    qd_judge judge;
    qd_stepper stepper; /* one of these two */
    qd_evolver *evolver;
    qd_feature_accumulator accumulator;
    qd_ruler ruler;

    /* The group at hand. The arrays last as long as the arena. */
    qd_turn *turns;
    int count, iteration;
    int *cells;
    qd_trial *trials;
    lineup rivals[QD_ROLE_COUNT], offspring[QD_ROLE_COUNT];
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

static bool take_buffers(qd_workshop *w, int cells, qd_error *err)
{
    const qd_trainer_settings *trainer = &w->context->config->trainer;
    qd_arena *arena = &w->arena;
    qd_brood *brood = &w->brood;
    int members = cells * w->population, rivals = cells * w->candidates;
    brood->cells = w->cells = qd_arena_host(arena, cells, sizeof *w->cells);
    brood->first_guest = members;
    if (!trainer->enable_selection && qd_trainer_uses_gradients(trainer))
        brood->guests = w->candidates - w->population;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        brood->states[role] = qd_arena_take(arena, members + cells * brood->guests,
                                            w->context->species[role].state_words);
        brood->trainees[role] = qd_arena_host(arena, members, sizeof(qd_trainee));
        w->parents[role] = qd_arena_host(arena, members, sizeof(int));
        w->offspring[role] = lineup_in(arena, members);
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

static bool workshop_init(qd_workshop *w, int cells, qd_error *err)
{
    const qd_context *context = w->context;
    const qd_config *config = context->config;
    if (!take_buffers(w, cells, err) ||
        !qd_judge_init(&w->judge, context, cells,
                       QD_MAX(w->candidates, 2 * config->trainer.population_size), err) ||
        (config->trainer.calculate_net_weights_dist &&
         !qd_ruler_init(&w->ruler, context, cells, err)) ||
        (config->score.enabled && !qd_feature_accumulator_init(&w->accumulator, &context->extractor,
                                                               &context->nets[QD_GENERATOR], err)))
        return false;
    w->accumulator.may_continue = qd_context_may_continue;
    w->accumulator.context = context;
    if (qd_trainer_uses_gradients(&config->trainer))
        return qd_stepper_init(&w->stepper, context, &w->brood, cells, err);
    w->evolver = qd_evolver_new(&w->brood, &w->judge, cells, err);
    return w->evolver;
}

qd_workshop *qd_workshop_new(qd_context *context, int cells, qd_error *err)
{
    qd_workshop *w = qd_alloc(1, sizeof *w, err);
    if (!w)
        return NULL;
    w->context = context;
    w->arena.backend = context->backend;
    w->population = context->population;
    w->candidates = w->population * qd_grid_neighbourhood(context->grid, 0).count;
    if (workshop_init(w, cells, err))
        return w;
    qd_workshop_free(w);
    return NULL;
}

void qd_workshop_free(qd_workshop *workshop)
{
    if (!workshop)
        return;
    qd_ruler_release(&workshop->ruler);
    qd_feature_accumulator_release(&workshop->accumulator);
    qd_evolver_free(workshop->evolver);
    qd_stepper_release(&workshop->stepper);
    qd_judge_release(&workshop->judge);
    qd_arena_release(&workshop->arena);
    free(workshop);
}

static qd_key key_for(const qd_workshop *w, int c, qd_purpose purpose)
{
    return qd_key_for(w->context->config->general.seed, w->turns[c].cell, w->iteration, purpose);
}

static qd_individual *candidate(const qd_workshop *w, int c, int role, int index)
{
    return w->turns[c].neighbourhood[index / w->population]->members[role][index % w->population];
}

/* Where the cell itself is in its neighbourhood. */
static int own_place(const qd_turn *turn)
{
    int place = 0;
    while (turn->neighbourhood[place]->cell != turn->cell)
        place++;
    return place;
}

static qd_side side_of(const lineup *line, int count, bool rated)
{
    return (qd_side){count, line->weights, rated ? line->fitness : NULL};
}

static bool rate(qd_workshop *w, const qd_side sides[QD_ROLE_COUNT], qd_error *err)
{
    return qd_judge_rate(&w->judge, w->count, w->trials,
                         w->context->config->trainer.fitness_sample_size, sides, err);
}

static bool rate_rivals(qd_workshop *w, qd_error *err)
{
    for (int c = 0; c < w->count; c++) {
        w->cells[c] = w->turns[c].cell;
        qd_trial *trial = &w->trials[c];
        trial->real = qd_training_batch(w->context, w->cells[c], w->iteration, 0);
        trial->real.key = trial->noise = key_for(w, c, QD_FOR_FITNESS);
        trial->real.shuffle = true;
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            for (int i = 0; i < w->candidates; i++)
                w->rivals[role].weights[c * w->candidates + i] = candidate(w, c, role, i)->state;
    }
    const qd_side sides[] = {side_of(&w->rivals[QD_GENERATOR], w->candidates, true),
                             side_of(&w->rivals[QD_DISCRIMINATOR], w->candidates, true)};
    return rate(w, sides, err);
}

static bool record_distances(qd_workshop *w, qd_role role, qd_error *err)
{
    if (!qd_ruler_measure(&w->ruler, role, w->count, w->rivals[role].weights, w->distances, err))
        return false;
    for (int c = 0; c < w->count; c++)
        w->turns[c].record.figures[QD_DISTANCE + role] = w->distances[c];
    return true;
}

static bool holds_tournaments(const qd_workshop *w)
{
    const qd_config *config = w->context->config;
    return !qd_selects_by_score(config) && qd_selects_at(config, w->iteration);
}

static bool by_score(const qd_workshop *w)
{
    return qd_selects_by_score(w->context->config);
}

static void find_parentage(qd_workshop *w, int c)
{
    bool sound[QD_MAX_NEIGHBOURHOOD];
    for (int i = 0, rival = c * w->candidates; i < w->candidates; i++, rival++)
        sound[i] = isfinite(w->rivals[QD_GENERATOR].fitness[rival] +
                            w->rivals[QD_DISCRIMINATOR].fitness[rival]);
    w->parentages[c] =
        qd_parentage_among(w->context->config, w->iteration, w->turns[c].neighbourhood, sound,
                           w->candidates, own_place(&w->turns[c]));
}

/* Which of its neighbourhood's networks the cell's offspring number `rank` starts from. */
static int choose_parent(const qd_workshop *w, qd_role role, int c, int rank)
{
    const qd_trainer_settings *trainer = &w->context->config->trainer;
    const double *fitness = w->rivals[role].fitness + c * w->candidates;
    int own = own_place(&w->turns[c]) * w->population + rank;
    if (by_score(w))
        return w->parentages[c].leader;
    if (!holds_tournaments(w) && isfinite(fitness[own]))
        return own;
    return qd_tournament(fitness, w->candidates, trainer->tournament_size,
                         qd_key_derive(key_for(w, c, QD_FOR_SELECTION), role, rank, 0));
}

static void select_parents(qd_workshop *w, qd_role role)
{
    qd_context *context = w->context;
    int members = w->count * w->population;
    for (int member = 0; member < members; member++) {
        int c = member / w->population, winner = choose_parent(w, role, c, member % w->population);
        const qd_individual *parent = candidate(w, c, role, winner);
        w->parents[role][member] = w->turns[c].neighbourhood[winner / w->population]->cell;
        w->brood.trainees[role][member].traits = parent->traits;
        w->copy_from[member] = parent->state;
        w->offspring[role].weights[member] = qd_span_from(w->brood.states[role], member);
    }
    context->backend->ops->copy_each(context->backend, members, w->offspring[role].weights,
                                     w->copy_from, context->species[role].state_words);
    for (int c = 0; by_score(w) && c < w->count; c++)
        qd_recombine(context, role, w->offspring[role].weights[c], w->turns[c].neighbourhood,
                     w->candidates, &w->parentages[c], w->factors);
}

static void invite_guests(qd_workshop *w, qd_role role)
{
    qd_backend *backend = w->context->backend;
    int guests = 0;
    for (int i = 0; i < w->count * w->candidates; i++) {
        int c = i / w->candidates;
        if (i % w->candidates / w->population == own_place(&w->turns[c]))
            continue;
        w->copy_to[guests] = qd_span_from(w->brood.states[role], w->brood.first_guest + guests);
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
static void calibrate_generators(qd_workshop *w)
{
    qd_backend *backend = w->context->backend;
    const qd_species *species = &w->context->species[QD_GENERATOR];
    size_t trained = species->net->trained_words, buffers = species->net->words - trained;
    if (!buffers || !(species->averaged || w->evolver))
        return;
    qd_span weights = w->brood.states[QD_GENERATOR];
    qd_span shown = qd_span_at(weights, species->averaged ? QD_AVERAGE * species->net->words : 0);
    if (species->averaged) /* spectral norm's vectors start from those of the raw weights */
        backend->ops->transpose(backend, w->count * w->population, qd_span_at(shown, trained),
                                qd_span_at(weights, trained), (qd_axes){1, 1, (int)buffers});
    for (int rank = 0; rank < w->population; rank++) {
        qd_span one_a_cell = qd_span_from(shown, rank);
        one_a_cell.stride *= w->population;
        qd_judge_calibrate(&w->judge, w->count, w->trials, one_a_cell);
    }
}

static bool rate_offspring(qd_workshop *w, qd_role role, qd_error *err)
{
    qd_backend *backend = w->context->backend;
    int members = w->count * w->population;
    qd_side sides[QD_ROLE_COUNT];
    sides[role] = side_of(&w->offspring[role], w->population, true);
    sides[!role] = side_of(&w->rivals[!role], w->candidates, false);
    backend->ops->all_finite(backend, members, w->finite, w->brood.states[role],
                             w->context->species[role].state_words);
    if (!rate(w, sides, err) ||
        !backend->ops->download(backend, w->host_finite, w->finite, members, err))
        return false;
    for (int member = 0; member < members; member++)
        if (w->host_finite[member] != 1)
            w->offspring[role].fitness[member] = INFINITY;
    return true;
}

/* Fills one role of a cell's new version and record. The offspring that stay are listed, from
 * *copies on, to be copied out of the brood. */
static bool replace_in_cell(qd_workshop *w, qd_role role, int c, int *copies, qd_error *err)
{
    const qd_config *config = w->context->config;
    qd_turn *turn = &w->turns[c];
    int size = w->population, own = own_place(turn) * size, first = c * size, best = first;
    double fitness[2 * QD_MAX_POPULATION] = {0}, *figures = turn->record.figures + role;
    double part = 1.0 / w->context->workload.steps;
    int survivors[QD_MAX_POPULATION] = {0};
    for (int i = 0; i < size; i++) {
        fitness[i] = w->rivals[role].fitness[c * w->candidates + own + i];
        fitness[size + i] = w->offspring[role].fitness[first + i];
        if (fitness[size + i] < w->offspring[role].fitness[best])
            best = first + i;
    }
    /* Outside tournaments a cell simply takes its offspring, and an evolver has chosen already. */
    bool competes = holds_tournaments(w) && !w->evolver;
    qd_survivors(fitness, size, competes ? config->trainer.n_replacements : size,
                 competes ? config->trainer.replacement : QD_REPLACE_ALWAYS, survivors);
    figures[QD_LOSS] = w->brood.trainees[role][best].loss;
    figures[QD_PARENT] = w->parents[role][best];
    figures[QD_FITNESS] = fitness[survivors[0]];
    figures[QD_REPLACED] = 0;
    for (int i = 0; i < size; i++) {
        bool is_offspring = survivors[i] >= size;
        qd_individual *member = is_offspring
                                    ? qd_individual_new(&w->context->species[role], err)
                                    : qd_individual_hold(candidate(w, c, role, own + survivors[i]));
        turn->version->members[role][i] = member;
        if (!member)
            return false;
        if (is_offspring) {
            int trainee = first + survivors[i] - size;
            member->traits = w->brood.trainees[role][trainee].traits;
            w->copy_from[*copies] = w->offspring[role].weights[trainee];
            w->copy_to[(*copies)++] = member->state;
            figures[QD_REPLACED]++;
        }
        if (i == 0)
            figures[QD_LEARNING_RATE] = member->traits.learning_rate *
                                        qd_schedule_factor(config, w->iteration - part, part);
    }
    return true;
}

static bool replace(qd_workshop *w, qd_role role, qd_error *err)
{
    qd_backend *backend = w->context->backend;
    int copies = 0;
    for (int c = 0; c < w->count; c++)
        if (!replace_in_cell(w, role, c, &copies, err))
            return false;
    if (copies)
        backend->ops->copy_each(backend, copies, w->copy_to, w->copy_from,
                                w->context->species[role].state_words);
    return true;
}

static bool diverged(const qd_workshop *w, int c)
{
    return !isfinite(w->offspring[QD_GENERATOR].fitness[c] +
                     w->offspring[QD_DISCRIMINATOR].fitness[c]);
}

/* A pair has one founder, so its offspring are taken or dropped together. */
static void pass_on_lineage(qd_workshop *w, int c)
{
    qd_turn *turn = &w->turns[c];
    if (diverged(w, c)) {
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            w->offspring[role].fitness[c] = INFINITY;
        turn->version->founder = turn->neighbourhood[own_place(turn)]->founder;
        return;
    }
    const qd_version *parent = turn->neighbourhood[w->parentages[c].leader];
    turn->version->founder = parent->founder;
    /* An asynchronous neighbour may choose before these networks have a cost of their own. */
    if (!w->context->config->grid.synchronous)
        turn->version->cost = parent->cost;
}

static bool evolve(qd_workshop *w, qd_error *err)
{
    if (!rate_rivals(w, err))
        return false;
    for (int c = 0; by_score(w) && c < w->count; c++)
        find_parentage(w, c);
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        if (w->ruler.context && !record_distances(w, role, err))
            return false;
        select_parents(w, role);
        if (w->brood.guests)
            invite_guests(w, role);
    }
    w->brood.cell_count = w->count;
    w->brood.iteration = w->iteration;
    if (!(w->evolver ? qd_evolver_train(w->evolver, err) : qd_stepper_train(&w->stepper, err)))
        return false;
    calibrate_generators(w);
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        if (!rate_offspring(w, role, err))
            return false;
    for (int c = 0; by_score(w) && c < w->count; c++)
        pass_on_lineage(w, c);
    return replace(w, QD_GENERATOR, err) && replace(w, QD_DISCRIMINATOR, err);
}

/* Replaces the version's moments. */
static bool sample(qd_workshop *w, qd_version *version, qd_key noise, int count, qd_error *err)
{
    free(version->moments);
    version->moments = qd_feature_accumulator_new_moments(&w->accumulator, err);
    return version->moments &&
           qd_feature_accumulator_add_generated(
               &w->accumulator, qd_individual_showcase(version->members[QD_GENERATOR][0]), noise,
               count, version->moments, err);
}

static bool measure(qd_workshop *w, int c, qd_error *err)
{
    const qd_config *config = w->context->config;
    qd_version *version = w->turns[c].version;
    bool ranked = by_score(w) && w->candidates > 1;
    int usual = config->score.score_sample_size;
    int count = qd_score_sample_count(&config->score, w->iteration == config->trainer.n_iterations);
    /* Relatives make much the same of the same noise, so its luck cancels when they are ranked. */
    qd_key noise = qd_key_for(config->general.seed, ranked ? 0 : version->cell, w->iteration,
                              QD_FOR_MIXTURE_FIT);
    /* A pair that cannot be trained on gets no cost, or it could win for ever and stall the grid.
     */
    bool competes = ranked && !(w->iteration && diverged(w, c));
    /* The cost is always of the usual count, since the run may be extended. */
    if (competes && !(sample(w, version, noise, usual, err) &&
                      qd_cost_of(w->context, version->moments, &version->cost, err)))
        return false;
    return (competes && count == usual) || sample(w, version, noise, count, err);
}

/* An asynchronous neighbour may be at a scored iteration, and makes do with older moments. */
static bool carry_moments(const qd_workshop *w, qd_turn *turn, qd_error *err)
{
    if (w->context->config->grid.synchronous || !w->iteration)
        return true;
    const qd_moments *before = turn->neighbourhood[own_place(turn)]->moments;
    turn->version->moments = before ? qd_moments_copy(before, err) : NULL;
    return turn->version->moments || !before;
}

bool qd_workshop_advance(qd_workshop *workshop, qd_turn *turns, int count, int iteration,
                         qd_error *err)
{
    qd_context *context = workshop->context;
    int64_t start_ms = qd_now_ms();
    workshop->turns = turns;
    workshop->count = count;
    workshop->iteration = iteration;
    for (qd_turn *turn = turns; turn < turns + count; turn++) {
        turn->record = (qd_cell_metrics){.iteration = iteration, .cell = turn->cell};
        for (int i = 0; i < QD_FIGURE_COUNT; i++)
            turn->record.figures[i] = NAN;
        turn->version = iteration ? qd_version_new(context, turn->cell, iteration, err)
                                  : qd_version_first(context, turn->cell, err);
        if (!turn->version || !qd_context_may_continue(context, err))
            return false;
    }
    if (iteration && !evolve(workshop, err))
        return false;
    for (int c = 0; c < count; c++)
        if (!(qd_iteration_is_scored(context->config, iteration)
                  ? measure(workshop, c, err)
                  : carry_moments(workshop, &turns[c], err)))
            return false;
    if (!context->backend->ops->finish(context->backend, err))
        return false;
    for (int c = 0; c < count; c++)
        turns[c].record.figures[QD_SECONDS] = (double)(qd_now_ms() - start_ms) / 1e3;
    return true;
}
