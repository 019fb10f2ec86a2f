/* A mixture's cost is convex in its weights, so projected gradient descent with Barzilai-Borwein
 * steps finds the best ones in a few dozen evaluations, without sampling again. */
#include "common/score/mixture_weights.h"

#include "common/base/rng_keys.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    double cost;
    double *weights, *gradient;
} point;

/* How freely a weight moves. The distance curves ever more sharply towards a weight of 0, like a
 * square root, and unscaled steps would zigzag there. */
static double mobility(double weight, int count)
{
    return weight + 0.01 / count;
}

/* A scaled step down the gradient, to the nearest weights that are not negative and sum to 1: each
 * is lowered by level * mobility, and the level rises until it settles (Michelot's method). */
static void step_down(const point *from, double step, double *weights, int count)
{
    double level = -INFINITY;
    for (int round = 0; round <= count; round++) {
        double sum = 0, total_mobility = 0;
        for (int i = 0; i < count; i++) {
            double scale = mobility(from->weights[i], count);
            weights[i] = from->weights[i] - step * scale * (from->gradient[i] - from->gradient[0]);
            if (weights[i] > level * scale) {
                sum += weights[i];
                total_mobility += scale;
            }
        }
        if (total_mobility == 0 || (sum - 1) / total_mobility <= level)
            break;
        level = (sum - 1) / total_mobility;
    }
    for (int i = 0; i < count; i++)
        weights[i] = fmax(weights[i] - level * mobility(from->weights[i], count), 0);
}

/* A bound on how far the distance is above its minimum. */
static double duality_gap(const point *at, int count)
{
    double lowest = INFINITY, expected = 0;
    for (int i = 0; i < count; i++) {
        lowest = fmin(lowest, at->gradient[i]);
        expected += at->weights[i] * at->gradient[i];
    }
    return expected - lowest;
}

static bool evaluate(const qd_objective *objective, const qd_mixture_weights *mix, point *at,
                     qd_error *err)
{
    return qd_objective_cost(objective, mix->members, at->weights, mix->count, &at->cost,
                             at->gradient, err);
}

static bool descend(const qd_objective *objective, const qd_mixture_weights *mix, point *best,
                    point *trial, qd_error *err)
{
    int count = mix->count;
    if (!evaluate(objective, mix, best, err))
        return false;
    /* Only the FID's evaluations are costly, and a large mixture needs more of them. */
    int budget = objective->criterion != QD_BY_FID ? 5000 : count > 16 ? 200 : 60;
    double step = 1 / (duality_gap(best, count) + objective->tolerance), longest = 1e6 * step;
    for (int used = 1; used < budget && duality_gap(best, count) > objective->tolerance; used++) {
        step_down(best, step, trial->weights, count);
        if (!evaluate(objective, mix, trial, err))
            return false;
        if (!(trial->cost < best->cost)) {
            step /= 4;
            continue;
        }
        double moved = 0, curved = 0;
        for (int i = 0; i < count; i++) {
            double change = trial->weights[i] - best->weights[i];
            moved += change * change / mobility(trial->weights[i], count);
            curved += change * (trial->gradient[i] - best->gradient[i]);
        }
        step = fmin(curved > 0 ? moved / curved : 4 * step, longest);
        point beaten = *best;
        *best = *trial;
        *trial = beaten;
    }
    return true;
}

bool qd_mixture_weights_solve(qd_mixture_weights *mix, const qd_objective *objective, qd_error *err)
{
    size_t count = mix->count;
    double *work = qd_alloc(count, 4 * sizeof *work, err);
    if (!work)
        return false;
    point best = {0, work, work + count}, trial = {0, work + 2 * count, work + 3 * count};
    for (size_t i = 0; i < count; i++)
        best.weights[i] = 1.0 / (double)count;
    bool ok = descend(objective, mix, &best, &trial, err);
    memcpy(mix->weights, best.weights, count * sizeof *work);
    mix->cost = best.cost;
    free(work);
    return ok;
}

void qd_mixture_weights_of_usable(qd_mixture_weights *mix, const qd_objective *objective,
                                  const double *weights)
{
    mix->count = 0;
    for (int member = 0; member < objective->count; member++)
        if (objective->usable[member])
            qd_mixture_weights_add(mix, member, weights ? weights[member] : 1);
    qd_weights_normalise(mix->weights, mix->count);
}

void qd_mixture_weights_prune(qd_mixture_weights *mix)
{
    for (int place = mix->count - 1; place >= 0; place--)
        if (mix->weights[place] < 1e-4)
            qd_mixture_weights_remove(mix, place);
    qd_weights_normalise(mix->weights, mix->count);
}

void qd_weights_normalise(double *weights, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += weights[i];
    for (int i = 0; i < count; i++)
        weights[i] = sum > 0 ? weights[i] / sum : 1.0 / count;
}

bool qd_mixture_weights_rate(qd_mixture_weights *mix, const qd_objective *objective, qd_error *err)
{
    return qd_objective_cost(objective, mix->members, mix->weights, mix->count, &mix->cost, NULL,
                             err);
}

bool qd_mixture_weights_evolve(qd_mixture_weights *mix, const qd_objective *objective,
                               qd_evolution plan, qd_error *err)
{
    double weights[QD_MAX_CELLS], cost = 0;
    if (!qd_mixture_weights_rate(mix, objective, err))
        return false;
    for (int generation = plan.first; generation <= plan.last; generation++) {
        qd_key key = qd_key_derive(plan.key, generation, 0, 0);
        for (int i = 0; i < mix->count; i++)
            weights[i] = fmax(mix->weights[i] + plan.sigma * qd_draw_normal(key, 2 * i), 0);
        qd_weights_normalise(weights, mix->count);
        if (!qd_objective_cost(objective, mix->members, weights, mix->count, &cost, NULL, err))
            return false;
        if (cost < mix->cost) {
            memcpy(mix->weights, weights, mix->count * sizeof *weights);
            mix->cost = cost;
        }
    }
    return true;
}

bool qd_mixture_estimate(const qd_reference *reference, const qd_moments *const *members, int count,
                         const double *weights, qd_score *score, qd_error *err)
{
    qd_moments *mixed = qd_moments_new(members[0]->features, members[0]->classes, err);
    if (!mixed)
        return false;
    for (int i = 0; i < count; i++)
        if (weights[i] > 0)
            qd_moments_merge(mixed, members[i], weights[i] * *members[i]->count);
    bool ok = qd_score_of(reference, mixed, score, err);
    free(mixed);
    return ok;
}

void qd_mixture_share(const double *weights, int count, int total, qd_sampling_mode mode,
                      qd_key key, int *shares)
{
    int last = count - 1; /* takes what rounding leaves over */
    while (last > 0 && !(weights[last] > 0))
        last--;
    memset(shares, 0, count * sizeof *shares);
    if (mode == QD_INDEPENDENT_PROBABILITY) {
        for (int sample = 0; sample < total; sample++) {
            double left = qd_draw_unit(key, sample);
            int member = 0;
            while (member < last && (left -= weights[member]) >= 0)
                member++;
            shares[member]++;
        }
        return;
    }
    /* Rounding the running total keeps every share within one sample of its due. */
    double cumulative = 0;
    for (int member = 0, given = 0; member <= last; member++) {
        cumulative += weights[member];
        shares[member] =
            (member == last ? total : (int)lround(fmin(cumulative, 1) * total)) - given;
        given += shares[member];
    }
}
