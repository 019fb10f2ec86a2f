/* A network with its optimizer state. Immutable once it is shared, and counted by reference. */
#pragma once

#include "client/train/hyperparameters.h"
#include "common/net/adam.h"
#include "common/net/net.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct qd_individual qd_individual;

/* The individuals of one role. Their memory is reused, since a GPU is slow to allocate and server
 * threads, which may drop the last reference, must not free on it. */
typedef struct {
    qd_backend *backend;
    const qd_net *net;
    bool averaged;
    size_t state_words;
    pthread_mutex_t lock;
    qd_individual *spare;
} qd_individual_pool;

struct qd_individual {
    qd_individual_pool *pool;
    atomic_int references;
    qd_individual *next_spare;
    qd_span state; /* laid out as qd_section says */
    qd_hyperparameters hyperparameters;
};

void qd_individual_pool_init(qd_individual_pool *pool, qd_backend *backend, const qd_net *net,
                             bool averaged);
/* Every individual must have been dropped. Accepts a zeroed pool. */
void qd_individual_pool_release(qd_individual_pool *pool);

/* Its state is unset, but for the zeros between tensors. */
qd_individual *qd_individual_new(qd_individual_pool *pool, qd_error *err);
/* With initial weights and no history. */
qd_individual *qd_individual_spawn(qd_individual_pool *pool, qd_key key,
                                   qd_hyperparameters hyperparameters, qd_error *err);
qd_individual *qd_individual_hold(qd_individual *individual);
/* From any thread. Accepts NULL. */
void qd_individual_drop(qd_individual *individual);

/* The parameters that are scored and saved: the running average, if there is one. */
qd_span qd_individual_eval_weights(const qd_individual *individual);

/* Adds the sections first to last, as far as the pool has them, under `prefix`. */
void qd_individual_write(const qd_individual *individual, const char *prefix, qd_section first,
                         qd_section last, qd_tensor_writer *writer);
/* Reads every section. */
bool qd_individual_read(qd_individual *individual, const char *prefix, const qd_tensors *file,
                        qd_error *err);
