/* Gradient training of a group of cells' offspring, a pass over the data at a time. */
#pragma once

#include "client/train/context.h"
#include "common/net/pass.h"

/* All that changes from one step to the next for one trainee of each role. It lives on the device,
 * so that the step itself can be replayed unchanged. */
typedef struct {
    struct qd_move {
        qd_key noise;
        qd_adam_step adam;
        uint32_t opponent; /* a trainee of the other role */
    } moves[QD_ROLE_COUNT];
    qd_batch_pick real;
} qd_step_plan;

typedef struct {
    qd_traits traits;
    double loss; /* the mean over the pass */
    bool finite; /* whether all of its state is */
} qd_trainee;

typedef struct {
    const qd_context *context;
    /* Cell c's trainees are [c * population, (c + 1) * population). The caller fills in their
     * states and traits before a pass, and takes them out after it. */
    qd_span states[QD_ROLE_COUNT];
    qd_trainee *trainees[QD_ROLE_COUNT];

    qd_arena arena;
    qd_pass passes[QD_ROLE_COUNT];
    qd_span gradients[QD_ROLE_COUNT], opponents, noise, samples, dsamples, logits, dlogits;
    qd_span schedule, plan, results;
    qd_step_plan *host_schedule;
    float *host_results;
    int members;         /* of the pass that the graphs were recorded for */
    qd_graph *graphs[2]; /* without and with the discriminators' step */
} qd_stepper;

/* For up to `cells` cells. It must not move. Release it whether or not this succeeds. */
bool qd_stepper_init(qd_stepper *stepper, const qd_context *context, int cells, qd_error *err);
void qd_stepper_release(qd_stepper *stepper);

bool qd_stepper_train(qd_stepper *stepper, const int *cells, int cell_count, int iteration,
                      qd_error *err);

/* The plan of a cell's trainee number `rank` for one step; its opponents count from 0 within the
 * cell. Advances the traits of the two trainees, the discriminator's only if it takes the step. */
qd_step_plan qd_step_plan_for(const qd_context *context, int cell, int rank, int iteration,
                              int step, qd_traits *generator, qd_traits *discriminator);
