/* The Fréchet distance of a mixture is convex in its weights, so projected gradient descent with
 * Barzilai-Borwein steps finds the best ones in a few dozen evaluations, without sampling again. */
#include "common/score/mixture.h"

#include "common/base/keys.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE = QD_FIT_COMPONENTS };

/* Of the mean real variance. It keeps the gradient finite where a covariance is singular. */
static const double RIDGE = 1e-6;

typedef struct {
    double mean[SIZE], second[SIZE * SIZE];
} projection;

typedef struct {
    int size, count;
    double ridge, roots[SIZE]; /* of the real variances plus the ridge */
    projection mixed;
    double matrix[SIZE * SIZE], transport[SIZE * SIZE];
    projection members[];
} problem;

typedef struct {
    double distance;
    double *weights, *gradient;
} point;

/* transport = sqrt(R) (sqrt(R) C sqrt(R))^(-1/2) sqrt(R), from that matrix's eigenvectors. */
static void find_transport(problem *p, const double *values)
{
    int size = p->size;
    memset(p->transport, 0, sizeof p->transport);
    for (int k = 0; k < size; k++) {
        double scaled[SIZE], inverse_root = 1 / sqrt(fmax(values[k], p->ridge * p->ridge));
        for (int a = 0; a < size; a++)
            scaled[a] = p->matrix[k * size + a] * p->roots[a];
        for (int a = 0; a < size; a++)
            for (int b = 0; b < size; b++)
                p->transport[a * size + b] += inverse_root * scaled[a] * scaled[b];
    }
}

/* Up to a constant, the distance is tr S - 2 tr sqrt(sqrt(R) C sqrt(R)), with C = S - m m^T. */
static bool evaluate(problem *p, point *at, qd_error *err)
{
    int size = p->size;
    projection *mixed = &p->mixed;
    memset(mixed, 0, sizeof *mixed);
    for (int i = 0; i < p->count; i++) {
        for (int a = 0; a < size; a++)
            mixed->mean[a] += at->weights[i] * p->members[i].mean[a];
        for (int a = 0; a < size * size; a++)
            mixed->second[a] += at->weights[i] * p->members[i].second[a];
    }
    for (int a = 0; a < size; a++)
        for (int b = 0; b < size; b++)
            p->matrix[a * size + b] = (mixed->second[a * size + b] -
                                       mixed->mean[a] * mixed->mean[b] + (a == b ? p->ridge : 0)) *
                                      p->roots[a] * p->roots[b];
    double values[SIZE];
    if (!qd_eigen(p->matrix, size, values, true, err))
        return false;
    at->distance = 0;
    for (int a = 0; a < size; a++)
        at->distance += mixed->second[a * size + a] - 2 * sqrt(fmax(values[a], 0));

    find_transport(p, values);
    for (int i = 0; i < p->count; i++) {
        const projection *member = &p->members[i];
        double slope = 0;
        for (int a = 0; a < size; a++) {
            slope += member->second[a * size + a];
            for (int b = 0; b < size; b++)
                slope -= p->transport[a * size + b] *
                         (member->second[a * size + b] - 2 * member->mean[a] * mixed->mean[b]);
        }
        at->gradient[i] = slope;
    }
    return true;
}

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

static bool descend(problem *p, point *best, point *trial, qd_error *err)
{
    int count = p->count;
    for (int i = 0; i < count; i++)
        best->weights[i] = 1.0 / count;
    if (!evaluate(p, best, err))
        return false;
    double step = 1 / (duality_gap(best, count) + p->ridge), longest = 1e6 * step;
    for (int used = 1; used < QD_FIT_EVALUATIONS; used++) {
        if (duality_gap(best, count) <= 10 * p->ridge * p->size)
            break;
        step_down(best, step, trial->weights, count);
        if (!evaluate(p, trial, err))
            return false;
        if (!(trial->distance < best->distance)) {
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

static bool pose(problem *p, const qd_reference *reference, const qd_moments *const *members,
                 int count, qd_error *err)
{
    p->size = QD_MIN(reference->moments->features, SIZE);
    p->ridge = 1e-12;
    for (int a = 0; a < p->size; a++)
        p->ridge += RIDGE * reference->variances[a] / p->size;
    for (int a = 0; a < p->size; a++)
        p->roots[a] = sqrt(reference->variances[a] + p->ridge);
    for (int i = 0; i < count; i++) {
        if (!qd_moments_finite(members[i]))
            continue;
        projection *member = &p->members[p->count++];
        if (!qd_reference_project(reference, members[i], p->size, member->mean, member->second,
                                  err))
            return false;
    }
    return true;
}

bool qd_mixture_fit(const qd_reference *reference, const qd_moments *const *members, int count,
                    double *weights, qd_error *err)
{
    problem *p = qd_alloc(1, sizeof *p + count * sizeof *p->members, err);
    double *work = qd_alloc(count, 4 * sizeof *work, err);
    bool ok = p && work && pose(p, reference, members, count, err);
    if (ok) {
        point best = {0, work, work + count}, trial = {0, work + 2 * count, work + 3 * count};
        ok = !p->count || descend(p, &best, &trial, err);
        for (int i = 0, fitted = 0; i < count; i++)
            weights[i] = !p->count                       ? 1.0 / count
                         : qd_moments_finite(members[i]) ? best.weights[fitted++]
                                                         : 0;
    }
    free(work);
    free(p);
    return ok;
}

bool qd_mixture_estimate(const qd_reference *reference, const qd_moments *const *members, int count,
                         const double *weights, qd_score *score, qd_error *err)
{
    qd_moments *mixed = qd_moments_new(members[0]->features, members[0]->classes, err);
    if (!mixed)
        return false;
    for (int i = 0; i < count; i++)
        if (weights[i] > 0)
            qd_moments_blend(mixed, members[i], weights[i] * *members[i]->count);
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
