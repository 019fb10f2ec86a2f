/* Training a brood without gradients: by mutation and selection, or by a natural evolution
 * strategy. */
#pragma once

#include "client/train/fitness.h"
#include "client/train/offspring.h"

typedef struct qd_evolver qd_evolver;

/* For up to `cells` cells. Borrows the brood, and a judge for twice population_size players. */
qd_evolver *qd_evolver_new(qd_brood *brood, qd_judge *judge, int cells, qd_error *err);
void qd_evolver_free(qd_evolver *evolver);

/* One pass over the data. */
bool qd_evolver_train(qd_evolver *evolver, qd_error *err);
