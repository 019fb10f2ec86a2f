/* The graph of one role's training step, from noise and real samples to its gradient. */
#pragma once

#include "client/train/context.h"

/* All that changes from one step to the next for one child of each role. It lives on the device,
 * so that the step itself can be replayed unchanged. */
typedef struct {
    struct qd_step_inputs {
        qd_key noise; /* and dropout */
        qd_adam_step adam;
        qd_loss_choice loss;
        uint32_t opponent; /* a member of the other role */
    } moves[QD_ROLE_COUNT];
    qd_batch_pick real;
} qd_step_plan;

/* The program's bindings. It adds its loss, without any penalty, to the float in QD_STEP_LOSS. */
enum {
    QD_STEP_PLAN,
    QD_STEP_OWN_WEIGHTS,
    QD_STEP_OPPONENT,
    QD_STEP_LOSS,
    QD_STEP_GRADIENT,
    QD_STEP_RESNET
};

/* Where a field of a role's move lies in a plan. */
#define QD_MOVE_OFFSET(role, field)                                                                \
    ((role)*QD_WORDS(struct qd_step_inputs) + offsetof(struct qd_step_inputs, field) / 4)

/* It takes one of a batch's `shards`, whose losses and gradients add up to the batch's. */
void qd_step_program_init(qd_program *program, qd_arena *arena, const qd_context *context,
                          qd_role mover, bool penalised, int shards);
