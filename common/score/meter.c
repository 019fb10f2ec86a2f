#include "common/score/meter.h"

#include "common/base/interrupt.h"

#include <stdlib.h>

bool qd_meter_init(qd_meter *meter, const qd_extractor *extractor, const qd_net *generator,
                   qd_error *err)
{
    const qd_model *model = &extractor->model;
    int rows = qd_chunk_rows(model->sample);
    *meter = (qd_meter){.extractor = extractor, .arena.backend = model->backend};
    qd_sampler_init(&meter->sampler, &meter->arena, generator, rows);
    meter->pick = qd_arena_take(&meter->arena, 1, QD_WORDS(qd_batch_pick));
    if (extractor->source != QD_FEATURES_VALUES) {
        qd_pass_init(&meter->pass, &meter->arena, &model->net, 1, rows, false);
        meter->output =
            qd_arena_take(&meter->arena, 1, (size_t)rows * qd_shape_size(model->net.output));
    }
    meter->features = qd_alloc(rows, extractor->features * sizeof(float), err);
    meter->logits = qd_alloc((size_t)rows * extractor->classes, sizeof(float), err);
    return meter->features && meter->logits && qd_arena_check(&meter->arena, err);
}

void qd_meter_release(qd_meter *meter)
{
    qd_arena_release(&meter->arena);
    free(meter->features);
    free(meter->logits);
    meter->features = meter->logits = NULL;
}

qd_moments *qd_meter_new_moments(const qd_meter *meter, qd_error *err)
{
    return qd_moments_new(meter->extractor->features, meter->extractor->classes, err);
}

/* Adds the chunk that the sampler's buffer holds. */
static bool add_chunk(qd_meter *meter, int rows, qd_moments *moments, qd_error *err)
{
    const qd_extractor *extractor = meter->extractor;
    const qd_model *model = &extractor->model;
    qd_backend *backend = model->backend;
    qd_span features = meter->sampler.samples;
    if (extractor->source != QD_FEATURES_VALUES) {
        qd_pass_forward(&meter->pass, (qd_flow){1, rows, model->parameters, meter->sampler.samples,
                                                meter->output});
        features = extractor->source == QD_FEATURES_HIDDEN
                       ? meter->pass.inputs[model->net.count - 1]
                       : meter->output;
    }
    size_t count = (size_t)rows * extractor->features;
    if (!backend->ops->download(backend, meter->features, features, count, err) ||
        (extractor->classes && !backend->ops->download(backend, meter->logits, meter->output,
                                                       (size_t)rows * extractor->classes, err)))
        return false;
    for (size_t i = 0; extractor->source == QD_FEATURES_VALUES && i < count; i++) {
        size_t feature = i % extractor->features;
        meter->features[i] =
            (meter->features[i] - extractor->means[feature]) * extractor->scales[feature];
    }
    qd_moments_add(moments, meter->features, meter->logits, rows);
    return qd_interrupt_check(err);
}

bool qd_meter_add_real(qd_meter *meter, qd_samples samples, qd_batch_pick pick, int count,
                       qd_moments *moments, qd_error *err)
{
    qd_backend *backend = meter->arena.backend;
    for (int rows = 0; count > 0; count -= rows, pick.first += rows) {
        rows = QD_MIN(count, meter->sampler.rows);
        backend->ops->upload(backend, meter->pick, &pick, QD_WORDS(pick));
        backend->ops->batch(backend, 1, meter->sampler.samples, samples, meter->pick, rows);
        if (!add_chunk(meter, rows, moments, err))
            return false;
    }
    return true;
}

bool qd_meter_add_generated(qd_meter *meter, qd_span parameters, qd_key key, int count,
                            qd_moments *moments, qd_error *err)
{
    for (int rows = 0, chunk = 0; count > 0; count -= rows, chunk++) {
        rows = QD_MIN(count, meter->sampler.rows);
        qd_sampler_draw(&meter->sampler, parameters, qd_key_derive(key, chunk, 0, 0), rows);
        if (!add_chunk(meter, rows, moments, err))
            return false;
    }
    return true;
}
