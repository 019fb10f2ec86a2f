#include "master/run/warm_start.h"

#include "common/base/json.h"
#include "common/config/layers.h"
#include "common/grid/regions.h"
#include "common/model/serialize.h"
#include "master/rundir/best_of_regions.h"
#include "master/rundir/result.h"

#include <stdlib.h>
#include <string.h>

static bool check_classes(const char *path, const qd_dataset *data, qd_error *err)
{
    qd_model source;
    bool ok = qd_model_load_description(&source, path, err) &&
              (!source.net.classes.count ||
               qd_classes_check_same(path, source.net.classes, "this run's data",
                                     qd_dataset_classes(data), err));
    qd_model_release(&source);
    return ok;
}

static bool read_network(qd_model *model, const char *path, qd_error *err)
{
    qd_mapping contents = {0};
    qd_tensors file = {0};
    bool ok = qd_file_map(&contents, path, err) &&
              ((qd_tensors_parse(&file, contents.data, contents.size, err) &&
                qd_model_read_parameters(model, &file, err)) ||
               qd_wrap(err,
                       "%s does not fit this run's network, which follows the mixture's heaviest "
                       "generator where the keys under network are auto",
                       path));
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return ok;
}

/* A generator's discriminator is the file that is named like it, if there is one. */
static bool path_of(qd_path *path, const qd_mixture *mixture, int member, qd_role role,
                    qd_error *err)
{
    const char *file = mixture->files[member], *word = strstr(file, qd_role_names[QD_GENERATOR]);
    if (role == QD_GENERATOR)
        return qd_path_format(path, err, "%s/%s", mixture->folder.text, file);
    return word &&
           qd_path_format(path, err, "%s/%.*s%s%s", mixture->folder.text, (int)(word - file), file,
                          qd_role_names[role], word + strlen(qd_role_names[QD_GENERATOR])) &&
           qd_is_file(path->text);
}

static bool pack(qd_bytes *out, const qd_mixture *mixture, int member, const qd_inputs *inputs,
                 qd_error *err)
{
    qd_model models[QD_ROLE_COUNT] = {0};
    qd_tensor_writer writer;
    qd_writer_init(&writer, QD_WARM_START_KIND);
    bool ok = true;
    for (int role = 0; ok && role < QD_ROLE_COUNT; role++) {
        qd_path path;
        char prefix[32];
        if (!path_of(&path, mixture, member, role, err)) {
            ok = role != QD_GENERATOR;
            continue;
        }
        models[role] = (qd_model){.backend = inputs->backend, .net = inputs->nets[role]};
        ok = check_classes(path.text, &inputs->data, err) &&
             read_network(&models[role], path.text, err);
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

static bool read_description(const char *path, qd_net *net, qd_shape *sample, qd_error *err)
{
    qd_mapping contents = {0};
    qd_tensors file = {0};
    bool ok = qd_file_map(&contents, path, err) &&
              ((qd_tensors_parse(&file, contents.data, contents.size, err) &&
                qd_description_read(&file, net, sample, err)) ||
               qd_wrap(err, "%s", path));
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return ok;
}

/* A net without layers stands for a discriminator that is absent, and is like any. */
static bool is_like(const qd_net *source, const qd_net *net)
{
    qd_bytes texts[2] = {0};
    for (int i = 0; i < source->count; i++)
        qd_layer_write(&source->layers[i].spec, &texts[0]);
    for (int i = 0; source->count && i < net->count; i++)
        qd_layer_write(&net->layers[i].spec, &texts[1]);
    bool same = strcmp(qd_bytes_text(&texts[0]), qd_bytes_text(&texts[1])) == 0;
    qd_bytes_release(&texts[0]);
    qd_bytes_release(&texts[1]);
    return same;
}

/* As much of the data as the layers depend on, before it is read. */
static qd_dataset data_like(const qd_net *generator, qd_shape sample)
{
    static float unread;
    return (qd_dataset){.shape = sample,
                        .classes = generator->classes.count,
                        .layout = qd_net_head(generator) ? &unread : NULL};
}

/* Among the named networks that the config allows. One of the generator's layers has the width. */
static bool adopt_named_network(qd_config *config, const qd_net source[QD_ROLE_COUNT],
                                qd_shape sample, qd_net made[QD_ROLE_COUNT])
{
    qd_network_settings *network = &config->network;
    qd_network_name wanted = network->name;
    int width = network->width;
    qd_error unfit;
    qd_dataset data = data_like(source, sample);
    network->pretrained_discriminator |= source[QD_DISCRIMINATOR].pretrained;
    if (!network->conditional)
        network->conditional = data.classes ? QD_CONDITIONAL : QD_UNCONDITIONAL;
    for (int name = QD_NETWORK_AUTO + 1; name < QD_NETWORK_CUSTOM; name++) {
        for (int i = 0; (!wanted || (int)wanted == name) && i < source->count; i++) {
            network->name = name;
            network->width = width ? width : source->layers[i].spec.outputs;
            if (qd_preset_gan(made, config, &data, &unfit) && is_like(&source[0], &made[0]) &&
                is_like(&source[1], &made[1]))
                return true;
        }
    }
    network->name = wanted;
    network->width = width;
    return false;
}

/* The number of classes is left to the data, so that a difference is reported with their names. */
static void list_layers(qd_layer_list *list, const qd_net *net)
{
    for (list->count = 0; list->count < net->count - !!qd_net_head(net); list->count++) {
        list->layers[list->count] = net->layers[list->count].spec;
        list->layers[list->count].classes = 0;
    }
}

static bool adopt_network(qd_config *config, const qd_net source[QD_ROLE_COUNT], qd_shape sample,
                          qd_error *err)
{
    qd_network_settings *network = &config->network;
    qd_net made[QD_ROLE_COUNT];
    qd_dataset data = data_like(source, sample);
    if (!network->latent_size)
        network->latent_size = qd_shape_size(qd_net_latent(&source[QD_GENERATOR]));
    if (network->generator.count || adopt_named_network(config, source, sample, made) ||
        network->name != QD_NETWORK_AUTO || network->width)
        return true;
    bool has_discriminator = source[QD_DISCRIMINATOR].count;
    if (!has_discriminator && source[QD_GENERATOR].classes.count)
        return qd_reject(err, "its generator takes a class, and has no discriminator beside it to "
                              "hold it to that class. Start from a mixture that has both, or list "
                              "network.generator and a network.discriminator with an embedding");
    if (!has_discriminator && !qd_preset_gan(made, config, &data, err))
        return false;
    network->name = QD_NETWORK_CUSTOM;
    list_layers(&network->generator, &source[QD_GENERATOR]);
    list_layers(&network->discriminator, &(has_discriminator ? source : made)[QD_DISCRIMINATOR]);
    return true;
}

static void adopt_image_size(qd_dataloader_settings *data, qd_shape sample)
{
    if (!qd_shape_is_image(sample))
        return;
    if (!data->image_size.width && QD_MIN(sample.width, sample.height) >= QD_SHORTEST_IMAGE_SIDE &&
        QD_MAX(sample.width, sample.height) <= QD_LONGEST_IMAGE_SIDE)
        data->image_size = (qd_image_size){sample.width, sample.height};
    if (data->channels <= 0 && (sample.channels == 1 || sample.channels == 3))
        data->channels = sample.channels;
}

static int heaviest_of(const qd_mixture *mixture)
{
    int heaviest = 0;
    for (int i = 1; i < mixture->count; i++)
        heaviest = mixture->weights[i] > mixture->weights[heaviest] ? i : heaviest;
    return heaviest;
}

/* Where regions followed one GAN, that GAN has most of the training, and is not of one region. */
static bool choose_mixture(const char *folder, qd_path *path, qd_error *err)
{
    qd_config source = {0};
    qd_path config;
    qd_error no_run;
    bool one_gan = qd_path_format(path, &no_run, "%s/" QD_BEFORE_REGIONS, folder) &&
                   qd_mixture_present(path->text) &&
                   qd_path_format(&config, &no_run, "%s/config.yml", folder) &&
                   qd_config_load(&source, config.text, NULL, 0, &no_run) &&
                   qd_starts_as_one_gan(&source);
    qd_config_release(&source);
    return one_gan || qd_mixture_folder_of(folder, path, err);
}

static bool find(qd_warm_start *warm_start, qd_config *config, qd_error *err)
{
    const char *folder = config->general.start_from.text;
    qd_mixture *mixture = &warm_start->mixture;
    qd_net source[QD_ROLE_COUNT] = {0};
    qd_path path;
    if (!choose_mixture(folder, &path, err) || !qd_mixture_load(mixture, path.text, err))
        return false;
    int heaviest = heaviest_of(mixture);
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        if (path_of(&path, mixture, heaviest, role, err)
                ? !read_description(path.text, &source[role], &warm_start->sample, err)
                : role == QD_GENERATOR)
            return false;
    adopt_image_size(&config->dataloader, warm_start->sample);
    if (qd_net_head(&source[QD_GENERATOR])) {
        config->dataloader.scaling = QD_SCALE_ONE_HOT;
        path_of(&config->dataloader.generators, mixture, heaviest, QD_GENERATOR, err);
    }
    return adopt_network(config, source, warm_start->sample, err);
}

bool qd_warm_start_find(qd_warm_start *warm_start, qd_config *config, qd_error *err)
{
    *warm_start = (qd_warm_start){0};
    return find(warm_start, config, err) || qd_wrap(err, "general.start_from");
}

/* Appends `"NAME": TYPE` for each column that only `own` learns. Without a `type`, it is theirs. */
static void list_columns(const cJSON *own, const cJSON *other, const char *type, qd_bytes *out)
{
    const cJSON *columns = qd_json_item(own, "columns"), *others = qd_json_item(other, "columns");
    for (const cJSON *c = columns && others ? columns->child : NULL; c; c = c->next) {
        const cJSON *twin = others->child;
        while (twin && !cJSON_Compare(qd_json_item(c, "name"), qd_json_item(twin, "name"), true))
            twin = twin->next;
        const char *name = qd_json_text(c, "name"), *as = type ? type : qd_json_text(c, "type");
        if (!twin && name && as)
            qd_bytes_printf(out, "%s\"%s\": %s", out->size ? ", " : "", name, as);
    }
}

static bool reject_shape(const qd_warm_start *warm_start, const qd_inputs *inputs,
                         const char *setting, qd_error *err)
{
    qd_bytes advice = {0};
    if (*setting)
        qd_bytes_printf(
            &advice,
            ". They learn different columns. To learn the same ones, set dataloader.columns "
            "to {%.900s}; the new run's files then hold values of each, even one that identifies "
            "people",
            setting);
    qd_error_set(err, QD_BAD_INPUT,
                 "general.start_from: its samples are %s, and this run's data is %s%s",
                 qd_shape_label_of(warm_start->sample).text,
                 qd_shape_label_of(inputs->data.shape).text, qd_bytes_text(&advice));
    qd_bytes_release(&advice);
    return false;
}

static void list_names(const cJSON *scaling, qd_bytes *out)
{
    const cJSON *columns = qd_json_item(scaling, "columns");
    for (const cJSON *c = columns ? columns->child : NULL; c; c = c->next)
        if (qd_json_text(c, "name"))
            qd_bytes_printf(out, "%s\"%s\"", out->size ? ", " : "", qd_json_text(c, "name"));
}

/* For two scalings with the same columns. A network knows a column only by its place. */
static bool check_order(const cJSON *source, const cJSON *own, qd_error *err)
{
    qd_bytes theirs = {0}, ours = {0};
    list_names(source, &theirs);
    list_names(own, &ours);
    bool ok =
        !theirs.size || !ours.size || strcmp(qd_bytes_text(&theirs), qd_bytes_text(&ours)) == 0 ||
        qd_reject(err,
                  "general.start_from: its networks learnt the same columns in another order. Put "
                  "this table's in the order %.450s; they are now %.450s",
                  qd_bytes_text(&theirs), qd_bytes_text(&ours));
    qd_bytes_release(&theirs);
    qd_bytes_release(&ours);
    return ok;
}

static bool check_data(const qd_warm_start *warm_start, const qd_inputs *inputs, qd_error *err)
{
    qd_model source = {0};
    qd_path path;
    qd_error ignored;
    qd_bytes setting = {0};
    cJSON *scaling = cJSON_Parse(inputs->data.scaling);
    if (path_of(&path, &warm_start->mixture, 0, QD_GENERATOR, &ignored) &&
        qd_model_load_generator(&source, inputs->backend, path.text, &ignored)) {
        list_columns(source.scaling, scaling, NULL, &setting);
        list_columns(scaling, source.scaling, "ignore", &setting);
    }
    bool ok = qd_shape_equal(warm_start->sample, inputs->data.shape)
                  ? setting.size || check_order(source.scaling, scaling, err)
                  : reject_shape(warm_start, inputs, qd_bytes_text(&setting), err);
    qd_bytes_release(&setting);
    cJSON_Delete(scaling);
    qd_model_release(&source);
    return ok;
}

bool qd_warm_start_load(qd_warm_start *warm_start, const qd_inputs *inputs, qd_error *err)
{
    const qd_mixture *mixture = &warm_start->mixture;
    if (!check_data(warm_start, inputs, err))
        return false;
    warm_start->files = qd_alloc(mixture->count, sizeof *warm_start->files, err);
    for (int i = 0; warm_start->files && i < mixture->count; i++)
        if (mixture->weights[i] > 0 && !pack(&warm_start->files[i], mixture, i, inputs, err))
            return qd_wrap(err, "general.start_from");
    qd_info("starting from the mixture in %s", mixture->folder.text);
    return warm_start->files;
}

void qd_warm_start_release(qd_warm_start *warm_start)
{
    for (int i = 0; warm_start->files && i < warm_start->mixture.count; i++)
        qd_bytes_release(&warm_start->files[i]);
    free(warm_start->files);
    qd_mixture_release(&warm_start->mixture);
    warm_start->files = NULL;
}

const qd_bytes *qd_warm_start_file(const qd_warm_start *warm_start, int cell, int cells)
{
    if (cell == QD_WHOLE_GRID)
        return &warm_start->files[heaviest_of(&warm_start->mixture)];
    double left = (cell + 0.5) / cells;
    int member = 0;
    while (member < warm_start->mixture.count - 1 &&
           (left -= warm_start->mixture.weights[member]) > 0)
        member++;
    return &warm_start->files[member];
}
