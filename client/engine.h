/* The compute half of an experiment: advances a client's cells, in as few groups as fit. */
#pragma once

#include "client/train/coevolution.h"

typedef struct qd_engine qd_engine;

/* For `cells` own cells. Configures the backend, so no other thread may be using that. If not even
 * one cell at a time fits, the error gives the need and the largest batch size that would. */
qd_engine *qd_engine_new(qd_context *context, int cells, int threads, qd_error *err);
void qd_engine_free(qd_engine *engine);

/* One iteration of turns[cells]; see qd_workspace_advance. */
bool qd_engine_advance(qd_engine *engine, qd_cell_task *tasks, int iteration, qd_error *err);

/* This client's choice for a batch size of `auto`: the context's batch size, halved until it fits.
 * Fails as qd_engine_new does. */
bool qd_engine_choose_batch(const qd_context *context, int cells, int *rows, qd_error *err);
