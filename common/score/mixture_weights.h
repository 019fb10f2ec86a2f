/* The weights of a mixture of generators. */
#pragma once

#include "common/score/objective.h"

/* Some of an objective's candidates, and their weights, which sum to 1. */
typedef struct {
    int count;
    double cost;
    int members[QD_MAX_CELLS];
    double weights[QD_MAX_CELLS];
} qd_mixture_weights;

static inline void qd_mixture_weights_add(qd_mixture_weights *mix, int member, double weight)
{
    mix->members[mix->count] = member;
    mix->weights[mix->count++] = weight;
}

/* The last member takes its place. */
static inline void qd_mixture_weights_remove(qd_mixture_weights *mix, int place)
{
    mix->members[place] = mix->members[--mix->count];
    mix->weights[place] = mix->weights[mix->count];
}

/* Every usable candidate, in proportion to weights[candidates], or with NULL equally. */
void qd_mixture_weights_of_usable(qd_mixture_weights *mix, const qd_objective *objective,
                                  const double *weights);
/* Drops the members that would make less than one sample in 10,000. */
void qd_mixture_weights_prune(qd_mixture_weights *mix);
/* Scales them to sum to 1, or makes them equal if all are 0. */
void qd_weights_normalise(double *weights, int count);

/* These three need a member at least, and set the cost. */
bool qd_mixture_weights_rate(qd_mixture_weights *mix, const qd_objective *objective, qd_error *err);
/* Finds the best weights. */
bool qd_mixture_weights_solve(qd_mixture_weights *mix, const qd_objective *objective,
                              qd_error *err);

typedef struct {
    int first, last; /* generations, whose numbers pick their noise */
    double sigma;
    qd_key key;
} qd_evolution;

/* A (1+1) evolution strategy: add noise, clip at 0, normalise, and keep the result if better. */
bool qd_mixture_weights_evolve(qd_mixture_weights *mix, const qd_objective *objective,
                               qd_evolution plan, qd_error *err);

/* The score that the members' moments, so weighted, would get. */
bool qd_mixture_estimate(const qd_reference *reference, const qd_moments *const *members, int count,
                         const double *weights, qd_score *score, qd_error *err);

/* How many of `total` samples each member draws. The weights sum to 1. */
void qd_mixture_share(const double *weights, int count, int total, qd_sampling_mode mode,
                      qd_key key, int *shares);
