/* Fits each cell's mixture, completes its records and keeps the best, on a thread of its own, while
 * the next iteration trains. */
#pragma once

#include "client/best_mixture.h"
#include "client/train/coevolution.h"

typedef struct qd_mixer qd_mixer;

/* For `count` cells, which every call lists in the same order. */
qd_mixer *qd_mixer_new(const qd_context *context, int count, int threads, qd_error *err);
void qd_mixer_free(qd_mixer *mixer);

/* Takes the turns' records, and holds their neighbourhoods, which must be those after the
 * iteration, until it is done with them. It must have been drained. */
bool qd_mixer_submit(qd_mixer *mixer, const qd_turn *turns, qd_error *err);
/* Waits until what was submitted is done, and reports a failure of that. */
bool qd_mixer_drain(qd_mixer *mixer, qd_error *err);

/* These are for any thread. */
/* The best-scoring mixture so far, the first among equals, for the caller to drop; or NULL. */
qd_best_mixture *qd_mixer_best(qd_mixer *mixer);
/* The latest weights[QD_MAX_NEIGHBOURHOOD] of the cell at this index; equal before any fit. */
void qd_mixer_weights(qd_mixer *mixer, int index, double *weights);
/* Sets them. They are all the state that a cell's mixture has. */
void qd_mixer_restore(qd_mixer *mixer, int index, const double *weights);
/* The records of some whole iterations after `after`, in order. With `forget`, earlier ones are
 * dropped for good. */
cJSON *qd_mixer_records(qd_mixer *mixer, int after, bool forget);
