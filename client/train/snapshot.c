#include "client/train/snapshot.h"

#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/model/serialize.h"

#include <stdlib.h>

qd_version *qd_version_new(const qd_context *context, int cell, int iteration, qd_error *err)
{
    static _Atomic uint64_t made;
    qd_version *version = qd_alloc(1, sizeof *version, err);
    if (version) {
        atomic_init(&version->references, 1);
        version->serial = atomic_fetch_add(&made, 1);
        version->cell = version->founder = cell;
        version->cost = NAN;
        version->iteration = iteration;
        version->population = context->population;
    }
    return version;
}

qd_version *qd_version_first(qd_context *context, int cell, qd_error *err)
{
    const qd_config *config = context->config;
    qd_key key = qd_key_for(config->general.seed, cell, 0, QD_FOR_WEIGHTS);
    qd_version *version = qd_version_new(context, cell, 0, err);
    for (int role = 0; version && role < QD_ROLE_COUNT; role++) {
        for (int i = 0; i < version->population; i++) {
            qd_key own = qd_key_derive(key, role, i, 0);
            qd_individual *member = qd_individual_spawn(&context->species[role], own,
                                                        qd_traits_first(config, cell, own), err);
            if (!member) {
                qd_version_drop(version);
                return NULL;
            }
            version->members[role][i] = member;
        }
    }
    return version;
}

qd_version *qd_version_hold(qd_version *version)
{
    if (version)
        atomic_fetch_add(&version->references, 1);
    return version;
}

void qd_version_drop(qd_version *version)
{
    if (!version || atomic_fetch_sub(&version->references, 1) > 1)
        return;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        for (int i = 0; i < version->population; i++)
            qd_individual_drop(version->members[role][i]);
    free(version->moments);
    free(version);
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

bool qd_version_encode(const qd_version *version, bool with_moments, qd_bytes *out, qd_error *err)
{
    qd_tensor_writer writer;
    qd_writer_init(&writer, QD_VERSION_KIND);
    if (with_moments && version->moments)
        qd_moments_write(version->moments, &writer);
    cJSON *state = cJSON_CreateObject();
    cJSON_AddNumberToObject(state, "cell", version->cell);
    cJSON_AddNumberToObject(state, "iteration", version->iteration);
    cJSON_AddNumberToObject(state, "founder", version->founder);
    qd_json_add_exact(state, "cost", version->cost);
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        cJSON *list = cJSON_AddArrayToObject(state, qd_role_names[role]);
        for (int i = 0; i < version->population; i++) {
            const qd_individual *member = version->members[role][i];
            cJSON_AddItemToArray(list, qd_traits_to_json(&member->traits));
            qd_individual_write(member, prefix_of(role, i).text, QD_WEIGHTS, QD_AVERAGE, &writer);
        }
    }
    qd_writer_json(&writer, "state", state);
    return qd_writer_finish(&writer, out, err);
}

static bool read_version(qd_version *version, qd_context *context, const qd_tensors *file,
                         const cJSON *state, qd_error *err)
{
    if (!qd_json_integer(state, "cell", version->cell, version->cell, &version->cell, err) ||
        !qd_json_integer(state, "iteration", 0, context->config->trainer.n_iterations,
                         &version->iteration, err) ||
        !qd_json_integer(state, "founder", 0, context->grid.cells - 1, &version->founder, err))
        return false;
    version->cost = qd_json_number(state, "cost");
    if (version->cost <= 0)
        return qd_reject(err, "its cost must be above 0");
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        const cJSON *list = qd_json_item(state, qd_role_names[role]);
        for (int i = 0; i < version->population; i++) {
            qd_individual *member = qd_individual_new(&context->species[role], err);
            version->members[role][i] = member;
            if (!member ||
                !qd_traits_from_json(&member->traits, cJSON_GetArrayItem(list, i), err) ||
                !qd_individual_read(member, prefix_of(role, i).text, file, err))
                return false;
        }
    }
    if (!qd_moments_present(file))
        return true;
    version->moments =
        qd_moments_read(file, context->extractor.features, context->extractor.classes, err);
    return version->moments;
}

qd_version *qd_version_decode(qd_context *context, int cell, const qd_bytes *bytes, qd_error *err)
{
    qd_tensors file;
    if (!qd_tensors_parse(&file, bytes->data, bytes->size, err))
        return NULL;
    cJSON *state = qd_tensors_check_kind(&file, QD_VERSION_KIND, err)
                       ? qd_tensors_json(&file, "state", err)
                       : NULL;
    qd_version *version = state ? qd_version_new(context, cell, 0, err) : NULL;
    if (version && !read_version(version, context, &file, state, err)) {
        qd_version_drop(version);
        version = NULL;
    }
    cJSON_Delete(state);
    qd_tensors_release(&file);
    return version;
}

/* The optimizer starts afresh, and a role that the file lacks keeps its initial weights. */
static bool adopt(qd_version *version, qd_context *context, const qd_tensors *file, qd_error *err)
{
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        char name[32];
        snprintf(name, sizeof name, "%s.", qd_role_names[role]);
        for (int i = 0; qd_tensors_text(file, qd_role_names[role]) && i < version->population;
             i++) {
            const qd_individual *member = version->members[role][i];
            const qd_net *net = &context->nets[role];
            if (!qd_parameters_read(file, name, net, context->backend, member->state, err) ||
                !qd_parameters_read(file, name, net, context->backend,
                                    qd_individual_showcase(member), err))
                return false;
        }
    }
    return true;
}

qd_version *qd_version_restore(qd_context *context, int cell, const qd_bytes *bytes,
                               double earlier_rate, qd_error *err)
{
    qd_tensors file;
    if (!qd_tensors_parse(&file, bytes->data, bytes->size, err))
        return NULL;
    bool inherited = qd_tensors_check_kind(&file, QD_WARM_START_KIND, err);
    qd_version *version = inherited ? qd_version_first(context, cell, err)
                                    : qd_version_decode(context, cell, bytes, err);
    if (version && inherited && !adopt(version, context, &file, err)) {
        qd_version_drop(version);
        version = NULL;
    }
    qd_tensors_release(&file);
    double rate = context->config->trainer.default_adam_learning_rate;
    for (int role = 0; version && rate != earlier_rate && role < QD_ROLE_COUNT; role++) {
        for (int i = 0; i < version->population; i++) {
            double *own = &version->members[role][i]->traits.learning_rate;
            *own = earlier_rate > 0 ? *own * rate / earlier_rate : rate;
        }
    }
    return version;
}

size_t qd_version_size_limit(const qd_context *context)
{
    size_t words =
        context->species[QD_GENERATOR].state_words + context->species[QD_DISCRIMINATOR].state_words;
    size_t features = (size_t)context->extractor.features + 1;
    return 4 * words * context->population + 8 * (features * features + QD_MAX_CLASSES) +
           QD_MAX_JSON_BYTES;
}
