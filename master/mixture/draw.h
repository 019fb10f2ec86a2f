/* A mixture's samples as its generators make them. */
#pragma once

#include "common/formats/scaling.h"
#include "common/model/serialize.h"
#include "master/mixture/mixture.h"

/* Reads every member that has weight, so that a bad one is found before anything is written. Gives
 * what they have in common. Release the scaling whether or not this succeeds. */
bool qd_mixture_check(const qd_mixture *mixture, qd_backend *backend, qd_shape *shape,
                      qd_scaling *scaling, qd_error *err);

/* The layers and classes of its first member that has weight. Release the model whether or not
 * this succeeds. */
bool qd_mixture_describe(const qd_mixture *mixture, qd_model *model, qd_error *err);

typedef struct {
    const qd_mixture *mixture;
    qd_backend *backend;
    qd_shape shape;
    const float *shift; /* optional: added to the logits of a table's generators */
    int threads;        /* optional: that draw from them */
} qd_generators;

/* How many of the plan's samples, or interpolations, each member makes. */
void qd_mixture_deal(const qd_mixture *mixture, qd_sample_plan plan, int *shares);
/* Fills samples[count, size] with those from number `first` on of the plan's, in a shuffled order.
 * Heeds qd_interrupted. */
bool qd_mixture_draw(qd_generators generators, qd_sample_plan plan, const int *shares, int first,
                     int count, float *samples, qd_error *err);
