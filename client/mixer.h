/* Fits each cell's mixture and completes its records, on a thread of its own, so that training
 * never waits. If it falls behind, iterations before the newest go unscored; only the evolution
 * strategy, which needs them all, makes training wait once it is far behind. */
#pragma once

#include "client/train/coevolution.h"

typedef struct qd_mixer qd_mixer;

/* For `count` cells, which every call lists in the same order. */
qd_mixer *qd_mixer_new(const qd_context *context, int count, int threads, qd_error *err);
void qd_mixer_free(qd_mixer *mixer);

/* Takes the turns' records, and copies the moments of their neighbourhoods, which must be those
 * after the iteration. Reports an earlier fit's failure. */
bool qd_mixer_submit(qd_mixer *mixer, const qd_turn *turns, qd_error *err);
/* Waits until everything submitted is done. */
bool qd_mixer_drain(qd_mixer *mixer, qd_error *err);

/* These three are for any thread. */
/* The latest weights[QD_MAX_NEIGHBOURHOOD] of the cell at this index; equal before any fit. */
void qd_mixer_weights(qd_mixer *mixer, int index, double *weights);
/* Sets them. They are all the state that a cell's mixture has. */
void qd_mixer_restore(qd_mixer *mixer, int index, const double *weights);
/* The records of some whole iterations after `after`, in order. With `forget`, earlier ones are
 * dropped for good. */
cJSON *qd_mixer_records(qd_mixer *mixer, int after, bool forget);
