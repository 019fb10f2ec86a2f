#include "master/export/heatmap.h"

#include "common/formats/one_hot.h"
#include "common/model/presets.h"
#include "common/model/serialize.h"
#include "common/net/forward.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { POINTS = QD_SHADE_SIDE * QD_SHADE_SIDE };

static bool load_discriminator(qd_model *model, const char *path, int width, qd_error *err)
{
    qd_mapping contents = {0};
    qd_tensors file = {0};
    bool ok =
        qd_file_map(&contents, path, err) &&
        qd_tensors_parse(&file, contents.data, contents.size, err) &&
        qd_tensors_check_kind(&file, qd_role_names[QD_DISCRIMINATOR], err) &&
        qd_description_read(&file, &model->net, &model->sample, err) &&
        ((qd_shape_size(model->net.input) == width && qd_shape_size(model->net.output) == 1) ||
         qd_reject(err, "it does not judge points")) &&
        qd_model_read_parameters(model, &file, err);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return ok || qd_wrap(err, "%s", path);
}

/* A discriminator with classes gives a point its highest logit for any class. */
static bool discriminate(const qd_model *model, const float *points, float *logits, qd_error *err)
{
    qd_backend *backend = model->backend;
    qd_arena arena = {.backend = backend};
    qd_forward forward;
    size_t words = (size_t)POINTS * qd_shape_size(model->net.input);
    qd_forward_init(&forward, &arena, &model->net, (qd_forward_options){1, POINTS});
    qd_forward_args args = {1, POINTS, model->parameters, qd_arena_take(&arena, 1, words)};
    args.output = qd_arena_take(&arena, 1, POINTS);
    args.labels = qd_arena_take(&arena, 1, POINTS);
    float *own = qd_arena_host(&arena, POINTS, sizeof *own);
    bool ok = qd_arena_check(&arena, err);
    if (ok)
        backend->ops->upload(backend, args.input, points, words);
    for (int label = 0; ok && label < QD_MAX(model->net.classes.count, 1); label++) {
        backend->ops->elementwise(backend, 1, args.labels, (qd_span){0}, (qd_span){0}, POINTS,
                                  (qd_arithmetic){QD_FILLED, (float)label});
        qd_forward_run(&forward, args);
        ok = backend->ops->download(backend, own, args.output, POINTS, err);
        for (int i = 0; i < POINTS; i++)
            logits[i] = label ? fmaxf(logits[i], own[i]) : own[i];
    }
    qd_arena_release(&arena);
    return ok;
}

/* Near an equilibrium every verdict is close to one half, and the plot would be of one shade. */
static void stretch(float *shades)
{
    float low = INFINITY, high = -INFINITY;
    for (int i = 0; i < POINTS; i++) {
        low = fminf(low, shades[i]);
        high = fmaxf(high, shades[i]);
    }
    for (int i = 0; i < POINTS; i++)
        shades[i] = high > low ? (shades[i] - low) / (high - low) : 0;
}

bool qd_heatmap_of_mixture(const qd_mixture *mixture, qd_backend *backend,
                           const qd_scaling *scaling, float shades[QD_SHADE_SIDE * QD_SHADE_SIDE],
                           qd_error *err)
{
    const char *own = qd_role_names[QD_GENERATOR];
    int width = scaling->one_hot ? qd_one_hot_width(scaling) : 2;
    float *points = qd_alloc(POINTS, width * sizeof *points, err), logits[POINTS];
    bool ok = points;
    if (ok)
        qd_shade_points(scaling, points);
    memset(shades, 0, POINTS * sizeof *shades);
    for (int member = 0; ok && member < mixture->count; member++) {
        qd_path path;
        if (strncmp(mixture->files[member], own, strlen(own)) != 0)
            continue;
        ok = qd_path_format(&path, err, "%s/%s%s", mixture->folder.text,
                            qd_role_names[QD_DISCRIMINATOR], mixture->files[member] + strlen(own));
        if (!ok || !qd_is_file(path.text))
            continue;
        qd_model model = {.backend = backend};
        ok = load_discriminator(&model, path.text, width, err) &&
             discriminate(&model, points, logits, err);
        qd_model_release(&model);
        for (int i = 0; ok && i < POINTS; i++)
            shades[i] += (float)mixture->weights[member] / (1 + expf(-logits[i]));
    }
    stretch(shades);
    free(points);
    return ok;
}
