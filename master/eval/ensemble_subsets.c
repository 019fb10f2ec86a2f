#include "master/eval/ensemble_subsets.h"

#include "common/base/interrupt.h"
#include "common/base/parallel.h"

#include <stdlib.h>

enum { NEWCOMERS = 8, LEAVERS = 4, MOST_SWAPS = 12 };

typedef struct {
    const qd_objective *objective;
    qd_mixture_weights pool;
    int limit, threads;
    qd_mixture_weights *best;
    qd_mixture_weights *trials; /* [QD_MOST_SUBSETS] */
    int queued;
} search;

static bool solve_trial(void *context, int index, int worker, qd_error *err)
{
    (void)worker;
    const search *s = context;
    return qd_interrupt_check(err) &&
           qd_mixture_weights_solve(&s->trials[index], s->objective, err);
}

static bool try_queued(search *s, qd_error *err)
{
    bool ok = qd_parallel(s->queued, s->threads, solve_trial, s, err);
    for (int i = 0; ok && i < s->queued; i++)
        if (s->trials[i].cost < s->best->cost)
            *s->best = s->trials[i];
    s->queued = 0;
    return ok;
}

static bool try_every_subset(search *s, qd_error *err)
{
    int places[QD_MAX_CELLS] = {0}, last = s->limit - 1;
    s->best->cost = INFINITY;
    for (int moved = 0; moved >= 0;) {
        for (int i = moved + 1; i <= last; i++)
            places[i] = places[i - 1] + 1;
        qd_mixture_weights *trial = &s->trials[s->queued++];
        trial->count = 0;
        for (int i = 0; i <= last; i++)
            qd_mixture_weights_add(trial, s->pool.members[places[i]], 0);
        if (s->queued == QD_MOST_SUBSETS && !try_queued(s, err))
            return false;
        for (moved = last; moved >= 0 && ++places[moved] > s->pool.count - 1 - (last - moved);)
            moved--;
    }
    return try_queued(s, err);
}

static int lowest_place(const double *values, int count)
{
    int lowest = 0;
    for (int i = 1; i < count; i++)
        lowest = values[i] < values[lowest] ? i : lowest;
    return lowest;
}

/* Drops the lightest members, a quarter of the excess at a time, and lets the others make up. */
static bool thin_out(search *s, qd_error *err)
{
    qd_mixture_weights *mix = s->best;
    while (mix->count > s->limit) {
        for (int drop = (mix->count - s->limit + 3) / 4; drop > 0; drop--)
            qd_mixture_weights_remove(mix, lowest_place(mix->weights, mix->count));
        if (!qd_interrupt_check(err) || !qd_mixture_weights_solve(mix, s->objective, err))
            return false;
    }
    return true;
}

/* Tries the outsiders that the gradient favours, each in place of the lightest members. */
static bool try_swaps(search *s, qd_error *err)
{
    const qd_mixture_weights *mix = s->best, *pool = &s->pool;
    double weights[QD_MAX_CELLS] = {0}, promise[QD_MAX_CELLS] = {0}, cost = 0;
    bool inside[QD_MAX_CELLS] = {0};
    for (int place = 0; place < pool->count; place++) {
        for (int i = 0; i < mix->count; i++) {
            if (mix->members[i] == pool->members[place]) {
                weights[place] = mix->weights[i];
                inside[place] = true;
            }
        }
    }
    if (!qd_objective_cost(s->objective, pool->members, weights, pool->count, &cost, promise, err))
        return false;
    for (int place = 0; place < pool->count; place++)
        promise[place] = inside[place] ? INFINITY : promise[place];
    for (int n = 0; n < QD_MIN(NEWCOMERS, pool->count - mix->count); n++) {
        int newcomer = lowest_place(promise, pool->count);
        promise[newcomer] = INFINITY;
        qd_mixture_weights order = *mix;
        for (int l = 0; l < QD_MIN(LEAVERS, mix->count); l++) {
            int leaver = lowest_place(order.weights, order.count);
            order.weights[leaver] = INFINITY;
            s->trials[s->queued] = *mix;
            s->trials[s->queued++].members[leaver] = pool->members[newcomer];
        }
    }
    return try_queued(s, err);
}

static bool search_locally(search *s, qd_error *err)
{
    qd_info("there are too many ways to choose %d of %d generators to try each; swapping members "
            "while that helps",
            s->limit, s->pool.count);
    bool ok = thin_out(s, err);
    double before = INFINITY;
    for (int swap = 0; ok && swap < MOST_SWAPS && s->best->cost < before; swap++) {
        before = s->best->cost - s->objective->tolerance;
        ok = try_swaps(s, err);
    }
    return ok;
}

bool qd_subset_search(const qd_objective *objective, int limit, int threads,
                      qd_mixture_weights *mix, qd_error *err)
{
    search s = {objective, *mix, limit, threads, mix};
    if (!qd_mixture_weights_solve(mix, objective, err))
        return false;
    qd_mixture_weights_prune(mix);
    if (!limit || mix->count <= limit)
        return true;
    double choices = 1;
    for (int i = 0; i < limit; i++)
        choices = choices * (s.pool.count - i) / (i + 1);
    s.trials = qd_alloc(QD_MOST_SUBSETS, sizeof *s.trials, err);
    bool ok = s.trials && (limit == 1 || choices <= QD_MOST_SUBSETS ? try_every_subset(&s, err)
                                                                    : search_locally(&s, err));
    free(s.trials);
    qd_mixture_weights_prune(mix);
    return ok;
}
