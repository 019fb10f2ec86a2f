#include "client/train/context.h"

#include "common/base/blob.h"
#include "common/grid/region_plan.h"
#include "common/model/serialize.h"
#include "common/score/resnet.h"

#include <stdlib.h>

static bool share_labels(qd_context *context, qd_error *err)
{
    uint32_t count = context->data.samples.count;
    float *labels = context->host_labels = qd_alloc(count, sizeof *labels, err);
    if (!labels)
        return false;
    for (uint32_t i = 0; i < count; i++)
        labels[i] = (float)qd_dataset_label(&context->data, i);
    qd_mem *shared =
        context->backend->ops->share(context->backend, labels, count * sizeof *labels, err);
    context->labels = (qd_samples){shared, QD_SAMPLE_FLOATS, count, 1, 1};
    return shared;
}

static bool share_list(qd_context *context, qd_error *err)
{
    const qd_bytes *indices = &context->list.indices;
    bool conditional = context->nets[0].classes.count || context->nets[1].classes.count;
    if ((conditional && !share_labels(context, err)) ||
        !qd_sample_list_init(&context->list, context->config, &context->data, conditional,
                             &context->regions, err))
        return false;
    if (!indices->size)
        return true;
    qd_mem *shared =
        context->backend->ops->share(context->backend, indices->data, indices->size, err);
    context->samples.list = context->labels.list = shared;
    context->samples.listed = context->labels.listed = indices->size / sizeof(uint32_t);
    return shared;
}

static bool open_regions(qd_regions *regions, const qd_digest *digest, const qd_dataset *data,
                         const qd_config *config, qd_error *err)
{
    qd_mapping blob = {0};
    bool ok = qd_blob_map(&blob, digest, err) &&
              qd_regions_decode(regions, blob.data, blob.size, data->samples.count,
                                qd_grid_of(config).cells, err);
    qd_mapping_release(&blob);
    return ok || qd_wrap(err, "opening the regions");
}

bool qd_context_init_with(qd_context *context, const qd_config *config, qd_dataset data,
                          qd_regions regions, const atomic_bool *stop, qd_error *err)
{
    *context = (qd_context){.backend = data.backend,
                            .data = data,
                            .samples = data.samples,
                            .regions = regions,
                            .config = config,
                            .stop = stop,
                            .grid = qd_grid_of(config),
                            .population = qd_trainer_population(&config->trainer)};
    if (!qd_preset_gan(context->nets, config, &data, err) ||
        !qd_regions_check(config, &data, context->nets[QD_DISCRIMINATOR].classes.count, err) ||
        !share_list(context, err))
        return false;
    context->workload = qd_workload_of(config, context->data.samples.count);
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        qd_individual_pool_init(&context->pool[role], data.backend, &context->nets[role],
                                role == QD_GENERATOR && config->trainer.ema_decay > 0 &&
                                    qd_trainer_uses_gradients(&config->trainer));
    return true;
}

bool qd_context_init(qd_context *context, qd_backend *backend, const qd_config *config,
                     const qd_digest blobs[QD_BLOB_COUNT], const cJSON *class_names,
                     const atomic_bool *stop, qd_error *err)
{
    *context = (qd_context){0};
    if (!qd_dataset_open(&context->data, backend, &blobs[QD_BLOB_DATA], err) ||
        !qd_dataset_name_classes(&context->data, class_names, err) ||
        (qd_has_regions(config) &&
         !open_regions(&context->regions, &blobs[QD_BLOB_REGIONS], &context->data, config, err)) ||
        !qd_context_init_with(context, config, context->data, context->regions, stop, err))
        return false;
    if (context->nets[QD_DISCRIMINATOR].pretrained) {
        context->resnet.mem = qd_resnet_load(backend, &blobs[QD_BLOB_PRETRAINED],
                                             context->data.shape, QD_RESNET_STAGES, err);
        if (!context->resnet.mem)
            return false;
    }
    return !config->score.enabled ||
           (qd_extractor_open(&context->extractor, backend, &blobs[QD_BLOB_EXTRACTOR],
                              context->data.shape, err) &&
            qd_reference_open(&context->reference, &blobs[QD_BLOB_REFERENCE],
                              context->extractor.features, context->extractor.classes, err));
}

void qd_context_release(qd_context *context)
{
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        qd_individual_pool_release(&context->pool[role]);
    qd_reference_release(&context->reference);
    for (int cell = 0; context->region_references && cell < context->grid.cells; cell++)
        qd_reference_release(&context->region_references[cell]);
    free(context->region_references);
    context->region_references = NULL;
    qd_extractor_release(&context->extractor);
    qd_mem *owned[] = {context->labels.mem, context->samples.list, context->resnet.mem};
    for (size_t i = 0; i < QD_COUNT(owned); i++)
        if (owned[i])
            context->backend->ops->free(context->backend, owned[i]);
    free(context->host_labels);
    qd_sample_list_release(&context->list);
    qd_regions_release(&context->regions);
    context->labels.mem = context->samples.list = context->resnet.mem = NULL;
    context->host_labels = NULL;
    qd_dataset_release(&context->data);
}

bool qd_context_encode_network(const qd_context *context, qd_role role, qd_span parameters,
                               qd_bytes *out, qd_error *err)
{
    return qd_network_encode(out, qd_role_names[role], &context->nets[role], context->data.shape,
                             context->data.scaling, context->backend, parameters, err);
}

bool qd_context_may_continue(const void *untyped, qd_error *err)
{
    const qd_context *context = untyped;
    if (context->progress)
        atomic_fetch_add(context->progress, 1);
    if (!atomic_load(context->stop))
        return true;
    qd_error_set(err, QD_INTERRUPTED, "the experiment was stopped");
    return false;
}
