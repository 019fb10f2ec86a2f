#include "master/report/fixed_noise.h"

#include "common/base/rng_keys.h"
#include "common/net/sampler.h"
#include "master/mixture/draw.h"

#include <stdlib.h>

enum { FOR_NOISE, FOR_MEMBER };

static qd_key key_of(uint32_t noise, int purpose, uint32_t subject)
{
    return qd_key_derive(qd_key_for(0, 0, 4, QD_FOR_PICTURES), noise, purpose, subject);
}

/* A race of exponential clocks, each keyed by its generator's name. Members win by their weights,
 * and a place changes its generator as seldom as it can when the weights or members change. */
static int member_for(const qd_mixture *mixture, uint32_t noise)
{
    int winner = 0;
    double soonest = INFINITY;
    for (int member = 0; member < mixture->count; member++) {
        uint32_t name = 0;
        for (const char *letter = mixture->files[member]; *letter; letter++)
            name = 31 * name + (uint8_t)*letter;
        double wait = -log(qd_draw_unit(key_of(noise, FOR_MEMBER, name), 0));
        if (mixture->weights[member] > 0 && wait / mixture->weights[member] < soonest) {
            soonest = wait / mixture->weights[member];
            winner = member;
        }
    }
    return winner;
}

bool qd_fixed_noise_open(qd_fixed_noise *source, qd_backend *backend, const char *run_folder,
                         const char *name, qd_error *err)
{
    *source = (qd_fixed_noise){backend};
    qd_mixture *mixture = &source->mixture;
    qd_path path;
    if (!qd_path_format(&path, err, "%s/%s", run_folder, name) ||
        !qd_mixture_load(mixture, path.text, err) ||
        !qd_mixture_check(mixture, backend, &source->view.shape, &source->view.scaling, err))
        return false;
    qd_sample_format_settle(&source->view);
    return qd_mixture_describe(mixture, &source->description, err);
}

void qd_fixed_noise_release(qd_fixed_noise *source)
{
    qd_mixture_release(&source->mixture);
    qd_scaling_release(&source->view.scaling);
    qd_model_release(&source->description);
}

static bool draw_one(const qd_model *model, const qd_sampler *sampler, qd_sample_place place,
                     float *sample, qd_error *err)
{
    qd_backend *backend = model->backend;
    qd_sampler_fill(sampler, key_of(place.noise, FOR_NOISE, 0), 1);
    if (model->net.classes.count)
        *sampler->host_labels = (float)place.label;
    qd_sampler_run(sampler, model->parameters, 1);
    return backend->ops->download(backend, sample, sampler->samples, qd_shape_size(model->sample),
                                  err);
}

static bool draw_member(const qd_fixed_noise *source, int member, const qd_sample_place *places,
                        int count, float *samples, qd_error *err)
{
    qd_path path;
    qd_model model = {0};
    qd_arena arena = {.backend = source->backend};
    qd_sampler sampler;
    /* A run that goes on may have replaced the file since it was checked. */
    bool ok = qd_path_format(&path, err, "%s/%s", source->mixture.folder.text,
                             source->mixture.files[member]) &&
              qd_model_load_generator(&model, source->backend, path.text, err) &&
              ((qd_shape_equal(model.sample, source->view.shape) &&
                model.net.classes.count == source->description.net.classes.count) ||
               qd_reject(err, "%s changed while it was read", path.text));
    if (ok)
        qd_sampler_init(&sampler, &arena, &model.net, 1);
    ok = ok && qd_arena_check(&arena, err);
    for (size_t i = 0; ok && i < (size_t)count; i++)
        ok = member_for(&source->mixture, places[i].noise) != member ||
             draw_one(&model, &sampler, places[i], samples + i * qd_shape_size(model.sample), err);
    qd_arena_release(&arena);
    qd_model_release(&model);
    return ok;
}

float *qd_fixed_noise_draw(const qd_fixed_noise *source, const qd_sample_place *places, int count,
                           qd_error *err)
{
    float *samples = qd_alloc(count, qd_shape_size(source->view.shape) * sizeof *samples, err);
    bool ok = samples;
    for (int member = 0; ok && member < source->mixture.count; member++)
        ok = !(source->mixture.weights[member] > 0) ||
             draw_member(source, member, places, count, samples, err);
    if (ok)
        return samples;
    free(samples);
    return NULL;
}
