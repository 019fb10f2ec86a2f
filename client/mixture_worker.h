/* Fits each cell's mixture, completes its records and keeps the best, on a thread of its own, while
 * the next iteration trains. */
#pragma once

#include "client/best_mixture.h"
#include "client/train/coevolution.h"

typedef struct qd_mixture_worker qd_mixture_worker;

/* For `count` cells, which every call lists in the same order. The mixture of a cell on its region
 * is its own generator, and is not fitted. */
qd_mixture_worker *qd_mixture_worker_new(const qd_context *context, int count, int threads,
                                         qd_error *err);
void qd_mixture_worker_free(qd_mixture_worker *mixture_worker);

/* Takes the turns' records, and holds their neighbourhoods, which must be those after the
 * iteration, until it is done with them. It must have been drained. */
bool qd_mixture_worker_submit(qd_mixture_worker *mixture_worker, const qd_cell_task *tasks,
                              qd_error *err);
/* Waits until what was submitted is done, and reports a failure of that. */
bool qd_mixture_worker_drain(qd_mixture_worker *mixture_worker, qd_error *err);

/* These are for any thread. */
/* The best-scoring mixture so far, the first among equals, for the caller to drop; or NULL. */
qd_best_mixture *qd_mixture_worker_best(qd_mixture_worker *mixture_worker);
/* The latest weights[QD_MAX_NEIGHBOURHOOD] of the cell at this index; equal before any fit. */
void qd_mixture_worker_weights(qd_mixture_worker *mixture_worker, int index, double *weights);
/* Sets them. They are all the state that a cell's mixture has. */
void qd_mixture_worker_restore(qd_mixture_worker *mixture_worker, int index, const double *weights);
/* The records of some whole iterations after `after`, in order. With `forget`, earlier ones are
 * dropped for good. */
cJSON *qd_mixture_worker_records(qd_mixture_worker *mixture_worker, int after, bool forget);
