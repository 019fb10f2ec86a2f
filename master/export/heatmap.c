#include "master/export/heatmap.h"

#include "common/model/presets.h"
#include "common/model/serialize.h"
#include "common/net/pass.h"

#include <math.h>
#include <string.h>

enum { POINTS = QD_SHADE_SIDE * QD_SHADE_SIDE };

static bool load_discriminator(qd_model *model, const char *path, qd_error *err)
{
    qd_mapping contents = {0};
    qd_tensors file = {0};
    bool ok = qd_file_map(&contents, path, err) &&
              qd_tensors_parse(&file, contents.data, contents.size, err) &&
              qd_tensors_check_kind(&file, qd_role_names[QD_DISCRIMINATOR], err) &&
              qd_description_read(&file, &model->net, &model->sample, err) &&
              ((qd_shape_size(model->net.input) == 2 && qd_shape_size(model->net.output) == 1) ||
               qd_reject(err, "it does not judge points")) &&
              qd_model_read_parameters(model, &file, err);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return ok || qd_wrap(err, "%s", path);
}

static bool judge(const qd_model *model, const float *points, float *logits, qd_error *err)
{
    qd_backend *backend = model->backend;
    qd_arena arena = {.backend = backend};
    qd_pass pass;
    qd_pass_init(&pass, &arena, &model->net, 1, POINTS, false);
    qd_flow flow = {1, POINTS, model->parameters};
    flow.input = qd_arena_take(&arena, 1, 2 * POINTS);
    flow.output = qd_arena_take(&arena, 1, POINTS);
    bool ok = qd_arena_check(&arena, err);
    if (ok) {
        backend->ops->upload(backend, flow.input, points, 2 * POINTS);
        qd_pass_forward(&pass, flow);
        ok = backend->ops->download(backend, logits, flow.output, POINTS, err);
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
    float points[2 * POINTS], logits[POINTS];
    qd_shade_points(scaling, points);
    memset(shades, 0, POINTS * sizeof *shades);
    for (int member = 0; member < mixture->count; member++) {
        qd_path path;
        if (strncmp(mixture->files[member], own, strlen(own)) != 0)
            continue;
        if (!qd_path_format(&path, err, "%s/%s%s", mixture->folder.text,
                            qd_role_names[QD_DISCRIMINATOR], mixture->files[member] + strlen(own)))
            return false;
        if (!qd_is_file(path.text))
            continue;
        qd_model model = {.backend = backend};
        bool ok = load_discriminator(&model, path.text, err) && judge(&model, points, logits, err);
        qd_model_release(&model);
        if (!ok)
            return false;
        for (int i = 0; i < POINTS; i++)
            shades[i] += (float)mixture->weights[member] / (1 + expf(-logits[i]));
    }
    stretch(shades);
    return true;
}
