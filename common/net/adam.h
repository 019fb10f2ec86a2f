/* The host's share of an Adam step. */
#pragma once

#include "kernels/backend.h"

#include <math.h>

static inline qd_adam qd_adam_rule(double beta1, double beta2)
{
    return (qd_adam){(float)beta1, (float)beta2, 1e-8F};
}

/* For step number t, from 1. The average forgets faster at first, or a short run would save
 * little but its initial weights. */
static inline qd_adam_step qd_adam_step_at(qd_adam rule, double learning_rate, int64_t t,
                                           double average_decay)
{
    double steps = (double)t;
    return (qd_adam_step){
        .step_size = (float)(learning_rate / (1 - pow(rule.beta1, steps))),
        .root_scale = (float)(1 / sqrt(1 - pow(rule.beta2, steps))),
        .average_rate = (float)(1 - fmin(average_decay, steps / (steps + 9))),
    };
}

/* An individual's arrays lie one after another, each as long as the network's parameters. */
typedef enum { QD_WEIGHTS, QD_FIRST_MOMENT, QD_SECOND_MOMENT, QD_AVERAGE } qd_section;

static inline qd_adam_state qd_adam_state_in(qd_span state, size_t words, bool averaged)
{
    return (qd_adam_state){
        .weights = state,
        .first_moment = qd_span_at(state, QD_FIRST_MOMENT * words),
        .second_moment = qd_span_at(state, QD_SECOND_MOMENT * words),
        .average = averaged ? qd_span_at(state, QD_AVERAGE * words) : (qd_span){0},
    };
}
