#include "client/train/snapshot.h"

#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/model/serialize.h"

#include <stdlib.h>

qd_snapshot *qd_snapshot_new(const qd_context *context, int cell, int iteration, qd_error *err)
{
    static _Atomic uint64_t made;
    qd_snapshot *snapshot = qd_alloc(1, sizeof *snapshot, err);
    if (snapshot) {
        atomic_init(&snapshot->references, 1);
        snapshot->serial = atomic_fetch_add(&made, 1);
        snapshot->cell = snapshot->founder = cell;
        snapshot->cost = NAN;
        snapshot->iteration = iteration;
        snapshot->population = context->population;
        snapshot->has_region = context->regions.starts;
    }
    return snapshot;
}

qd_snapshot *qd_snapshot_first(qd_context *context, int cell, qd_error *err)
{
    const qd_config *config = context->config;
    qd_key key =
        qd_key_for(config->general.seed, qd_seeding_cell(config, cell, 0), 0, QD_FOR_WEIGHTS);
    qd_snapshot *snapshot = qd_snapshot_new(context, cell, 0, err);
    for (int role = 0; snapshot && role < QD_ROLE_COUNT; role++) {
        for (int i = 0; i < snapshot->population; i++) {
            qd_key own = qd_key_derive(key, role, i, 0);
            qd_individual *member = qd_individual_spawn(
                &context->pool[role], own, qd_hyperparameters_first(config, cell, own), err);
            if (!member) {
                qd_snapshot_drop(snapshot);
                return NULL;
            }
            snapshot->members[role][i] = member;
        }
    }
    return snapshot;
}

qd_snapshot *qd_snapshot_copy(const qd_context *context, const qd_snapshot *original, int cell,
                              qd_error *err)
{
    qd_snapshot *copy = qd_snapshot_new(context, cell, original->iteration, err);
    for (int role = 0; copy && role < QD_ROLE_COUNT; role++)
        for (int i = 0; i < copy->population; i++)
            copy->members[role][i] = qd_individual_hold(original->members[role][i]);
    if (!copy || !original->moments || (copy->moments = qd_moments_copy(original->moments, err)))
        return copy;
    qd_snapshot_drop(copy);
    return NULL;
}

qd_snapshot *qd_snapshot_hold(qd_snapshot *snapshot)
{
    if (snapshot)
        atomic_fetch_add(&snapshot->references, 1);
    return snapshot;
}

void qd_snapshot_drop(qd_snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) > 1)
        return;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        for (int i = 0; i < snapshot->population; i++)
            qd_individual_drop(snapshot->members[role][i]);
    qd_best_generator_drop(snapshot->best);
    free(snapshot->moments);
    free(snapshot);
}

typedef struct {
    char text[32];
} prefix;

static prefix prefix_of(int role, int rank)
{
    prefix p;
    snprintf(p.text, sizeof p.text, "%s%d.", qd_role_names[role], rank);
    return p;
}

bool qd_snapshot_encode(const qd_snapshot *snapshot, bool for_neighbours, qd_bytes *out,
                        qd_error *err)
{
    qd_tensor_writer writer;
    qd_writer_init(&writer, QD_VERSION_KIND);
    if (!for_neighbours && snapshot->best)
        qd_best_generator_write(snapshot->best, &writer);
    /* A cell with a region rates its neighbours by their moments, also just after a resume. */
    if ((for_neighbours || snapshot->has_region) && snapshot->moments)
        qd_moments_write(snapshot->moments, QD_MOMENTS, &writer);
    cJSON *state = cJSON_CreateObject();
    cJSON_AddNumberToObject(state, "cell", snapshot->cell);
    cJSON_AddNumberToObject(state, "iteration", snapshot->iteration);
    cJSON_AddNumberToObject(state, "founder", snapshot->founder);
    qd_json_add_exact(state, "cost", snapshot->cost);
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        cJSON *list = cJSON_AddArrayToObject(state, qd_role_names[role]);
        for (int i = 0; i < snapshot->population; i++) {
            const qd_individual *member = snapshot->members[role][i];
            cJSON_AddItemToArray(list, qd_hyperparameters_to_json(&member->hyperparameters));
            qd_individual_write(member, prefix_of(role, i).text, QD_WEIGHTS, QD_AVERAGE, &writer);
        }
    }
    qd_writer_json(&writer, "state", state);
    return qd_writer_finish(&writer, out, err);
}

static bool read_snapshot(qd_snapshot *snapshot, qd_context *context, const qd_tensors *file,
                          const cJSON *state, qd_error *err)
{
    if (!qd_json_integer(state, "cell", snapshot->cell, snapshot->cell, &snapshot->cell, err) ||
        !qd_json_integer(state, "iteration", 0, context->config->trainer.n_iterations,
                         &snapshot->iteration, err) ||
        !qd_json_integer(state, "founder", 0, context->grid.cells - 1, &snapshot->founder, err))
        return false;
    snapshot->cost = qd_json_number(state, "cost");
    if (snapshot->cost <= 0)
        return qd_reject(err, "its cost must be above 0");
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        const cJSON *list = qd_json_item(state, qd_role_names[role]);
        for (int i = 0; i < snapshot->population; i++) {
            qd_individual *member = qd_individual_new(&context->pool[role], err);
            snapshot->members[role][i] = member;
            if (!member ||
                !qd_hyperparameters_from_json(&member->hyperparameters, cJSON_GetArrayItem(list, i),
                                              err) ||
                !qd_individual_read(member, prefix_of(role, i).text, file, err))
                return false;
        }
    }
    if (!qd_best_generator_read(&snapshot->best, file, context->extractor.features,
                                context->extractor.classes, err))
        return false;
    if (!qd_tensors_has(file, QD_MOMENTS))
        return true;
    snapshot->moments = qd_moments_read(file, QD_MOMENTS, context->extractor.features,
                                        context->extractor.classes, err);
    return snapshot->moments;
}

qd_snapshot *qd_snapshot_decode(qd_context *context, int cell, const qd_bytes *bytes, qd_error *err)
{
    qd_tensors file;
    if (!qd_tensors_parse(&file, bytes->data, bytes->size, err))
        return NULL;
    cJSON *state = qd_tensors_check_kind(&file, QD_VERSION_KIND, err)
                       ? qd_tensors_json(&file, "state", err)
                       : NULL;
    qd_snapshot *snapshot = state ? qd_snapshot_new(context, cell, 0, err) : NULL;
    if (snapshot && !read_snapshot(snapshot, context, &file, state, err)) {
        qd_snapshot_drop(snapshot);
        snapshot = NULL;
    }
    cJSON_Delete(state);
    qd_tensors_release(&file);
    return snapshot;
}

/* The optimizer starts afresh, and a role that the file lacks keeps its initial weights. */
static bool adopt(qd_snapshot *snapshot, qd_context *context, const qd_tensors *file, qd_error *err)
{
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        char name[32];
        snprintf(name, sizeof name, "%s.", qd_role_names[role]);
        for (int i = 0; qd_tensors_text(file, qd_role_names[role]) && i < snapshot->population;
             i++) {
            const qd_individual *member = snapshot->members[role][i];
            const qd_net *net = &context->nets[role];
            if (!qd_parameters_read(file, name, net, context->backend, member->state, err) ||
                !qd_parameters_read(file, name, net, context->backend,
                                    qd_individual_eval_weights(member), err))
                return false;
        }
    }
    return true;
}

qd_snapshot *qd_snapshot_restore(qd_context *context, int cell, const qd_bytes *bytes,
                                 double earlier_rate, qd_error *err)
{
    qd_tensors file;
    if (!qd_tensors_parse(&file, bytes->data, bytes->size, err))
        return NULL;
    bool inherited = qd_tensors_check_kind(&file, QD_WARM_START_KIND, err);
    qd_snapshot *snapshot = inherited ? qd_snapshot_first(context, cell, err)
                                      : qd_snapshot_decode(context, cell, bytes, err);
    if (snapshot && inherited && !adopt(snapshot, context, &file, err)) {
        qd_snapshot_drop(snapshot);
        snapshot = NULL;
    }
    qd_tensors_release(&file);
    double rate = context->config->trainer.default_adam_learning_rate;
    for (int role = 0; snapshot && rate != earlier_rate && role < QD_ROLE_COUNT; role++) {
        for (int i = 0; i < snapshot->population; i++) {
            double *own = &snapshot->members[role][i]->hyperparameters.learning_rate;
            *own = earlier_rate > 0 ? *own * rate / earlier_rate : rate;
        }
    }
    return snapshot;
}

size_t qd_snapshot_size_limit(const qd_context *context)
{
    size_t words =
        context->pool[QD_GENERATOR].state_words + context->pool[QD_DISCRIMINATOR].state_words;
    size_t features = (size_t)context->extractor.features + 1;
    size_t usual = 4 * words * context->population + 8 * (features * features + QD_MAX_CLASSES) +
                   QD_MAX_JSON_BYTES;
    return qd_has_regions(context->config) ? 2 * usual : usual; /* for the best generator */
}
