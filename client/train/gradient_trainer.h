/* Gradient training of a group of offspring, a pass over the data at a time. */
#pragma once

#include "client/train/offspring.h"
#include "client/train/step_program.h"
#include "client/train/step_rules.h"

enum { QD_SCHEDULE_STEPS = 64 }; /* plans are uploaded this many steps at a time */

/* Beside the roles' bits: the discriminators' step has its penalties. */
enum { QD_PENALISED = 1 << QD_ROLE_COUNT };

typedef struct {
    const qd_context *context;
    qd_offspring_group *offspring;
    qd_arena arena;
    qd_program steps[QD_ROLE_COUNT], penalised_step;
    int shards; /* the equal parts of a batch, whose gradients are found side by side */
    qd_span workspace, gradients[QD_ROLE_COUNT], plan, losses; /* these hold shard after shard */
    qd_span schedule, opponents, squared_norms;
    qd_step_plan *host_schedule;
    float *host_losses;
    /* Going back means replaying the run's update schedule, so the pass's start is kept for the
     * next group. */
    qd_update_schedule first_update_schedule, update_schedule;
    unsigned movers[QD_SCHEDULE_STEPS], moving; /* from qd_update_schedule_next, and QD_PENALISED */
    int members; /* of the pass that the recordings were recorded for */
    qd_recording *recordings[2 * QD_PENALISED]; /* for each value of `moving` */
} qd_gradient_trainer;

/* For up to `cells` cells. It must not move. Release it whether or not this succeeds. */
bool qd_gradient_trainer_init(qd_gradient_trainer *trainer, const qd_context *context,
                              qd_offspring_group *offspring, int cells, qd_error *err);
void qd_gradient_trainer_release(qd_gradient_trainer *trainer);

bool qd_gradient_trainer_train(qd_gradient_trainer *trainer, qd_error *err);
