#include "client/train/individual.h"

#include "common/model/serialize.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const section_prefixes[] = {"", "exp_avg.", "exp_avg_sq.", "average."};

static int section_count(const qd_individual_pool *pool)
{
    return QD_AVERAGE + pool->averaged;
}

static qd_span section_of(const qd_individual *individual, int section)
{
    return qd_span_at(individual->state, section * individual->pool->net->words);
}

void qd_individual_pool_init(qd_individual_pool *pool, qd_backend *backend, const qd_net *net,
                             bool averaged)
{
    *pool = (qd_individual_pool){
        .backend = backend, .net = net, .averaged = averaged, .lock = PTHREAD_MUTEX_INITIALIZER};
    pool->state_words = section_count(pool) * net->words;
}

void qd_individual_pool_release(qd_individual_pool *pool)
{
    while (pool->spare) {
        qd_individual *gone = pool->spare;
        pool->spare = gone->next_spare;
        pool->backend->ops->free(pool->backend, gone->state.mem);
        free(gone);
    }
}

static qd_individual *allocate(qd_individual_pool *pool, qd_error *err)
{
    qd_individual *individual = qd_alloc(1, sizeof *individual, err);
    if (!individual)
        return NULL;
    individual->pool = pool;
    atomic_init(&individual->references, 1);
    individual->state.mem = pool->backend->ops->alloc(pool->backend, pool->state_words, err);
    if (individual->state.mem)
        return individual;
    free(individual);
    return NULL;
}

qd_individual *qd_individual_new(qd_individual_pool *pool, qd_error *err)
{
    pthread_mutex_lock(&pool->lock);
    qd_individual *spare = pool->spare;
    if (spare)
        pool->spare = spare->next_spare;
    pthread_mutex_unlock(&pool->lock);
    return spare ? qd_individual_hold(spare) : allocate(pool, err);
}

qd_individual *qd_individual_spawn(qd_individual_pool *pool, qd_key key,
                                   qd_hyperparameters hyperparameters, qd_error *err)
{
    qd_backend *backend = pool->backend;
    qd_individual *individual = allocate(pool, err); /* fresh memory: the moments are zero */
    if (!individual || !qd_net_initialise(pool->net, backend, individual->state, key, err)) {
        qd_individual_drop(individual);
        return NULL;
    }
    individual->hyperparameters = hyperparameters;
    qd_span average = section_of(individual, QD_AVERAGE);
    if (pool->averaged)
        backend->ops->copy_each(backend, 1, &average, &individual->state, pool->net->words);
    return individual;
}

qd_individual *qd_individual_hold(qd_individual *individual)
{
    atomic_fetch_add(&individual->references, 1);
    return individual;
}

void qd_individual_drop(qd_individual *individual)
{
    if (!individual || atomic_fetch_sub(&individual->references, 1) > 1)
        return;
    qd_individual_pool *pool = individual->pool;
    pthread_mutex_lock(&pool->lock);
    individual->next_spare = pool->spare;
    pool->spare = individual;
    pthread_mutex_unlock(&pool->lock);
}

qd_span qd_individual_eval_weights(const qd_individual *individual)
{
    return section_of(individual, individual->pool->averaged ? QD_AVERAGE : QD_WEIGHTS);
}

void qd_individual_write(const qd_individual *individual, const char *prefix, qd_section first,
                         qd_section last, qd_tensor_writer *writer)
{
    const qd_individual_pool *pool = individual->pool;
    for (int section = first; section <= (int)last && section < section_count(pool); section++) {
        char full[64];
        snprintf(full, sizeof full, "%s%s", prefix, section_prefixes[section]);
        qd_parameters_write(writer, full, pool->net, pool->backend,
                            section_of(individual, section));
    }
}

bool qd_individual_read(qd_individual *individual, const char *prefix, const qd_tensors *file,
                        qd_error *err)
{
    const qd_individual_pool *pool = individual->pool;
    for (int section = 0; section < section_count(pool); section++) {
        char full[64];
        snprintf(full, sizeof full, "%s%s", prefix, section_prefixes[section]);
        if (!qd_parameters_read(file, full, pool->net, pool->backend,
                                section_of(individual, section), err))
            return false;
    }
    return true;
}
