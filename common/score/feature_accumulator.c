#include "common/score/feature_accumulator.h"

#include "common/base/interrupt.h"
#include "common/graph/ops.h"
#include "common/score/resnet.h"

#include <stdlib.h>

/* A block is summed in floats, and the blocks in doubles. */
enum { BLOCK_ROWS = 1000 };

static bool has_network(const qd_extractor *extractor)
{
    return extractor->source < QD_FEATURES_VALUES;
}

enum { WEIGHTS, PICTURES, FEATURES };

/* It takes a chunk a few rows at a time, as each needs megabytes. */
static void plan_resnet(qd_feature_accumulator *accumulator)
{
    enum { ROWS = 16 }; /* fewer would leave lanes of the CPU's vectors empty */
    qd_graph graph = {0};
    qd_forward *forward = &accumulator->forward;
    qd_value pictures = qd_input_batch(&graph, PICTURES, accumulator->extractor->model.sample);
    qd_output output = {qd_resnet_apply(&graph, WEIGHTS, pictures, QD_RESNET_POOLED), FEATURES};
    qd_program_init(&forward->program, &accumulator->arena, &graph, &output, 1, ROWS);
    forward->workspace = qd_arena_take(&accumulator->arena, 1, forward->program.workspace_words);
}

static bool extract_by_resnet(const qd_feature_accumulator *accumulator, int rows, qd_span features,
                              qd_error *err)
{
    const qd_model *model = &accumulator->extractor->model;
    const qd_program *program = &accumulator->forward.program;
    bool ok = true;
    for (int row = 0; ok && row < rows; row += program->most_rows) {
        const qd_span bindings[] = {
            [WEIGHTS] = model->parameters,
            [PICTURES] =
                qd_span_at(accumulator->samples, (size_t)row * qd_shape_size(model->sample)),
            [FEATURES] = qd_span_at(features, (size_t)row * QD_RESNET_FEATURES)};
        qd_program_run(program, (qd_program_args){1, QD_MIN(rows - row, program->most_rows),
                                                  accumulator->forward.workspace, bindings});
        ok = qd_interrupt_check(err);
    }
    return ok;
}

/* Minus the centre, then the sums, then the products. */
static size_t total_words(const qd_extractor *extractor)
{
    return (size_t)extractor->features * (extractor->features + 2);
}

bool qd_feature_accumulator_init(qd_feature_accumulator *accumulator, const qd_extractor *extractor,
                                 const qd_net *generator, qd_error *err)
{
    const qd_model *model = &extractor->model;
    size_t rows = qd_chunk_rows(model->sample), block = QD_MAX(BLOCK_ROWS / rows, 1) * rows;
    size_t chunk_words = rows * qd_shape_size(model->sample);
    *accumulator = (qd_feature_accumulator){.extractor = extractor,
                                            .arena.backend = model->backend,
                                            .chunk_rows = (int)rows,
                                            .block_rows = (int)block};
    qd_arena *arena = &accumulator->arena;
    if (generator)
        qd_sampler_init(&accumulator->sampler, arena, generator, (int)rows);
    accumulator->samples =
        generator ? accumulator->sampler.samples : qd_arena_take(arena, 1, chunk_words);
    accumulator->pick = qd_arena_take(arena, 1, QD_WORDS(qd_batch_pick));
    if (extractor->source == QD_FEATURES_RESNET)
        plan_resnet(accumulator);
    if (has_network(extractor)) {
        qd_forward_init(
            &accumulator->forward, arena, &model->net,
            (qd_forward_options){1, (int)rows,
                                 .with_features = extractor->source == QD_FEATURES_HIDDEN});
        accumulator->output = qd_arena_take(arena, 1, rows * qd_shape_size(model->net.output));
    }
    accumulator->features = qd_arena_take(arena, 1, block * extractor->features);
    accumulator->logits = qd_arena_take(arena, 1, block * QD_MAX(extractor->classes, 1));
    accumulator->ones = qd_arena_take(arena, 1, block + 1);
    accumulator->totals = qd_arena_take(arena, 1, total_words(extractor));
    size_t words = QD_MAX(total_words(extractor), block * (extractor->classes + 1) + 1);
    if (extractor->source == QD_FEATURES_ONNX)
        words = QD_MAX(words, chunk_words + rows * (extractor->features + extractor->classes));
    accumulator->host = qd_arena_host(arena, words, sizeof *accumulator->host);
    accumulator->centre =
        qd_arena_host(arena, extractor->features, 2 * sizeof *accumulator->centre);
    return qd_arena_check(arena, err);
}

void qd_feature_accumulator_release(qd_feature_accumulator *accumulator)
{
    qd_arena_release(&accumulator->arena);
}

qd_moments *qd_feature_accumulator_new_moments(const qd_feature_accumulator *accumulator,
                                               qd_error *err)
{
    return qd_moments_new(accumulator->extractor->features, accumulator->extractor->classes, err);
}

/* The device holds raw values as they are, and the host standardises what comes of them. */
static double standardised(const qd_extractor *extractor, size_t feature, double value)
{
    return extractor->means ? (value - extractor->means[feature]) * extractor->scales[feature]
                            : value;
}

static bool keep_features(qd_feature_accumulator *accumulator, qd_error *err)
{
    qd_backend *backend = accumulator->arena.backend;
    int rows = QD_MIN(accumulator->wanted, accumulator->filled);
    size_t size = accumulator->extractor->features;
    if (!backend->ops->download(backend, accumulator->kept, accumulator->features, rows * size,
                                err))
        return false;
    for (size_t i = 0; i < rows * size; i++, accumulator->kept++)
        *accumulator->kept =
            (float)standardised(accumulator->extractor, i % size, *accumulator->kept);
    accumulator->wanted -= rows;
    return true;
}

/* The first row is taken off all rows, so that a large mean cannot swamp a small variance. */
static void sum_block(const qd_feature_accumulator *accumulator)
{
    qd_backend *backend = accumulator->arena.backend;
    int size = accumulator->extractor->features, rows = accumulator->filled;
    qd_span features = accumulator->features, minus_one = qd_span_at(accumulator->ones, rows);
    for (int i = 0; i <= rows; i++)
        accumulator->host[i] = i < rows ? 1 : -1;
    backend->ops->upload(backend, accumulator->ones, accumulator->host, rows + 1);
    backend->ops->matmul(backend, 1, accumulator->totals, minus_one, features,
                         (qd_matmul_shape){1, size, 1});
    backend->ops->activate(backend, 1, features, accumulator->totals, (qd_bias_act){rows, size, 1});
    backend->ops->matmul(backend, 1, qd_span_at(accumulator->totals, size), accumulator->ones,
                         features, (qd_matmul_shape){1, size, rows});
    backend->ops->matmul(backend, 1, qd_span_at(accumulator->totals, 2 * (size_t)size), features,
                         features, (qd_matmul_shape){size, size, rows, .transpose_a = true});
}

static bool add_block(qd_feature_accumulator *accumulator, qd_moments *moments, qd_error *err)
{
    const qd_extractor *extractor = accumulator->extractor;
    qd_backend *backend = accumulator->arena.backend;
    size_t size = extractor->features, rows = accumulator->filled;
    if (accumulator->wanted && !keep_features(accumulator, err))
        return false;
    sum_block(accumulator);
    accumulator->filled = 0;
    if (!backend->ops->download(backend, accumulator->host, accumulator->totals,
                                total_words(extractor), err))
        return false;
    double *scales = accumulator->centre + size;
    for (size_t i = 0; i < size; i++) {
        accumulator->centre[i] = standardised(extractor, i, -accumulator->host[i]);
        scales[i] = extractor->scales ? extractor->scales[i] : 1;
    }
    qd_moments_add_centred(moments, (int)rows, accumulator->centre, scales,
                           accumulator->host + size, accumulator->host + 2 * size);
    if (extractor->classes &&
        !backend->ops->download(backend, accumulator->host, accumulator->logits,
                                rows * extractor->classes, err))
        return false;
    qd_moments_add_classes(moments, accumulator->host, (int)rows);
    return true;
}

static bool extract_by_onnx(qd_feature_accumulator *accumulator, size_t rows, qd_span features,
                            qd_span logits, qd_error *err)
{
    const qd_extractor *extractor = accumulator->extractor;
    qd_backend *backend = accumulator->arena.backend;
    size_t words = rows * qd_shape_size(extractor->model.sample);
    float *found = accumulator->host + words, *classes = found + rows * extractor->features;
    if (!backend->ops->download(backend, accumulator->host, accumulator->samples, words, err) ||
        !qd_onnx_run(&extractor->onnx, accumulator->host, (int)rows, found, classes, err))
        return false;
    backend->ops->upload(backend, features, found, rows * extractor->features);
    if (extractor->classes)
        backend->ops->upload(backend, logits, classes, rows * extractor->classes);
    return true;
}

/* Appends the features and logits of the chunk in accumulator->samples to the block. */
static bool extract(qd_feature_accumulator *accumulator, int rows, qd_error *err)
{
    const qd_extractor *extractor = accumulator->extractor;
    const qd_model *model = &extractor->model;
    qd_backend *backend = model->backend;
    qd_span features =
        qd_span_at(accumulator->features, (size_t)accumulator->filled * extractor->features);
    qd_span logits =
        qd_span_at(accumulator->logits, (size_t)accumulator->filled * extractor->classes);
    qd_span source = accumulator->samples;
    accumulator->filled += rows;
    if (extractor->source == QD_FEATURES_ONNX)
        return extract_by_onnx(accumulator, rows, features, logits, err);
    if (extractor->source == QD_FEATURES_RESNET)
        return extract_by_resnet(accumulator, rows, features, err);
    if (has_network(extractor)) {
        qd_forward_run(&accumulator->forward,
                       (qd_forward_args){1, rows, model->parameters, accumulator->samples,
                                         accumulator->output, .features = features});
        source = accumulator->output;
    }
    if (extractor->source != QD_FEATURES_HIDDEN)
        backend->ops->copy_each(backend, 1, &features, &source, (size_t)rows * extractor->features);
    if (extractor->classes)
        backend->ops->copy_each(backend, 1, &logits, &accumulator->output,
                                (size_t)rows * extractor->classes);
    return true;
}

static bool add_chunk(qd_feature_accumulator *accumulator, int rows, bool last, qd_moments *moments,
                      qd_error *err)
{
    return extract(accumulator, rows, err) &&
           ((!last && accumulator->filled < accumulator->block_rows) ||
            add_block(accumulator, moments, err)) &&
           (!accumulator->may_continue || accumulator->may_continue(accumulator->context, err)) &&
           qd_interrupt_check(err);
}

bool qd_feature_accumulator_add_real(qd_feature_accumulator *accumulator, qd_samples samples,
                                     qd_batch_pick pick, int count, qd_moments *moments,
                                     qd_error *err)
{
    qd_backend *backend = accumulator->arena.backend;
    accumulator->filled = 0;
    for (int rows = 0; count > 0; count -= rows, pick.first += rows) {
        rows = QD_MIN(count, accumulator->chunk_rows);
        backend->ops->upload(backend, accumulator->pick, &pick, QD_WORDS(pick));
        backend->ops->load_batch(backend, 1, accumulator->samples, samples, accumulator->pick,
                                 rows);
        if (!add_chunk(accumulator, rows, rows == count, moments, err))
            return false;
    }
    return true;
}

bool qd_feature_accumulator_add_generated(qd_feature_accumulator *accumulator, qd_span parameters,
                                          qd_key key, int count, qd_moments *moments, qd_error *err)
{
    accumulator->filled = 0;
    for (int rows = 0, chunk = 0; count > 0; count -= rows, chunk++) {
        rows = QD_MIN(count, accumulator->chunk_rows);
        qd_sampler_draw(&accumulator->sampler, parameters, qd_key_derive(key, chunk, 0, 0), rows);
        size_t words = (size_t)rows * qd_shape_size(accumulator->extractor->model.sample);
        if (accumulator->adjust &&
            !accumulator->adjust(accumulator->context, accumulator->arena.backend,
                                 accumulator->samples, words, qd_key_derive(key, chunk, 1, 0), err))
            return false;
        if (!add_chunk(accumulator, rows, rows == count, moments, err))
            return false;
    }
    return true;
}
