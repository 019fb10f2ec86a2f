/* Generators are loaded in turn, so a mixture of a thousand needs no more memory than one of two.
 */
#include "master/mixture/mixture.h"

#include "common/base/interrupt.h"
#include "common/model/serialize.h"
#include "common/net/sampler.h"
#include "common/score/mixture_weights.h"

#include <stdlib.h>

enum { FOR_SHARES, FOR_ORDER, FOR_NOISE };

typedef struct {
    const qd_mixture *mixture;
    qd_backend *backend;
    qd_sample_plan plan;
    qd_shape shape;
    int *shares;
    int *sources; /* the member behind each sample of the block */
    float *samples;
} drawing;

static bool load_member(const drawing *d, int member, qd_model *model, qd_error *err)
{
    qd_path path;
    return qd_path_format(&path, err, "%s/%s", d->mixture->folder.text,
                          d->mixture->files[member]) &&
           qd_model_load_generator(model, d->backend, path.text, err);
}

/* Reads every member that has weight, so that a bad one is found before anything is written. */
static bool check_members(drawing *d, qd_error *err)
{
    qd_model first = {0};
    bool ok = true;
    for (int member = 0; ok && member < d->mixture->count; member++) {
        qd_model other = {0}, *model = first.scaling ? &other : &first;
        ok = !(d->mixture->weights[member] > 0) ||
             (load_member(d, member, model, err) &&
              (qd_shape_equal(first.sample, model->sample) ||
               qd_reject(err, "%s makes samples of another shape than the generators before it",
                         d->mixture->files[member])) &&
              (cJSON_Compare(first.scaling, model->scaling, true) ||
               qd_reject(err,
                         "%s was trained on other columns or scales than the generators "
                         "before it",
                         d->mixture->files[member])));
        qd_model_release(&other);
    }
    d->shape = first.sample;
    qd_model_release(&first);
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
    qd_arena arena = {.backend = d->backend};
    qd_sampler sampler;
    size_t size = qd_shape_size(d->shape);
    bool ok = load_member(d, member, &model, err);
    if (ok)
        qd_sampler_init(&sampler, &arena, &model.net, QD_MIN(wanted, qd_chunk_rows(d->shape)));
    ok = ok && qd_arena_check(&arena, err);
    for (int i = 0, done = 0; ok && i < count; i++) {
        if (d->sources[i] != member)
            continue;
        int row = done++ % sampler.rows;
        if (row == 0)
            qd_sampler_draw(&sampler, model.parameters,
                            qd_key_derive(d->plan.key, FOR_NOISE, first + i, 0), sampler.rows);
        ok = d->backend->ops->download(d->backend, d->samples + i * size,
                                       qd_span_at(sampler.samples, row * size), size, err);
    }
    qd_arena_release(&arena);
    qd_model_release(&model);
    return ok;
}

static bool draw_block(const drawing *d, int first, int count, qd_error *err)
{
    qd_key order = qd_key_derive(d->plan.key, FOR_ORDER, 0, 0);
    for (int i = 0; i < count; i++) {
        int place = (int)qd_shuffled(order, first + i, d->plan.total), member = 0;
        while ((place -= d->shares[member]) >= 0)
            member++;
        d->sources[i] = member;
    }
    for (int member = 0; member < d->mixture->count; member++)
        if (!qd_interrupt_check(err) || !draw_member(d, member, first, count, err))
            return false;
    return true;
}

bool qd_mixture_sample(const qd_mixture *mixture, qd_backend *backend, qd_sample_plan plan,
                       qd_sample_sink *sink, void *context, qd_error *err)
{
    drawing d = {.mixture = mixture, .backend = backend, .plan = plan};
    if (!check_members(&d, err))
        return false;
    d.shares = qd_alloc(mixture->count, sizeof *d.shares, err);
    d.sources = qd_alloc(plan.block, sizeof *d.sources, err);
    d.samples = qd_alloc(plan.block, qd_shape_size(d.shape) * sizeof *d.samples, err);
    bool ok = d.shares && d.sources && d.samples;
    if (ok)
        qd_mixture_share(mixture->weights, mixture->count, plan.total, plan.mode,
                         qd_key_derive(plan.key, FOR_SHARES, 0, 0), d.shares);
    for (int first = 0, count = 0; ok && first < plan.total; first += count) {
        count = QD_MIN(plan.block, plan.total - first);
        ok = draw_block(&d, first, count, err) &&
             sink(context, d.samples, first, count, d.shape, err);
    }
    free(d.shares);
    free(d.sources);
    free(d.samples);
    return ok;
}
