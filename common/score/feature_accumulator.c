#include "common/score/feature_accumulator.h"

#include "common/base/interrupt.h"

#include <stdlib.h>

/* A block is summed in floats, and the blocks in doubles. */
enum { BLOCK_ROWS = 1000 };

static bool has_network(const qd_extractor *extractor)
{
    return extractor->source != QD_FEATURES_VALUES && extractor->source != QD_FEATURES_ONNX;
}

/* Minus the centre, then the sums, then the products. */
static size_t total_words(const qd_extractor *extractor)
{
    return (size_t)extractor->features * (extractor->features + 2);
}

bool qd_meter_init(qd_meter *meter, const qd_extractor *extractor, const qd_net *generator,
                   qd_error *err)
{
    const qd_model *model = &extractor->model;
    size_t rows = qd_chunk_rows(model->sample), block = QD_MAX(BLOCK_ROWS / rows, 1) * rows;
    size_t chunk_words = rows * qd_shape_size(model->sample);
    *meter = (qd_meter){.extractor = extractor,
                        .arena.backend = model->backend,
                        .chunk_rows = (int)rows,
                        .block_rows = (int)block};
    qd_arena *arena = &meter->arena;
    if (generator)
        qd_sampler_init(&meter->sampler, arena, generator, (int)rows);
    meter->samples = generator ? meter->sampler.samples : qd_arena_take(arena, 1, chunk_words);
    meter->pick = qd_arena_take(arena, 1, QD_WORDS(qd_batch_pick));
    if (has_network(extractor)) {
        qd_pass_init(&meter->pass, arena, &model->net, 1, (int)rows, false);
        meter->output = qd_arena_take(arena, 1, rows * qd_shape_size(model->net.output));
    }
    meter->features = qd_arena_take(arena, 1, block * extractor->features);
    meter->logits = qd_arena_take(arena, 1, block * QD_MAX(extractor->classes, 1));
    meter->ones = qd_arena_take(arena, 1, block + 1);
    meter->totals = qd_arena_take(arena, 1, total_words(extractor));
    size_t words = QD_MAX(total_words(extractor), block * (extractor->classes + 1) + 1);
    if (extractor->source == QD_FEATURES_ONNX)
        words = QD_MAX(words, chunk_words + rows * (extractor->features + extractor->classes));
    meter->host = qd_arena_host(arena, words, sizeof *meter->host);
    meter->centre = qd_arena_host(arena, extractor->features, 2 * sizeof *meter->centre);
    return qd_arena_check(arena, err);
}

void qd_meter_release(qd_meter *meter)
{
    qd_arena_release(&meter->arena);
}

qd_moments *qd_meter_new_moments(const qd_meter *meter, qd_error *err)
{
    return qd_moments_new(meter->extractor->features, meter->extractor->classes, err);
}

/* The device holds raw values as they are, and the host standardises what comes of them. */
static double standardised(const qd_extractor *extractor, size_t feature, double value)
{
    return extractor->means ? (value - extractor->means[feature]) * extractor->scales[feature]
                            : value;
}

static bool keep_features(qd_meter *meter, qd_error *err)
{
    qd_backend *backend = meter->arena.backend;
    int rows = QD_MIN(meter->wanted, meter->filled);
    size_t size = meter->extractor->features;
    if (!backend->ops->download(backend, meter->kept, meter->features, rows * size, err))
        return false;
    for (size_t i = 0; i < rows * size; i++, meter->kept++)
        *meter->kept = (float)standardised(meter->extractor, i % size, *meter->kept);
    meter->wanted -= rows;
    return true;
}

/* The first row is taken off all rows, so that a large mean cannot swamp a small variance. */
static void sum_block(const qd_meter *meter)
{
    qd_backend *backend = meter->arena.backend;
    int size = meter->extractor->features, rows = meter->filled;
    qd_span features = meter->features, minus_one = qd_span_at(meter->ones, rows);
    for (int i = 0; i <= rows; i++)
        meter->host[i] = i < rows ? 1 : -1;
    backend->ops->upload(backend, meter->ones, meter->host, rows + 1);
    backend->ops->matmul(backend, 1, meter->totals, minus_one, features,
                         (qd_matmul_shape){1, size, 1});
    backend->ops->activate(backend, 1, features, meter->totals, (qd_bias_act){rows, size, 1});
    backend->ops->matmul(backend, 1, qd_span_at(meter->totals, size), meter->ones, features,
                         (qd_matmul_shape){1, size, rows});
    backend->ops->matmul(backend, 1, qd_span_at(meter->totals, 2 * (size_t)size), features,
                         features, (qd_matmul_shape){size, size, rows, .transpose_a = true});
}

static bool add_block(qd_meter *meter, qd_moments *moments, qd_error *err)
{
    const qd_extractor *extractor = meter->extractor;
    qd_backend *backend = meter->arena.backend;
    size_t size = extractor->features, rows = meter->filled;
    if (meter->wanted && !keep_features(meter, err))
        return false;
    sum_block(meter);
    meter->filled = 0;
    if (!backend->ops->download(backend, meter->host, meter->totals, total_words(extractor), err))
        return false;
    double *scales = meter->centre + size;
    for (size_t i = 0; i < size; i++) {
        meter->centre[i] = standardised(extractor, i, -meter->host[i]);
        scales[i] = extractor->scales ? extractor->scales[i] : 1;
    }
    qd_moments_add_centred(moments, (int)rows, meter->centre, scales, meter->host + size,
                           meter->host + 2 * size);
    if (extractor->classes && !backend->ops->download(backend, meter->host, meter->logits,
                                                      rows * extractor->classes, err))
        return false;
    qd_moments_add_classes(moments, meter->host, (int)rows);
    return true;
}

static bool extract_by_onnx(qd_meter *meter, size_t rows, qd_span features, qd_span logits,
                            qd_error *err)
{
    const qd_extractor *extractor = meter->extractor;
    qd_backend *backend = meter->arena.backend;
    size_t words = rows * qd_shape_size(extractor->model.sample);
    float *found = meter->host + words, *classes = found + rows * extractor->features;
    if (!backend->ops->download(backend, meter->host, meter->samples, words, err) ||
        !qd_onnx_run(&extractor->onnx, meter->host, (int)rows, found, classes, err))
        return false;
    backend->ops->upload(backend, features, found, rows * extractor->features);
    if (extractor->classes)
        backend->ops->upload(backend, logits, classes, rows * extractor->classes);
    return true;
}

/* Appends the features and logits of the chunk in meter->samples to the block. */
static bool extract(qd_meter *meter, int rows, qd_error *err)
{
    const qd_extractor *extractor = meter->extractor;
    const qd_model *model = &extractor->model;
    qd_backend *backend = model->backend;
    qd_span features = qd_span_at(meter->features, (size_t)meter->filled * extractor->features);
    qd_span logits = qd_span_at(meter->logits, (size_t)meter->filled * extractor->classes);
    qd_span source = meter->samples;
    meter->filled += rows;
    if (extractor->source == QD_FEATURES_ONNX)
        return extract_by_onnx(meter, rows, features, logits, err);
    if (has_network(extractor)) {
        qd_pass_forward(&meter->pass,
                        (qd_flow){1, rows, model->parameters, meter->samples, meter->output});
        source = extractor->source == QD_FEATURES_HIDDEN ? meter->pass.inputs[model->net.count - 1]
                                                         : meter->output;
    }
    backend->ops->copy_each(backend, 1, &features, &source, (size_t)rows * extractor->features);
    if (extractor->classes)
        backend->ops->copy_each(backend, 1, &logits, &meter->output,
                                (size_t)rows * extractor->classes);
    return true;
}

static bool add_chunk(qd_meter *meter, int rows, bool last, qd_moments *moments, qd_error *err)
{
    return extract(meter, rows, err) &&
           ((!last && meter->filled < meter->block_rows) || add_block(meter, moments, err)) &&
           (!meter->may_continue || meter->may_continue(meter->context, err)) &&
           qd_interrupt_check(err);
}

bool qd_meter_add_real(qd_meter *meter, qd_samples samples, qd_batch_pick pick, int count,
                       qd_moments *moments, qd_error *err)
{
    qd_backend *backend = meter->arena.backend;
    meter->filled = 0;
    for (int rows = 0; count > 0; count -= rows, pick.first += rows) {
        rows = QD_MIN(count, meter->chunk_rows);
        backend->ops->upload(backend, meter->pick, &pick, QD_WORDS(pick));
        backend->ops->load_batch(backend, 1, meter->samples, samples, meter->pick, rows);
        if (!add_chunk(meter, rows, rows == count, moments, err))
            return false;
    }
    return true;
}

bool qd_meter_add_generated(qd_meter *meter, qd_span parameters, qd_key key, int count,
                            qd_moments *moments, qd_error *err)
{
    meter->filled = 0;
    for (int rows = 0, chunk = 0; count > 0; count -= rows, chunk++) {
        rows = QD_MIN(count, meter->chunk_rows);
        qd_sampler_draw(&meter->sampler, parameters, qd_key_derive(key, chunk, 0, 0), rows);
        size_t words = (size_t)rows * qd_shape_size(meter->extractor->model.sample);
        if (meter->adjust && !meter->adjust(meter->context, meter->arena.backend, meter->samples,
                                            words, qd_key_derive(key, chunk, 1, 0), err))
            return false;
        if (!add_chunk(meter, rows, rows == count, moments, err))
            return false;
    }
    return true;
}
