/* What the config asks of each step: who moves, on which loss, and how far. */
#pragma once

#include "client/train/context.h"

/* The loss that this individual steps on. The key is the step's own. */
qd_loss_choice qd_training_loss(const qd_config *config, qd_role role,
                                const qd_hyperparameters *hyperparameters, qd_key key);
/* Whether the loss is of the difference between a real sample's logit and a generated one's. */
bool qd_loss_is_relativistic(const qd_config *config);
/* The loss that all networks of the role are ranked by. */
qd_loss_choice qd_ranking_loss(const qd_config *config, qd_role role);

qd_adam qd_optimizer_rule(const qd_config *config, qd_role role);
/* For the step that the hyperparameters have just counted, at this share of their learning rate. */
qd_adam_step qd_optimizer_step(const qd_config *config, const qd_hyperparameters *hyperparameters,
                               double factor);

/* The schedule's factor on learning rates once `done` iterations, or parts of one, have passed.
 * `step` is the part that one batch is. */
double qd_schedule_factor(const qd_config *config, double done, double step);

/* The cell's batch number `step` of this iteration. */
qd_batch_pick qd_training_batch(const qd_context *context, int cell, int iteration, int step);

/* Says which roles step on each batch. It follows from the batch's place in the run alone, so all
 * cells agree and a resumed run does too. Starts zeroed. */
typedef struct {
    int iteration, step; /* of the next batch */
    int64_t generator_steps;
    int critic_batches; /* since the generators' last step */
} qd_update_schedule;

void qd_update_schedule_start(qd_update_schedule *update_schedule, const qd_context *context,
                              int iteration);
/* Bit `role` is set for each role that steps on the next batch. */
unsigned qd_update_schedule_next(qd_update_schedule *update_schedule, const qd_context *context);
