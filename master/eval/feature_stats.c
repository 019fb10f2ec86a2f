#include "master/eval/feature_stats.h"

#include "common/base/parallel.h"
#include "common/base/rng_keys.h"
#include "common/score/feature_accumulator.h"
#include "common/score/mixture_weights.h"
#include "master/eval/rescale.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_SAMPLES = 2000, RESNET_PIECE_SAMPLES = 84, MOST_DRAWN_VALUES = 1 << 26 };
enum { FOR_SHARES, FOR_NOISE, FOR_ORDER, FOR_DRAWING, FOR_RESCALING };

qd_sample_source qd_sample_source_of_data(const qd_dataset *data, int first, int count)
{
    return (qd_sample_source){count, .key = qd_key_for(0, 0, 0, QD_FOR_REFERENCE), .data = data,
                              .first = first};
}

qd_sample_source qd_sample_source_of_mixture(const qd_mixture *mixture, const qd_dataset *data,
                                             const qd_config *config)
{
    return (qd_sample_source){config->master.score_sample_size, mixture,
                              config->trainer.mixture_generator_samples_mode,
                              qd_key_for(config->general.seed, 0, 0, QD_FOR_FINAL_SCORE), data};
}

/* A run of samples from one member. */
typedef struct {
    int member, first, count;
    qd_moments *moments;
} piece;

typedef struct {
    const qd_extractor *extractor;
    qd_sample_source source;
    int kept;
    float *features; /* in the samples' order */
    piece *pieces;
} measurement;

static bool check_generator(const qd_model *model, qd_sample_source source, qd_rescaler *rescaler,
                            qd_error *err)
{
    qd_shape made = model->sample, real = source.data->shape;
    if (!qd_shape_equal(made, real))
        return qd_reject(err, "it makes samples of %dx%dx%d, but the data's are %dx%dx%d",
                         made.channels, made.height, made.width, real.channels, real.height,
                         real.width);
    return qd_rescaler_init(rescaler, model->scaling, source.data, err) &&
           (source.rescaled || !qd_rescaler_changes(rescaler) ||
            qd_reject(err,
                      "it was trained on other rows than the data's, and so has other scales"));
}

/* Release both whether or not this succeeds. */
static bool load_member(qd_sample_source source, int member, qd_backend *backend, qd_model *model,
                        qd_rescaler *rescaler, qd_error *err)
{
    qd_path path;
    return qd_path_format(&path, err, "%s/%s", source.mixture->folder.text,
                          source.mixture->files[member]) &&
           qd_model_load_generator(model, backend, path.text, err) &&
           (check_generator(model, source, rescaler, err) || qd_wrap(err, "%s", path.text));
}

static bool rescale_chunk(const void *rescaler, qd_backend *backend, qd_span samples, size_t words,
                          qd_key key, qd_error *err)
{
    float *values = qd_alloc(words, sizeof *values, err);
    bool ok = values && backend->ops->download(backend, values, samples, words, err);
    if (ok) {
        qd_rescale(rescaler, values, words, key);
        backend->ops->upload(backend, samples, values, words);
    }
    free(values);
    return ok;
}

static size_t kept_before(const measurement *m, int sample)
{
    return (size_t)sample * m->kept / m->source.count;
}

static bool add_real(qd_feature_accumulator *accumulator, qd_sample_source source, const piece *p,
                     qd_error *err)
{
    qd_backend *backend = source.data->backend;
    qd_samples samples = source.data->samples;
    samples.listed = source.region.count;
    if (samples.listed &&
        !(samples.list = backend->ops->share(backend, source.region.members,
                                             samples.listed * sizeof(uint32_t), err)))
        return false;
    bool ok = qd_feature_accumulator_add_real(
        accumulator, samples, (qd_batch_pick){source.key, source.first + p->first, true}, p->count,
        p->moments, err);
    if (samples.list)
        backend->ops->free(backend, samples.list);
    return ok;
}

static bool measure_with(const qd_extractor *extractor, const measurement *m, piece *p,
                         qd_error *err)
{
    qd_sample_source source = m->source;
    qd_model model = {0};
    qd_feature_accumulator accumulator = {0};
    qd_rescaler rescaler = {0};
    bool ok = (!source.mixture ||
               load_member(source, p->member, extractor->model.backend, &model, &rescaler, err)) &&
              qd_feature_accumulator_init(&accumulator, extractor,
                                          source.mixture ? &model.net : NULL, err);
    p->moments = ok ? qd_feature_accumulator_new_moments(&accumulator, err) : NULL;
    accumulator.adjust = qd_rescaler_changes(&rescaler) ? rescale_chunk : NULL;
    accumulator.context = &rescaler;
    accumulator.kept = m->features + kept_before(m, p->first) * m->extractor->features;
    accumulator.wanted = (int)(kept_before(m, p->first + p->count) - kept_before(m, p->first));
    ok = p->moments && (source.mixture ? qd_feature_accumulator_add_generated(
                                             &accumulator, model.parameters,
                                             qd_key_derive(source.key, FOR_NOISE, p->first, 0),
                                             p->count, p->moments, err)
                                       : add_real(&accumulator, source, p, err));
    qd_feature_accumulator_release(&accumulator);
    qd_rescaler_release(&rescaler);
    qd_model_release(&model);
    return ok;
}

/* A GPU that fails must not cost a run its results, so the CPU takes over. */
static bool measure_piece(void *context, int index, int worker, qd_error *err)
{
    (void)worker;
    const measurement *m = context;
    piece *p = &m->pieces[index];
    qd_gpu_extractor *on_gpu = m->source.mixture ? m->extractor->on_gpu : NULL;
    if (on_gpu) {
        pthread_mutex_lock(&on_gpu->lock);
        bool ok = !on_gpu->failed && measure_with(&on_gpu->extractor, m, p, err);
        if (!ok && !on_gpu->failed && err->code == QD_FAILED) {
            qd_warn("scoring goes on on the CPU: %s", err->message);
            on_gpu->failed = true;
        }
        bool settled = !on_gpu->failed;
        pthread_mutex_unlock(&on_gpu->lock);
        if (settled)
            return ok;
        free(p->moments);
    }
    return measure_with(m->extractor, m, p, err);
}

/* A wave of pieces at a time, whose moments are added up in order. */
static bool measure_pieces(measurement *m, int threads, qd_moments *moments, qd_error *err)
{
    qd_sample_source source = m->source;
    int shares[QD_MAX_CELLS] = {source.count};
    int most = m->extractor->source == QD_FEATURES_RESNET ? RESNET_PIECE_SAMPLES : PIECE_SAMPLES;
    if (source.mixture)
        qd_mixture_share(source.mixture->weights, source.mixture->count, source.count, source.mode,
                         qd_key_derive(source.key, FOR_SHARES, 0, 0), shares);
    bool ok = true;
    for (int member = 0, first = 0; ok && first < source.count;) {
        int count = 0;
        for (; count < threads && first < source.count; first += m->pieces[count++].count) {
            while (!shares[member])
                member++;
            m->pieces[count] = (piece){member, first, QD_MIN(shares[member], most)};
            shares[member] -= m->pieces[count].count;
        }
        ok = qd_parallel(count, threads, measure_piece, m, err);
        for (piece *p = m->pieces; p < m->pieces + count; p++) {
            if (ok)
                qd_moments_merge(moments, p->moments, p->count);
            free(p->moments);
        }
    }
    return ok;
}

/* A one-hot table's rows are calibrated after its generators make them. They are therefore drawn
 * first, and measured as real ones are. */
static qd_moments *measure_drawn(const qd_extractor *extractor, qd_sample_source source,
                                 float *features, int kept, int threads, qd_error *err)
{
    qd_dataset drawn = *source.data;
    qd_backend *backend = drawn.backend;
    int count = QD_MAX(kept, QD_MIN(source.count, MOST_DRAWN_VALUES / drawn.samples.size));
    source.threads = threads;
    float *samples = qd_sample_source_draw(source, count, err);
    size_t bytes = (size_t)count * drawn.samples.size * sizeof *samples;
    drawn.samples.count = count;
    drawn.samples.mem = samples ? backend->ops->share(backend, samples, bytes, err) : NULL;
    qd_moments *moments = drawn.samples.mem
                              ? qd_measure(extractor, qd_sample_source_of_data(&drawn, 0, count),
                                           features, kept, threads, err)
                              : NULL;
    backend->ops->free(backend, drawn.samples.mem);
    free(samples);
    return moments;
}

qd_moments *qd_measure(const qd_extractor *extractor, qd_sample_source source, float *features,
                       int kept, int threads, qd_error *err)
{
    if (source.mixture && source.data->rows && !source.uncalibrated)
        return measure_drawn(extractor, source, features, kept, threads, err);
    size_t size = extractor->features;
    if (extractor->source == QD_FEATURES_ONNX)
        threads = 1; /* it has threads of its own */
    measurement m = {extractor, source, kept, qd_alloc(kept, size * sizeof(float), err),
                     qd_alloc(threads, sizeof(piece), err)};
    qd_moments *moments = qd_moments_new(extractor->features, extractor->classes, err);
    bool ok = m.features && m.pieces && moments && measure_pieces(&m, threads, moments, err);
    qd_key order = qd_key_derive(source.key, FOR_ORDER, 0, 0);
    for (int row = 0; ok && row < kept; row++)
        memcpy(features + row * size, m.features + qd_shuffled(order, row, kept) * size,
               size * sizeof(float));
    free(m.features);
    free(m.pieces);
    if (!ok)
        free(moments);
    return ok ? moments : NULL;
}

bool qd_measure_score(const qd_extractor *extractor, const qd_reference *reference,
                      qd_sample_source source, int threads, qd_score *score, qd_error *err)
{
    qd_moments *moments = qd_measure(extractor, source, NULL, 0, threads, err);
    bool ok = moments && qd_score_of(reference, moments, score, err);
    free(moments);
    return ok;
}

uint32_t qd_sample_source_index(qd_sample_source source, int number)
{
    uint32_t count = source.region.count ? source.region.count : source.data->samples.count;
    uint32_t place = qd_shuffled(source.key, (source.first + number) % count, count);
    return source.region.count ? source.region.members[place] : place;
}

static bool store_samples(void *all, const float *samples, int first, int count, qd_shape shape,
                          qd_error *err)
{
    (void)err;
    size_t size = qd_shape_size(shape);
    memcpy((float *)all + first * size, samples, count * size * sizeof *samples);
    return true;
}

static int first_with_weight(const qd_mixture *mixture)
{
    int member = 0;
    while (!(mixture->weights[member] > 0))
        member++;
    return member;
}

/* The caller frees the list. */
static bool list_classes(qd_sample_source source, int **classes, int *count, qd_error *err)
{
    qd_model model = {0};
    qd_rescaler rescaler = {0};
    bool ok = load_member(source, first_with_weight(source.mixture), source.data->backend, &model,
                          &rescaler, err) &&
              (*classes = qd_alloc(model.net.classes.count + 1, sizeof **classes, err));
    for (; ok && *count < model.net.classes.count; ++*count)
        (*classes)[*count] = *count;
    qd_rescaler_release(&rescaler);
    qd_model_release(&model);
    return ok;
}

/* Drawing has checked that the members with weight share their scales. */
static bool rescale_drawn(qd_sample_source source, float *samples, size_t words, qd_error *err)
{
    int member = first_with_weight(source.mixture);
    qd_model model = {0};
    qd_rescaler rescaler = {0};
    bool ok = load_member(source, member, source.data->backend, &model, &rescaler, err);
    if (ok)
        qd_rescale(&rescaler, samples, words, qd_key_derive(source.key, FOR_RESCALING, 0, 0));
    qd_rescaler_release(&rescaler);
    qd_model_release(&model);
    return ok;
}

float *qd_sample_source_draw(qd_sample_source source, int count, qd_error *err)
{
    size_t size = source.data->samples.size;
    float *samples = qd_alloc(count, size * sizeof *samples, err);
    for (int i = 0; samples && !source.mixture && i < count; i++)
        qd_dataset_sample(source.data, qd_sample_source_index(source, i), samples + i * size);
    qd_sample_plan plan = {count, count, source.mode, qd_key_derive(source.key, FOR_DRAWING, 0, 0),
                           source.threads};
    if (!samples || !source.mixture)
        return samples;
    int *classes = NULL;
    bool ok = !source.balanced || list_classes(source, &classes, &plan.class_count, err);
    plan.classes = plan.class_count ? classes : NULL;
    /* The first call only checks that the samples will fit. */
    ok = ok && rescale_drawn(source, samples, 0, err) &&
         qd_mixture_sample(source.mixture, source.data->backend, plan, store_samples, samples,
                           err) &&
         rescale_drawn(source, samples, count * size, err);
    free(classes);
    if (!ok)
        free(samples);
    return ok ? samples : NULL;
}
