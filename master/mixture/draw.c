/* Each thread loads one generator at a time, so a mixture of a thousand needs little memory. */
#include "master/mixture/draw.h"

#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "common/base/rng_keys.h"
#include "common/net/sampler.h"
#include "common/score/mixture_weights.h"
#include "master/mixture/interpolation.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { FOR_SHARES, FOR_ORDER, FOR_NOISE, FOR_INTERPOLATIONS };

typedef struct {
    qd_generators generators;
    qd_sample_plan plan;
    int first; /* the number of the block's first sample */
    float *samples;
    int *sources, size; /* the member that makes each sample of the block, and their number */
    int threads;        /* for each member */
    /* The member at hand, and its places in the block. */
    qd_model model;
    int *places;
    int count;
    qd_sampler *samplers; /* one for each thread */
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

bool qd_mixture_describe(const qd_mixture *mixture, qd_model *model, qd_error *err)
{
    int first = 0;
    while (!(mixture->weights[first] > 0))
        first++;
    qd_path path;
    *model = (qd_model){0};
    return qd_path_format(&path, err, "%s/%s", mixture->folder.text, mixture->files[first]) &&
           qd_model_load_description(model, path.text, err);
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

/* Puts a frame's noise and class in a row of the sampler. */
static void place_frame(const drawing *d, const qd_sampler *sampler, int row, int frame,
                        float *noise)
{
    const qd_net *net = sampler->generator;
    qd_backend *backend = d->generators.backend;
    int size = qd_shape_size(net->input), steps = d->plan.steps;
    qd_key key = qd_key_derive(d->plan.key, FOR_INTERPOLATIONS, frame / steps, 0);
    qd_interpolate_noise(key, (double)(frame % steps) / (steps - 1), size, noise);
    backend->ops->upload(backend, qd_span_at(sampler->noise, (size_t)row * size), noise, size);
    if (net->classes.count)
        sampler->host_labels[row] = (float)qd_class_at(net->classes, qd_draw_unit(key, 0));
}

static bool draw_chunk(void *context, int chunk, int worker, qd_error *err)
{
    const drawing *d = context;
    const qd_sample_plan *plan = &d->plan;
    const qd_model *model = &d->model;
    const qd_sampler *sampler = &d->samplers[worker];
    const int *places = d->places + chunk * sampler->rows;
    int count = QD_MIN(sampler->rows, d->count - chunk * sampler->rows);
    qd_backend *backend = model->backend;
    float *noise = qd_alloc(qd_shape_size(model->net.input), sizeof *noise, err);
    if (!noise)
        return false;
    qd_sampler_fill(sampler, qd_key_derive(plan->key, FOR_NOISE, d->first + places[0], 0),
                    sampler->rows);
    for (int row = 0; row < count; row++) {
        int number = d->first + places[row];
        if (plan->steps)
            place_frame(d, sampler, row, number, noise);
        if (sampler->host_labels && plan->class_count)
            sampler->host_labels[row] =
                (float)plan->classes[number / qd_plan_steps(plan) % plan->class_count];
        if (sampler->host_labels && plan->labels)
            plan->labels[places[row]] = (int)sampler->host_labels[row];
    }
    free(noise);
    qd_sampler_run(sampler, model->parameters, sampler->rows);
    size_t size = qd_shape_size(model->sample);
    bool ok = true;
    for (int row = 0; ok && row < count; row++)
        ok = backend->ops->download(backend, d->samples + places[row] * size,
                                    qd_span_at(sampler->samples, row * size), size, err);
    return ok;
}

static bool draw_places(drawing *d, int member, qd_error *err)
{
    qd_generators g = d->generators;
    qd_arena arena = {.backend = g.backend};
    int rows = QD_MIN(d->count, qd_chunk_rows(g.shape)), chunks = (d->count + rows - 1) / rows;
    int threads = QD_MIN(d->threads, chunks);
    d->samplers = qd_arena_host(&arena, threads, sizeof *d->samplers);
    bool ok = qd_arena_check(&arena, err) &&
              load_member(g.mixture, g.backend, member, &d->model, err) &&
              (!g.shift || shift_logits(&d->model, g.shift, err));
    for (int i = 0; ok && i < threads; i++)
        qd_sampler_init(&d->samplers[i], &arena, &d->model.net, rows);
    ok = ok && qd_arena_check(&arena, err) && qd_parallel(chunks, threads, draw_chunk, d, err);
    qd_arena_release(&arena);
    qd_model_release(&d->model);
    return ok;
}

static bool draw_member(void *block, int member, int worker, qd_error *err)
{
    (void)worker;
    drawing d = *(const drawing *)block;
    d.places = qd_alloc(d.size, sizeof *d.places, err);
    for (int i = 0; d.places && i < d.size; i++)
        if (d.sources[i] == member)
            d.places[d.count++] = i;
    bool ok = d.places && qd_interrupt_check(err) && (!d.count || draw_places(&d, member, err));
    free(d.places);
    return ok;
}

void qd_mixture_deal(const qd_mixture *mixture, qd_sample_plan plan, int *shares)
{
    qd_mixture_share(mixture->weights, mixture->count, plan.total / qd_plan_steps(&plan), plan.mode,
                     qd_key_derive(plan.key, FOR_SHARES, 0, 0), shares);
}

bool qd_mixture_draw(qd_generators generators, qd_sample_plan plan, const int *shares, int first,
                     int count, float *samples, qd_error *err)
{
    int members = generators.mixture->count, steps = qd_plan_steps(&plan), active = 0;
    int threads = generators.backend->concurrent ? QD_MAX(generators.threads, 1) : 1;
    for (int member = 0; member < members; member++)
        active += shares[member] > 0;
    int at_once = QD_MAX(QD_MIN(threads, active), 1);
    drawing d = {generators, plan,
                 first,      .sources = qd_alloc(count, sizeof(int), err),
                 count,      (threads + at_once - 1) / at_once};
    d.samples = samples;
    qd_key order = qd_key_derive(plan.key, FOR_ORDER, 0, 0);
    for (int i = 0; d.sources && i < count; i++) {
        int place = (int)qd_shuffled(order, (first + i) / steps, plan.total / steps), member = 0;
        while ((place -= shares[member]) >= 0)
            member++;
        d.sources[i] = member;
    }
    bool ok = d.sources && qd_parallel(members, at_once, draw_member, &d, err);
    free(d.sources);
    return ok;
}
