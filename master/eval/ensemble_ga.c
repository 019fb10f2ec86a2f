#include "master/eval/ensemble_ga.h"

#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "common/base/rng_keys.h"

#include <stdlib.h>

static const double WEIGHT_STEP = 0.5; /* of a weight's logarithm */

typedef struct {
    const qd_objective *objective;
    const qd_ensemble_settings *settings;
    qd_mixture_weights pool;
    int smallest, largest;
    qd_key key;
    int generation, parents;
    qd_mixture_weights **ranks; /* the parents, best first, and then their children */
} breeder;

typedef struct {
    qd_key key;
    uint32_t used;
} dice;

static double roll(dice *d)
{
    return qd_draw_unit(d->key, d->used++);
}

static int pick(dice *d, int count)
{
    return qd_draw_below(d->key, d->used++, count);
}

static int place_of(const qd_mixture_weights *mix, int member)
{
    for (int place = 0; place < mix->count; place++)
        if (mix->members[place] == member)
            return place;
    return -1;
}

/* The mixture must leave some generator out. */
static int outsider(const breeder *b, const qd_mixture_weights *mix, dice *d)
{
    for (;;) {
        int member = b->pool.members[pick(d, b->pool.count)];
        if (place_of(mix, member) < 0)
            return member;
    }
}

static void invent(const breeder *b, qd_mixture_weights *child, dice *d)
{
    child->count = 0;
    for (int size = b->smallest + pick(d, b->largest - b->smallest + 1); child->count < size;) {
        int member = outsider(b, child, d);
        qd_mixture_weights_add(child, member, roll(d));
    }
}

/* A tournament of two. */
static const qd_mixture_weights *select_parent(const breeder *b, dice *d)
{
    int first = pick(d, b->parents), second = pick(d, b->parents);
    return b->ranks[QD_MIN(first, second)];
}

/* A shared member gets the mean weight, and the child gets half of the mate's other members, each
 * in place of one that the mate lacks. */
static void cross(qd_mixture_weights *child, const qd_mixture_weights *mate, dice *d)
{
    for (int i = 0, spare = 0; i < mate->count; i++) {
        int place = place_of(child, mate->members[i]);
        while (spare < child->count && place_of(mate, child->members[spare]) >= 0)
            spare++;
        if (place >= 0) {
            child->weights[place] = (child->weights[place] + mate->weights[i]) / 2;
        } else if (spare < child->count && roll(d) < 0.5) {
            child->members[spare] = mate->members[i];
            child->weights[spare] = mate->weights[i];
        }
    }
}

/* Replaces, adds or removes a member where the sizes allow, or else changes a weight. */
static void mutate(const breeder *b, qd_mixture_weights *child, dice *d)
{
    int kind = pick(d, 6), place = pick(d, child->count);
    if (kind == 0 && child->count < b->pool.count)
        child->members[place] = outsider(b, child, d);
    else if (kind == 1 && child->count < b->largest)
        qd_mixture_weights_add(child, outsider(b, child, d), 0.5 / child->count);
    else if (kind == 2 && child->count > b->smallest)
        qd_mixture_weights_remove(child, place);
    else
        child->weights[place] *= exp(WEIGHT_STEP * qd_draw_normal(d->key, d->used));
}

static bool breed(void *context, int index, int worker, qd_error *err)
{
    (void)worker;
    const breeder *b = context;
    qd_mixture_weights *child = b->ranks[b->parents + index];
    dice d = {qd_key_derive(b->key, b->generation, index, 0)};
    if (!b->parents) {
        invent(b, child, &d);
    } else {
        *child = *select_parent(b, &d);
        if (roll(&d) < b->settings->crossover_probability)
            cross(child, select_parent(b, &d), &d);
        if (roll(&d) < b->settings->mutation_probability)
            mutate(b, child, &d);
    }
    qd_weights_normalise(child->weights, child->count);
    return qd_mixture_weights_rate(child, b->objective, err);
}

static int by_cost(const void *a, const void *b)
{
    const qd_mixture_weights *x = *(qd_mixture_weights *const *)a,
                             *y = *(qd_mixture_weights *const *)b;
    return x->cost != y->cost ? (x->cost > y->cost) - (x->cost < y->cost) : (x > y) - (x < y);
}

/* The best of parents and children live on. Twins count once, or one ensemble would soon fill the
 * population. */
static void select_survivors(breeder *b, int count)
{
    qsort(b->ranks, count, sizeof *b->ranks, by_cost);
    b->parents = 1;
    for (int i = 1; i < count && b->parents < b->settings->population_size; i++) {
        qd_mixture_weights *next = b->ranks[i];
        if (next->cost > b->ranks[b->parents - 1]->cost + 1e-6 * b->objective->tolerance) {
            b->ranks[i] = b->ranks[b->parents];
            b->ranks[b->parents++] = next;
        }
    }
}

static bool evolve(breeder *b, int threads, qd_error *err)
{
    const qd_ensemble_settings *settings = b->settings;
    int size = settings->population_size, period = settings->frequency_show_information;
    int64_t left = settings->n_generations ? (settings->n_generations + 1LL) * size
                                           : settings->n_fitness_evaluations;
    for (; left > 0; left -= size, b->generation++) {
        int children = (int)QD_MIN(left, size);
        if (!qd_interrupt_check(err) || !qd_parallel(children, threads, breed, b, err))
            return false;
        select_survivors(b, b->parents + children);
        if (period && b->generation % period == 0)
            qd_info("generation %d: %s with %d generators", b->generation,
                    qd_objective_describe(b->objective, b->ranks[0]->cost).text,
                    b->ranks[0]->count);
    }
    return true;
}

bool qd_genetic_search(const qd_objective *objective, const qd_ensemble_settings *settings,
                       qd_key key, int threads, qd_mixture_weights *mix, qd_error *err)
{
    bool fixed = settings->mode == QD_MODE_FIXED_SIZE;
    int limit =
        fixed && settings->ensemble_size ? settings->ensemble_size : settings->max_ensemble_size;
    int largest = limit ? QD_MIN(limit, mix->count) : mix->count;
    size_t count = 2 * (size_t)settings->population_size;
    breeder b = {objective,
                 settings,
                 *mix,
                 fixed ? largest : QD_MIN(settings->min_ensemble_size, largest),
                 largest,
                 key,
                 .ranks = qd_alloc(count, sizeof *b.ranks, err)};
    qd_mixture_weights *teams = qd_alloc(count, sizeof *teams, err);
    bool ok = b.ranks && teams;
    for (size_t i = 0; ok && i < count; i++)
        b.ranks[i] = &teams[i];
    ok = ok && evolve(&b, threads, err);
    if (ok)
        *mix = *b.ranks[0];
    free(b.ranks);
    free(teams);
    return ok;
}
