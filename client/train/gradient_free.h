/* Training a group of offspring without gradients: by mutation and selection, or by a natural
 * evolution strategy. */
#pragma once

#include "client/train/fitness.h"
#include "client/train/offspring.h"

typedef struct qd_gradient_free_trainer qd_gradient_free_trainer;

/* For up to `cells` cells. Borrows the group of offspring, and an evaluator for twice
 * population_size players. */
qd_gradient_free_trainer *qd_gradient_free_trainer_new(qd_offspring_group *offspring,
                                                       qd_fitness_evaluator *evaluator, int cells,
                                                       qd_error *err);
void qd_gradient_free_trainer_free(qd_gradient_free_trainer *gradient_free);

/* One pass over the data. */
bool qd_gradient_free_trainer_train(qd_gradient_free_trainer *gradient_free, qd_error *err);
