#include "client/train/individual.h"

#include "common/model/serialize.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const section_prefixes[] = {"", "exp_avg.", "exp_avg_sq.", "average."};

static int section_count(const qd_species *species)
{
    return QD_AVERAGE + species->averaged;
}

static qd_span section_of(const qd_individual *individual, int section)
{
    return qd_span_at(individual->state, section * individual->species->net->words);
}

void qd_species_init(qd_species *species, qd_backend *backend, const qd_net *net, bool averaged)
{
    *species = (qd_species){
        .backend = backend, .net = net, .averaged = averaged, .lock = PTHREAD_MUTEX_INITIALIZER};
    species->state_words = section_count(species) * net->words;
}

void qd_species_release(qd_species *species)
{
    while (species->spare) {
        qd_individual *gone = species->spare;
        species->spare = gone->next_spare;
        species->backend->ops->free(species->backend, gone->state.mem);
        free(gone);
    }
}

static qd_individual *allocate(qd_species *species, qd_error *err)
{
    qd_individual *individual = qd_alloc(1, sizeof *individual, err);
    if (!individual)
        return NULL;
    individual->species = species;
    atomic_init(&individual->references, 1);
    individual->state.mem =
        species->backend->ops->alloc(species->backend, species->state_words, err);
    if (individual->state.mem)
        return individual;
    free(individual);
    return NULL;
}

qd_individual *qd_individual_new(qd_species *species, qd_error *err)
{
    pthread_mutex_lock(&species->lock);
    qd_individual *spare = species->spare;
    if (spare)
        species->spare = spare->next_spare;
    pthread_mutex_unlock(&species->lock);
    return spare ? qd_individual_hold(spare) : allocate(species, err);
}

qd_individual *qd_individual_spawn(qd_species *species, qd_key key, qd_traits traits, qd_error *err)
{
    qd_backend *backend = species->backend;
    qd_individual *individual = allocate(species, err); /* fresh memory: the moments are zero */
    if (!individual || !qd_net_initialise(species->net, backend, individual->state, key, err)) {
        qd_individual_drop(individual);
        return NULL;
    }
    individual->traits = traits;
    qd_span average = section_of(individual, QD_AVERAGE);
    if (species->averaged)
        backend->ops->copy_each(backend, 1, &average, &individual->state, species->net->words);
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
    qd_species *species = individual->species;
    pthread_mutex_lock(&species->lock);
    individual->next_spare = species->spare;
    species->spare = individual;
    pthread_mutex_unlock(&species->lock);
}

qd_span qd_individual_showcase(const qd_individual *individual)
{
    return section_of(individual, individual->species->averaged ? QD_AVERAGE : QD_WEIGHTS);
}

void qd_individual_write(const qd_individual *individual, const char *prefix, qd_section first,
                         qd_section last, qd_tensor_writer *writer)
{
    const qd_species *species = individual->species;
    for (int section = first; section <= (int)last && section < section_count(species); section++) {
        char full[64];
        snprintf(full, sizeof full, "%s%s", prefix, section_prefixes[section]);
        qd_parameters_write(writer, full, species->net, species->backend,
                            section_of(individual, section));
    }
}

bool qd_individual_read(qd_individual *individual, const char *prefix, const qd_tensors *file,
                        qd_error *err)
{
    const qd_species *species = individual->species;
    for (int section = 0; section < section_count(species); section++) {
        char full[64];
        snprintf(full, sizeof full, "%s%s", prefix, section_prefixes[section]);
        if (!qd_parameters_read(file, full, species->net, species->backend,
                                section_of(individual, section), err))
            return false;
    }
    return true;
}
