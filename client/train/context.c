#include "client/train/context.h"

#include "common/model/serialize.h"

bool qd_context_init_with(qd_context *context, const qd_config *config, qd_dataset data,
                          const atomic_bool *stop, qd_error *err)
{
    *context = (qd_context){.backend = data.backend,
                            .data = data,
                            .config = config,
                            .stop = stop,
                            .grid = qd_grid_of(config),
                            .population = qd_trainer_population(&config->trainer)};
    if (!qd_preset_gan(context->nets, config, context->data.shape, err))
        return false;
    context->workload = qd_workload_of(config, context->data.samples.count);
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        qd_individual_pool_init(&context->pool[role], data.backend, &context->nets[role],
                                role == QD_GENERATOR && config->trainer.ema_decay > 0 &&
                                    qd_trainer_uses_gradients(&config->trainer));
    return true;
}

bool qd_context_init(qd_context *context, qd_backend *backend, const qd_config *config,
                     const qd_digest blobs[QD_BLOB_COUNT], const atomic_bool *stop, qd_error *err)
{
    qd_dataset data;
    *context = (qd_context){0};
    if (!qd_dataset_open(&data, backend, &blobs[QD_BLOB_DATA], err) ||
        !qd_context_init_with(context, config, data, stop, err))
        return false;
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
    qd_extractor_release(&context->extractor);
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
