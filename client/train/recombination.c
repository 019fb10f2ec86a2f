#include "client/train/recombination.h"

#include "common/score/objective.h"

/* A relative that costs a tenth more than the leader gets two thirds of its share. */
enum { PREFERENCE = 4 };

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

bool qd_cost_of(const qd_context *context, const qd_moments *moments, double *cost, qd_error *err)
{
    bool by_fid = context->config->score.type != QD_BY_INCEPTION_SCORE;
    qd_objective objective;
    bool ok = qd_objective_init(&objective, &context->reference,
                                by_fid ? QD_BY_FID : QD_BY_INCEPTION_SCORE, 1, err) &&
              qd_objective_enter(&objective, 0, moments, err);
    *cost = NAN;
    if (ok && objective.usable[0]) {
        ok = qd_objective_cost(&objective, &(int){0}, &(double){1}, 1, cost, NULL, err);
        *cost = !by_fid ? exp(*cost) : *cost < objective.tolerance ? objective.tolerance : *cost;
    }
    qd_objective_release(&objective);
    return ok;
}

void qd_recombine(const qd_context *context, qd_role role, qd_span state,
                  qd_version *const *neighbourhood, int count, const qd_parentage *parentage,
                  qd_span factors)
{
    qd_backend *backend = context->backend;
    float values[QD_MAX_NEIGHBOURHOOD] = {0};
    for (int i = 0; i < count; i++)
        values[i] = (float)parentage->shares[i] - (float)(i == parentage->leader);
    backend->ops->upload(backend, factors, values, count);
    /* The leader goes first, so that rounding cannot take Adam's second moment below 0. */
    for (int turn = 0; turn < count; turn++) {
        int i = (parentage->leader + turn) % count;
        if (values[i] != 0)
            backend->ops->add_scaled(backend, 1, state, neighbourhood[i]->members[role][0]->state,
                                     qd_span_at(factors, i), context->species[role].state_words);
    }
}
