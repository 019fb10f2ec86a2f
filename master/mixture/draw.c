/* Generators are loaded in turn, so a mixture of a thousand needs no more memory than one of two.
 */
#include "master/mixture/draw.h"

#include "common/base/interrupt.h"
#include "common/model/serialize.h"
#include "common/net/sampler.h"
#include "common/score/mixture_weights.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { FOR_SHARES, FOR_ORDER, FOR_NOISE };

typedef struct {
    qd_generators generators;
    qd_key key;
    int *sources; /* the member behind each sample */
    float *samples;
} drawing;

static bool load_member(const qd_mixture *mixture, qd_backend *backend, int member, qd_model *model,
                        qd_error *err)
{
    qd_path path;
    if (fnmatch("*.pkl", mixture->files[member], 0) == 0)
        return qd_reject(
            err, "%s holds Lipizzaner's .pkl files; docs/lipizzaner.md says how to convert them",
            mixture->folder.text);
    return qd_path_format(&path, err, "%s/%s", mixture->folder.text, mixture->files[member]) &&
           qd_model_load_generator(model, backend, path.text, err);
}

static bool read_scaling(const qd_model *model, qd_scaling *scaling, qd_error *err)
{
    return qd_scaling_read(scaling, model->scaling, model->sample, err) &&
           (scaling->one_hot == !!qd_net_head(&model->net) ||
            qd_reject(err, "its last layer does not fit its scaling"));
}

bool qd_mixture_check(const qd_mixture *mixture, qd_backend *backend, qd_shape *shape,
                      qd_scaling *scaling, qd_error *err)
{
    qd_model first = {0};
    *scaling = (qd_scaling){0};
    bool ok = true;
    for (int member = 0; ok && member < mixture->count; member++) {
        const char *file = mixture->files[member];
        qd_model other = {0}, *model = first.scaling ? &other : &first;
        ok = !(mixture->weights[member] > 0) ||
             (load_member(mixture, backend, member, model, err) &&
              (model != &first || read_scaling(model, scaling, err) ||
               qd_wrap(err, "%s/%s", mixture->folder.text, file)) &&
              ((qd_shape_equal(first.sample, model->sample) &&
                !qd_net_head(&first.net) == !qd_net_head(&model->net)) ||
               qd_reject(err, "%s makes samples of another shape than the generators before it",
                         file)) &&
              qd_classes_check_same(file, model->net.classes, "the first generator",
                                    first.net.classes, err) &&
              (cJSON_Compare(first.scaling, model->scaling, true) ||
               qd_reject(err,
                         "%s was trained on other columns or scales than the generators "
                         "before it",
                         file)));
        qd_model_release(&other);
    }
    *shape = first.sample;
    qd_model_release(&first);
    return ok;
}

static bool shift_logits(const qd_model *model, const float *shift, qd_error *err)
{
    qd_backend *backend = model->backend;
    size_t width = qd_shape_size(model->sample);
    qd_span stored = qd_span_at(model->parameters, qd_net_head(&model->net)->tensors[QD_BIAS].at);
    float *bias = qd_alloc(width, sizeof *bias, err);
    bool ok = bias && backend->ops->download(backend, bias, stored, width, err);
    for (size_t i = 0; ok && i < width; i++)
        bias[i] += shift[i];
    if (ok)
        backend->ops->upload(backend, stored, bias, width);
    free(bias);
    return ok;
}

static bool draw_member(const drawing *d, int member, int first, int count, qd_error *err)
{
    int wanted = 0;
    for (int i = 0; i < count; i++)
        wanted += d->sources[i] == member;
    if (!wanted)
        return true;
    qd_model model = {0};
    qd_generators g = d->generators;
    qd_arena arena = {.backend = g.backend};
    qd_sampler sampler;
    size_t size = qd_shape_size(g.shape);
    bool ok = load_member(g.mixture, g.backend, member, &model, err) &&
              (!g.shift || shift_logits(&model, g.shift, err));
    if (ok)
        qd_sampler_init(&sampler, &arena, &model.net, QD_MIN(wanted, qd_chunk_rows(g.shape)));
    ok = ok && qd_arena_check(&arena, err);
    for (int i = 0, done = 0; ok && i < count; i++) {
        if (d->sources[i] != member)
            continue;
        int row = done++ % sampler.rows;
        if (row == 0)
            qd_sampler_draw(&sampler, model.parameters,
                            qd_key_derive(d->key, FOR_NOISE, first + i, 0), sampler.rows);
        ok = g.backend->ops->download(g.backend, d->samples + i * size,
                                      qd_span_at(sampler.samples, row * size), size, err);
    }
    qd_arena_release(&arena);
    qd_model_release(&model);
    return ok;
}

void qd_mixture_deal(const qd_mixture *mixture, qd_sample_plan plan, int *shares)
{
    qd_mixture_share(mixture->weights, mixture->count, plan.total, plan.mode,
                     qd_key_derive(plan.key, FOR_SHARES, 0, 0), shares);
}

bool qd_mixture_draw(qd_generators generators, qd_sample_plan plan, const int *shares, int first,
                     int count, float *samples, qd_error *err)
{
    const qd_mixture *mixture = generators.mixture;
    drawing d = {generators, plan.key, qd_alloc(count, sizeof *d.sources, err)};
    d.samples = samples;
    bool ok = d.sources;
    qd_key order = qd_key_derive(plan.key, FOR_ORDER, 0, 0);
    for (int i = 0; ok && i < count; i++) {
        int place = (int)qd_shuffled(order, first + i, plan.total), member = 0;
        while ((place -= shares[member]) >= 0)
            member++;
        d.sources[i] = member;
    }
    for (int member = 0; ok && member < mixture->count; member++)
        ok = qd_interrupt_check(err) && draw_member(&d, member, first, count, err);
    free(d.sources);
    return ok;
}
