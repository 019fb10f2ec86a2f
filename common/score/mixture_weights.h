/* The weights of a mixture of generators. */
#pragma once

#include "common/score/objective.h"

/* Some of an objective's candidates, and their weights, which sum to 1. */
typedef struct {
    int count;
    double cost;
    int members[QD_MAX_CELLS];
    double weights[QD_MAX_CELLS];
} qd_team;

static inline void qd_team_add(qd_team *team, int member, double weight)
{
    team->members[team->count] = member;
    team->weights[team->count++] = weight;
}

/* The last member takes its place. */
static inline void qd_team_remove(qd_team *team, int place)
{
    team->members[place] = team->members[--team->count];
    team->weights[place] = team->weights[team->count];
}

/* Every usable candidate, in proportion to weights[candidates], or with NULL equally. */
void qd_team_of_usable(qd_team *team, const qd_objective *objective, const double *weights);
/* Drops the members that would make less than one sample in 10,000. */
void qd_team_prune(qd_team *team);
/* Scales them to sum to 1, or makes them equal if all are 0. */
void qd_weights_normalise(double *weights, int count);

/* These three need a member at least, and set the cost. */
bool qd_team_rate(qd_team *team, const qd_objective *objective, qd_error *err);
/* Finds the best weights. */
bool qd_team_solve(qd_team *team, const qd_objective *objective, qd_error *err);

typedef struct {
    int first, last; /* generations, whose numbers pick their noise */
    double sigma;
    qd_key key;
} qd_evolution;

/* A (1+1) evolution strategy: add noise, clip at 0, normalise, and keep the result if better. */
bool qd_team_evolve(qd_team *team, const qd_objective *objective, qd_evolution plan, qd_error *err);

/* The score that the members' moments, so weighted, would get. */
bool qd_mixture_estimate(const qd_reference *reference, const qd_moments *const *members, int count,
                         const double *weights, qd_score *score, qd_error *err);

/* How many of `total` samples each member draws. The weights sum to 1. */
void qd_mixture_share(const double *weights, int count, int total, qd_sampling_mode mode,
                      qd_key key, int *shares);
