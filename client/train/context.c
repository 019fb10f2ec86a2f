#include "client/train/context.h"

#include "common/model/serialize.h"
#include "common/score/resnet.h"

#include <math.h>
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

/* Lists each sample of a rare class several times. That takes at most four places for each sample,
 * or as many as a small set needs. */
static bool oversample(qd_context *context, qd_error *err)
{
    const qd_dataset *data = &context->data;
    uint32_t count = data->samples.count, listed = 0;
    double largest = 0, places = 0, most = fmin(fmax(4.0 * count, 1 << 20), QD_MAX_SAMPLES);
    double power = context->config->trainer.oversampling;
    for (int c = 0; c < data->classes; c++)
        largest = fmax(largest, data->class_shares[c]);
    for (int c = 0; c < data->classes; c++)
        places += count * data->class_shares[c] * pow(largest / data->class_shares[c], power);
    /* Rounding adds at most half a place for each sample. */
    double scale = fmin(1, (most - count) / places);
    qd_bytes list = {0};
    for (uint32_t i = 0; i < count; i++) {
        double share = data->class_shares[qd_dataset_label(data, i)];
        long repeats = QD_MAX(1, lround(scale * pow(largest / share, power)));
        for (listed += repeats; repeats > 0; repeats--)
            qd_bytes_append(&list, &i, sizeof i);
    }
    context->host_list = (uint32_t *)list.data;
    if (!qd_bytes_check(&list, err) || listed == count)
        return !list.failed;
    qd_mem *shared = context->backend->ops->share(context->backend, list.data, list.size, err);
    context->samples.list = context->labels.list = shared;
    context->samples.listed = context->labels.listed = listed;
    return shared;
}

bool qd_context_init_with(qd_context *context, const qd_config *config, qd_dataset data,
                          const atomic_bool *stop, qd_error *err)
{
    *context = (qd_context){.backend = data.backend,
                            .data = data,
                            .samples = data.samples,
                            .config = config,
                            .stop = stop,
                            .grid = qd_grid_of(config),
                            .population = qd_trainer_population(&config->trainer)};
    if (!qd_preset_gan(context->nets, config, &data, err))
        return false;
    if ((context->nets[0].classes.count || context->nets[1].classes.count) &&
        !(share_labels(context, err) && (!config->dataloader.shuffle || oversample(context, err))))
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
        !qd_context_init_with(context, config, context->data, stop, err))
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
    qd_extractor_release(&context->extractor);
    qd_mem *owned[] = {context->labels.mem, context->samples.list, context->resnet.mem};
    for (size_t i = 0; i < QD_COUNT(owned); i++)
        if (owned[i])
            context->backend->ops->free(context->backend, owned[i]);
    free(context->host_labels);
    free(context->host_list);
    context->labels.mem = context->samples.list = context->resnet.mem = NULL;
    context->host_list = NULL;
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
