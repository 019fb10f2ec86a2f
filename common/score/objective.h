/* The cost of any mixture of some generators, from their moments alone. Lower is better. */
#pragma once

#include "common/config/config.h"
#include "common/score/frechet.h"

/* Each candidate is boiled down to an outline, and a mixture's outline is their weighted sum. The
 * cost is convex in it: the FID along the principal components, the TVD, or minus the logarithm of
 * the Inception-style score. */
typedef struct {
    const qd_reference *reference;
    qd_criterion criterion;
    int count;
    size_t size;      /* of an outline */
    double ridge;     /* added to variances, to keep the FID's gradient finite */
    double tolerance; /* a cost this near the lowest is as good */
    bool *usable;     /* entered, and finite */
    double *outlines;
    /* Optional, for the caller to set: is asked before each cost. */
    bool (*may_continue)(const void *context, qd_error *);
    const void *context;
} qd_objective;

/* Features without classes are bad input for all but the FID. Borrows the reference. Release the
 * objective whether or not this succeeds. */
bool qd_objective_init(qd_objective *objective, const qd_reference *reference,
                       qd_criterion criterion, int count, qd_error *err);
void qd_objective_release(qd_objective *objective);

/* These two are for any number of threads. */
bool qd_objective_enter(qd_objective *objective, int candidate, const qd_moments *moments,
                        qd_error *err);
/* Of usable members[count] with weights[count]. gradient[count] is optional. */
bool qd_objective_cost(const qd_objective *objective, const int *members, const double *weights,
                       int count, double *cost, double *gradient, qd_error *err);

/* "FID 12.3", for people. */
typedef struct {
    char text[48];
} qd_cost_text;
qd_cost_text qd_objective_describe(const qd_objective *objective, double cost);
