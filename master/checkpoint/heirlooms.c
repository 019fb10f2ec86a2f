#include "master/checkpoint/heirlooms.h"

#include "common/net/store.h"
#include "master/results/scores.h"

#include <stdlib.h>
#include <string.h>

static bool read_network(qd_model *model, const char *path, qd_error *err)
{
    qd_mapping contents = {0};
    qd_tensors file = {0};
    bool ok = qd_file_map(&contents, path, err) &&
              ((qd_tensors_parse(&file, contents.data, contents.size, err) &&
                qd_model_read_parameters(model, &file, err)) ||
               qd_wrap(err, "%s does not fit this run's network", path));
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return ok;
}

/* A generator's discriminator is the file that is named like it, if there is one. */
static bool path_of(qd_path *path, const qd_blend *blend, int member, qd_role role, qd_error *err)
{
    const char *file = blend->files[member], *word = strstr(file, qd_role_names[QD_GENERATOR]);
    if (role == QD_GENERATOR)
        return qd_path_format(path, err, "%s/%s", blend->folder.text, file);
    return word &&
           qd_path_format(path, err, "%s/%.*s%s%s", blend->folder.text, (int)(word - file), file,
                          qd_role_names[role], word + strlen(qd_role_names[QD_GENERATOR])) &&
           qd_is_file(path->text);
}

static bool pack(qd_bytes *out, const qd_blend *blend, int member, const qd_inputs *inputs,
                 qd_error *err)
{
    qd_model models[QD_ROLE_COUNT] = {0};
    qd_tensor_writer writer;
    qd_writer_init(&writer, QD_HEIRLOOM_KIND);
    bool ok = true;
    for (int role = 0; ok && role < QD_ROLE_COUNT; role++) {
        qd_path path;
        char prefix[32];
        if (!path_of(&path, blend, member, role, err)) {
            ok = role != QD_GENERATOR;
            continue;
        }
        models[role] = (qd_model){.backend = inputs->backend, .net = inputs->nets[role]};
        ok = read_network(&models[role], path.text, err);
        snprintf(prefix, sizeof prefix, "%s.", qd_role_names[role]);
        qd_writer_text(&writer, qd_role_names[role], "present");
        if (ok)
            qd_parameters_write(&writer, prefix, &inputs->nets[role], inputs->backend,
                                models[role].parameters);
    }
    qd_error later;
    ok = qd_writer_finish(&writer, out, ok ? err : &later) && ok;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        qd_model_release(&models[role]);
    return ok;
}

static bool load(qd_heirlooms *heirlooms, const char *folder, const qd_inputs *inputs,
                 qd_error *err)
{
    qd_path mixture;
    qd_blend *blend = &heirlooms->blend;
    if (!(qd_blend_present(folder) ? qd_path_format(&mixture, err, "%s", folder)
                                   : qd_scores_best_mixture(folder, &mixture, err)) ||
        !qd_blend_load(blend, mixture.text, err))
        return false;
    heirlooms->files = qd_alloc(blend->count, sizeof *heirlooms->files, err);
    for (int i = 0; heirlooms->files && i < blend->count; i++)
        if (blend->weights[i] > 0 && !pack(&heirlooms->files[i], blend, i, inputs, err))
            return false;
    qd_info("starting from the mixture in %s", mixture.text);
    return heirlooms->files;
}

bool qd_heirlooms_load(qd_heirlooms *heirlooms, const char *folder, const qd_inputs *inputs,
                       qd_error *err)
{
    *heirlooms = (qd_heirlooms){0};
    return load(heirlooms, folder, inputs, err) || qd_wrap(err, "general.start_from");
}

void qd_heirlooms_release(qd_heirlooms *heirlooms)
{
    for (int i = 0; heirlooms->files && i < heirlooms->blend.count; i++)
        qd_bytes_release(&heirlooms->files[i]);
    free(heirlooms->files);
    qd_blend_release(&heirlooms->blend);
    heirlooms->files = NULL;
}

const qd_bytes *qd_heirloom_for(const qd_heirlooms *heirlooms, int cell, int cells)
{
    double left = (cell + 0.5) / cells;
    int member = 0;
    while (member < heirlooms->blend.count - 1 && (left -= heirlooms->blend.weights[member]) > 0)
        member++;
    return &heirlooms->files[member];
}
