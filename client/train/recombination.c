#include "client/train/recombination.h"

#include "common/grid/selection_schedule.h"
#include "common/score/objective.h"

/* A relative that costs a tenth more than the leader gets two thirds of its share. */
enum { PREFERENCE = 4 };

/* The rate just above the configured one learns faster at first and levels off sooner, so a short
 * race flatters it. Higher ones lead only where the configured rate is far too low. */
static const double HANDICAP = 1.5;

qd_parentage qd_parentage_of(const double *costs, const int *founders, int count, int own)
{
    int leader = -1;
    for (int i = 0; i < count; i++)
        if (isfinite(costs[i]) && (leader < 0 || costs[i] < costs[leader]))
            leader = i;
    qd_parentage parentage = {.leader = leader < 0 ? own : leader};
    if (leader < 0) {
        parentage.shares[own] = 1;
        return parentage;
    }
    double sum = 0;
    /* Networks of different founders number their units differently, and their mean is useless. */
    for (int i = 0; i < count; i++)
        if (isfinite(costs[i]) && founders[i] == founders[leader])
            sum += parentage.shares[i] = pow(costs[leader] / costs[i], PREFERENCE);
    for (int i = 0; i < count; i++)
        parentage.shares[i] /= sum;
    return parentage;
}

qd_parentage qd_parentage_among(const qd_config *config, int iteration,
                                qd_snapshot *const *neighbourhood, const bool *sound, int count,
                                int own)
{
    double costs[QD_MAX_NEIGHBOURHOOD];
    int founders[QD_MAX_NEIGHBOURHOOD], stand_in = own;
    bool chooses = qd_selects_at(config, iteration);
    for (int i = 0; i < count; i++) {
        /* In an asynchronous run, a neighbour that has fallen behind would undo training. */
        bool recent = neighbourhood[i]->iteration >= iteration - 1 - qd_choice_period(config);
        costs[i] = chooses && sound[i] && recent ? neighbourhood[i]->cost : NAN;
        founders[i] = neighbourhood[i]->founder;
        if (qd_first_rung(config, founders[i]) == 1)
            costs[i] *= HANDICAP;
        if (sound[i] && !sound[stand_in])
            stand_in = i;
    }
    return qd_parentage_of(costs, founders, count, stand_in);
}

bool qd_cost_of(const qd_reference *reference, qd_criterion criterion, const qd_moments *moments,
                double *cost, qd_error *err)
{
    bool by_fid = criterion != QD_BY_INCEPTION_SCORE;
    qd_objective objective;
    bool ok = qd_objective_init(&objective, reference, by_fid ? QD_BY_FID : QD_BY_INCEPTION_SCORE,
                                1, err) &&
              qd_objective_enter(&objective, 0, moments, err);
    *cost = NAN;
    if (ok && objective.usable[0]) {
        ok = qd_objective_cost(&objective, &(int){0}, &(double){1}, 1, cost, NULL, err);
        *cost = !by_fid ? exp(*cost) : *cost < objective.tolerance ? objective.tolerance : *cost;
    }
    qd_objective_release(&objective);
    return ok;
}

/* Buffers are left out: the mean of spectral norm's unit vectors may be near 0. */
static void add_trained_words(const qd_individual_pool *pool, qd_span to, qd_span from,
                              qd_span factor)
{
    qd_backend *backend = pool->backend;
    for (size_t section = 0; section < pool->state_words; section += pool->net->words)
        backend->ops->add_scaled(backend, 1, qd_span_at(to, section), qd_span_at(from, section),
                                 factor, pool->net->trained_words);
}

void qd_recombine(const qd_context *context, qd_role role, qd_span state,
                  qd_snapshot *const *neighbourhood, int count, const qd_parentage *parentage,
                  qd_span factors)
{
    qd_backend *backend = context->backend;
    float values[QD_MAX_NEIGHBOURHOOD] = {0};
    for (int i = 0; i < count; i++)
        values[i] = (float)parentage->shares[i] - (float)(i == parentage->leader);
    backend->ops->upload(backend, factors, values, count);
    /* The leader goes first, so that rounding cannot take Adam's second moment below 0. */
    for (int task = 0; task < count; task++) {
        int i = (parentage->leader + task) % count;
        if (values[i] != 0)
            add_trained_words(&context->pool[role], state,
                              neighbourhood[i]->members[role][0]->state, qd_span_at(factors, i));
    }
}
