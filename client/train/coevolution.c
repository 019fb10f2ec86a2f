#include "client/train/coevolution.h"

#include "client/train/judge.h"
#include "client/train/selection.h"
#include "client/train/stepper.h"
#include "common/base/clock.h"
#include "common/base/keys.h"
#include "common/score/meter.h"

#include <stdlib.h>

/* One role's networks, cell after cell. */
typedef struct {
    qd_span *weights;
    double *fitness;
} lineup;

struct qd_workshop {
    qd_context *context;
    int population, candidates; /* of one role, in a cell and in its neighbourhood */
    qd_judge judge;
    qd_stepper stepper;
    qd_meter meter;

    /* The group at hand. */
    qd_turn *turns;
    int count, iteration;
    int *cells;
    qd_key *fitness_keys;
    lineup rivals[QD_ROLE_COUNT], offspring[QD_ROLE_COUNT];
    int *parents[QD_ROLE_COUNT]; /* the cell that each offspring was copied from */
    qd_span *copy_to, *copy_from;
};

static bool lineup_init(lineup *line, size_t count, qd_error *err)
{
    line->weights = qd_alloc(count, sizeof *line->weights, err);
    line->fitness = qd_alloc(count, sizeof *line->fitness, err);
    return line->weights && line->fitness;
}

static bool workshop_init(qd_workshop *w, int cells, qd_error *err)
{
    qd_context *context = w->context;
    size_t members = (size_t)cells * w->population;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        w->parents[role] = qd_alloc(members, sizeof(int), err);
        if (!w->parents[role] || !lineup_init(&w->offspring[role], members, err) ||
            !lineup_init(&w->rivals[role], (size_t)cells * w->candidates, err))
            return false;
    }
    w->cells = qd_alloc(cells, sizeof *w->cells, err);
    w->fitness_keys = qd_alloc(cells, sizeof *w->fitness_keys, err);
    w->copy_to = qd_alloc(members, sizeof *w->copy_to, err);
    w->copy_from = qd_alloc(members, sizeof *w->copy_from, err);
    return w->cells && w->fitness_keys && w->copy_to && w->copy_from &&
           qd_judge_init(&w->judge, context, cells, w->candidates, err) &&
           qd_stepper_init(&w->stepper, context, cells, err) &&
           (!context->config->score.enabled ||
            qd_meter_init(&w->meter, &context->extractor, &context->nets[QD_GENERATOR], err));
}

qd_workshop *qd_workshop_new(qd_context *context, int cells, qd_error *err)
{
    qd_workshop *w = qd_alloc(1, sizeof *w, err);
    if (!w)
        return NULL;
    w->context = context;
    w->population = context->config->trainer.population_size;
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
    qd_meter_release(&workshop->meter);
    qd_stepper_release(&workshop->stepper);
    qd_judge_release(&workshop->judge);
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        free(workshop->rivals[role].weights);
        free(workshop->rivals[role].fitness);
        free(workshop->offspring[role].weights);
        free(workshop->offspring[role].fitness);
        free(workshop->parents[role]);
    }
    free(workshop->cells);
    free(workshop->fitness_keys);
    free(workshop->copy_to);
    free(workshop->copy_from);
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

static bool rate_rivals(qd_workshop *w, qd_error *err)
{
    for (int c = 0; c < w->count; c++) {
        w->cells[c] = w->turns[c].cell;
        w->fitness_keys[c] = key_for(w, c, QD_FOR_FITNESS);
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            for (int i = 0; i < w->candidates; i++)
                w->rivals[role].weights[c * w->candidates + i] = candidate(w, c, role, i)->state;
    }
    return qd_judge_rate(&w->judge, w->count, w->fitness_keys,
                         side_of(&w->rivals[QD_GENERATOR], w->candidates, true),
                         side_of(&w->rivals[QD_DISCRIMINATOR], w->candidates, true), err);
}

static void select_parents(qd_workshop *w, qd_role role)
{
    qd_context *context = w->context;
    int members = w->count * w->population;
    for (int member = 0; member < members; member++) {
        int c = member / w->population;
        qd_key key =
            qd_key_derive(key_for(w, c, QD_FOR_SELECTION), role, member % w->population, 0);
        int winner = qd_tournament(w->rivals[role].fitness + c * w->candidates, w->candidates,
                                   context->config->trainer.tournament_size, key);
        const qd_individual *parent = candidate(w, c, role, winner);
        w->parents[role][member] = w->turns[c].neighbourhood[winner / w->population]->cell;
        w->stepper.trainees[role][member].traits = parent->traits;
        w->copy_from[member] = parent->state;
        w->offspring[role].weights[member] = qd_span_from(w->stepper.states[role], member);
    }
    context->backend->ops->copy_each(context->backend, members, w->offspring[role].weights,
                                     w->copy_from, context->species[role].state_words);
}

static bool rate_offspring(qd_workshop *w, qd_role role, qd_error *err)
{
    qd_side sides[QD_ROLE_COUNT];
    sides[role] = side_of(&w->offspring[role], w->population, true);
    sides[!role] = side_of(&w->rivals[!role], w->candidates, false);
    if (!qd_judge_rate(&w->judge, w->count, w->fitness_keys, sides[QD_GENERATOR],
                       sides[QD_DISCRIMINATOR], err))
        return false;
    for (int member = 0; member < w->count * w->population; member++)
        if (!w->stepper.trainees[role][member].finite)
            w->offspring[role].fitness[member] = INFINITY;
    return true;
}

/* Fills one role of a cell's new version and record. The offspring that stay are listed, from
 * *copies on, to be copied out of the stepper. */
static bool replace_in_cell(qd_workshop *w, qd_role role, int c, int *copies, qd_error *err)
{
    const qd_config *config = w->context->config;
    qd_turn *turn = &w->turns[c];
    int size = w->population, own = own_place(turn) * size, first = c * size, best = first;
    double fitness[2 * QD_MAX_POPULATION] = {0}, *figures = turn->record.figures + role;
    int survivors[QD_MAX_POPULATION] = {0};
    for (int i = 0; i < size; i++) {
        fitness[i] = w->rivals[role].fitness[c * w->candidates + own + i];
        fitness[size + i] = w->offspring[role].fitness[first + i];
        if (fitness[size + i] < w->offspring[role].fitness[best])
            best = first + i;
    }
    qd_survivors(fitness, size, config->trainer.n_replacements, config->trainer.replacement,
                 survivors);
    figures[QD_LOSS] = w->stepper.trainees[role][best].loss;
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
            member->traits = w->stepper.trainees[role][trainee].traits;
            w->copy_from[*copies] = w->offspring[role].weights[trainee];
            w->copy_to[(*copies)++] = member->state;
            figures[QD_REPLACED]++;
        }
        if (i == 0)
            figures[QD_LEARNING_RATE] = member->traits.learning_rate;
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

static bool evolve(qd_workshop *w, qd_error *err)
{
    if (!rate_rivals(w, err))
        return false;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        select_parents(w, role);
    if (!qd_stepper_train(&w->stepper, w->cells, w->count, w->iteration, err))
        return false;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        if (!rate_offspring(w, role, err) || !replace(w, role, err))
            return false;
    return true;
}

static bool measure(qd_workshop *w, int c, qd_error *err)
{
    const qd_config *config = w->context->config;
    qd_turn *turn = &w->turns[c];
    qd_version *version = turn->version;
    if (qd_iteration_is_scored(config, w->iteration)) {
        version->moments = qd_meter_new_moments(&w->meter, err);
        return version->moments && qd_context_may_continue(w->context, err) &&
               qd_meter_add_generated(&w->meter,
                                      qd_individual_showcase(version->members[QD_GENERATOR][0]),
                                      key_for(w, c, QD_FOR_MIXTURE_FIT),
                                      config->score.score_sample_size, version->moments, err);
    }
    /* An asynchronous neighbour may be at a scored iteration, and makes do with older moments. */
    if (config->grid.synchronous || !w->iteration || !turn->neighbourhood[own_place(turn)]->moments)
        return true;
    version->moments = qd_moments_copy(turn->neighbourhood[own_place(turn)]->moments, err);
    return version->moments;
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
        turn->record = (qd_record){.iteration = iteration, .cell = turn->cell};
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
        if (!measure(workshop, c, err))
            return false;
    if (!context->backend->ops->finish(context->backend, err))
        return false;
    for (int c = 0; c < count; c++)
        turns[c].record.figures[QD_SECONDS] = (double)(qd_now_ms() - start_ms) / 1e3;
    return true;
}
