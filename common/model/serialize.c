#include "common/model/serialize.h"

#include "common/base/file.h"
#include "common/base/json.h"
#include "common/config/layers.h"
#include "common/formats/scaling.h"
#include "common/model/graph_json.h"
#include "common/model/presets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A reader of the first format would take any list of layers for a chain, and knows no head. */
enum { GRAPH_FORMAT = 2 };

static qd_tensor with_prefix(const char *prefix, const qd_tensor *tensor)
{
    qd_tensor renamed = *tensor;
    snprintf(renamed.name, sizeof renamed.name, "%s%s", prefix, tensor->name);
    return renamed;
}

void qd_parameters_write(qd_tensor_writer *writer, const char *prefix, const qd_net *net,
                         qd_backend *backend, qd_span parameters)
{
    for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);) {
        qd_tensor tensor = with_prefix(prefix, &p.tensor);
        qd_writer_device(writer, &tensor, backend, qd_span_at(parameters, p.at));
    }
}

static bool all_finite(const char *unaligned, size_t count)
{
    bool finite = true;
    for (size_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, unaligned + i * sizeof value, sizeof value);
        finite &= isfinite(value) != 0;
    }
    return finite;
}

bool qd_parameters_read(const qd_tensors *file, const char *prefix, const qd_net *net,
                        qd_backend *backend, qd_span parameters, qd_error *err)
{
    for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);) {
        qd_tensor tensor = with_prefix(prefix, &p.tensor);

        const void *values = qd_tensors_need(file, &tensor, err);
        if (!values)
            return false;
        if (!all_finite(values, p.count))
            return qd_reject(err, "tensor '%s' holds a value that is not finite", tensor.name);
        backend->ops->upload(backend, qd_span_at(parameters, p.at), values, p.count);
    }
    return true;
}

/* [channels, height, width], or for a sequence [steps, values]. */
static cJSON *shape_to_json(qd_shape shape)
{
    const int sizes[] = {shape.channels, shape.height, shape.width};
    return cJSON_CreateIntArray(sizes + shape.sequence, 3 - shape.sequence);
}

static bool read_shape(const qd_tensors *file, const char *key, qd_shape *shape, qd_error *err)
{
    cJSON *json = qd_tensors_json(file, key, err);
    if (!json)
        return false;
    int rank = cJSON_GetArraySize(json), sizes[3] = {rank == 2};
    for (int i = 0; (rank == 2 || rank == 3) && i < rank; i++)
        if (qd_json_is_integer(cJSON_GetArrayItem(json, i), 1, QD_MAX_SAMPLE_SIZE))
            sizes[3 - rank + i] = cJSON_GetArrayItem(json, i)->valueint;
    cJSON_Delete(json);
    *shape = (qd_shape){sizes[0], sizes[1], sizes[2], rank == 2};
    return qd_shape_valid(*shape) ||
           qd_reject(err, "metadata '%s' must be [channels, height, width] or [steps, values]",
                     key);
}

void qd_description_write(qd_tensor_writer *writer, const qd_net *net, qd_shape sample)
{
    qd_bytes text = {0};
    for (int i = 0; i < net->count; i++) {
        qd_bytes_printf(&text, i ? ", " : "[");
        qd_layer_write(&net->layers[i].spec, &text);
    }
    qd_bytes_printf(&text, "]");
    qd_writer_json(writer, "layers", text.failed ? NULL : cJSON_CreateRaw(text.data));
    qd_bytes_release(&text);
    qd_writer_json(writer, "input_shape", shape_to_json(net->input));
    qd_writer_json(writer, "sample_shape", shape_to_json(sample));
}

bool qd_description_read(const qd_tensors *file, qd_net *net, qd_shape *sample, qd_error *err)
{
    qd_shape input;
    if (!read_shape(file, "input_shape", &input, err) ||
        !read_shape(file, "sample_shape", sample, err))
        return false;
    const char *text = qd_tensors_text(file, "layers");
    qd_tree_pool pool = {0};
    qd_layer_list list;
    qd_branch given = {.place = {"metadata", 0}};
    given.value =
        qd_tree_read_text(&pool, text ? text : "", given.place.origin, "layers", false, err);
    bool ok = given.value && qd_layers_read(&list, &given, "layers", err) &&
              qd_net_build(net, input, &list, err);
    qd_tree_pool_release(&pool);
    return ok;
}

bool qd_network_encode(qd_bytes *out, const char *kind, const qd_net *net, qd_shape sample,
                       const char *scaling, qd_backend *backend, qd_span parameters, qd_error *err)
{
    qd_tensor_writer writer;
    qd_writer_init(&writer, kind);
    bool sequential = qd_net_is_sequential(net);
    qd_writer_set_format(&writer, sequential && !qd_net_head(net) ? qd_scaling_format(scaling)
                                                                  : GRAPH_FORMAT);
    qd_description_write(&writer, net, sample);
    if (!sequential)
        qd_writer_json(&writer, "graph", qd_graph_to_json(net));
    if (net->classes.count)
        qd_writer_json(&writer, "class_shares",
                       cJSON_CreateDoubleArray(net->classes.shares, net->classes.count));
    if (net->classes.names)
        qd_writer_json(&writer, "class_names", cJSON_Duplicate(net->classes.names, true));
    qd_writer_text(&writer, "scaling", scaling);
    qd_parameters_write(&writer, "", net, backend, parameters);
    return qd_writer_finish(&writer, out, err);
}

bool qd_model_read_parameters(qd_model *model, const qd_tensors *file, qd_error *err)
{
    model->parameters.mem = model->backend->ops->alloc(model->backend, model->net.words, err);
    return model->parameters.mem &&
           qd_parameters_read(file, "", &model->net, model->backend, model->parameters, err);
}

static bool read_class_shares(qd_model *model, const qd_tensors *file, qd_error *err)
{
    int classes = model->net.classes.count, read = 0;
    cJSON *json = qd_tensors_json(file, "class_shares", err);
    double *shares = json ? qd_alloc(classes, sizeof *shares, err) : NULL, sum = 0;
    model->net.classes.shares = model->class_shares = shares;
    const cJSON *share = shares && cJSON_IsArray(json) ? json->child : NULL;
    for (; share && read < classes && cJSON_GetNumberValue(share) >= 0; share = share->next)
        sum += shares[read++] = share->valuedouble;
    bool ok =
        shares &&
        ((read == classes && !share && fabs(sum - 1) < 1e-6) ||
         qd_reject(err, "metadata 'class_shares' must be %d shares that add up to 1", classes));
    cJSON_Delete(json);
    return ok;
}

static bool read_class_names(qd_model *model, const qd_tensors *file, qd_error *err)
{
    if (!qd_tensors_text(file, "class_names"))
        return true;
    model->net.classes.names = model->class_names = qd_tensors_json(file, "class_names", err);
    return model->class_names &&
           (qd_class_names_check(model->class_names, model->net.classes.count, err) ||
            qd_wrap(err, "metadata"));
}

static bool read_description(qd_model *model, const qd_tensors *file, qd_error *err)
{
    return qd_description_read(file, &model->net, &model->sample, err) &&
           (!model->net.classes.count ||
            (read_class_shares(model, file, err) && read_class_names(model, file, err)));
}

bool qd_model_load_description(qd_model *model, const char *path, qd_error *err)
{
    *model = (qd_model){0};
    qd_mapping contents;
    qd_tensors file;
    if (!qd_file_map(&contents, path, err))
        return false;
    bool ok = qd_tensors_parse(&file, contents.data, contents.size, err) &&
              read_description(model, &file, err);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return ok || qd_wrap(err, "%s", path);
}

bool qd_model_load_generator(qd_model *model, qd_backend *backend, const char *path, qd_error *err)
{
    *model = (qd_model){.backend = backend};
    qd_mapping contents;
    qd_tensors file;
    if (!qd_file_map(&contents, path, err))
        return false;
    bool ok = qd_tensors_parse(&file, contents.data, contents.size, err) &&
              qd_tensors_check_kind(&file, qd_role_names[QD_GENERATOR], err) &&
              read_description(model, &file, err) &&
              (qd_shape_size(model->net.output) == qd_shape_size(model->sample) ||
               qd_reject(err, "its last layer does not give its sample shape")) &&
              (model->scaling = qd_tensors_json(&file, "scaling", err)) &&
              qd_model_read_parameters(model, &file, err);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return ok || qd_wrap(err, "%s", path);
}

void qd_model_release(qd_model *model)
{
    if (model->parameters.mem)
        model->backend->ops->free(model->backend, model->parameters.mem);
    model->parameters.mem = NULL;
    cJSON_Delete(model->scaling);
    model->scaling = NULL;
    free(model->class_shares);
    model->class_shares = NULL;
    cJSON_Delete(model->class_names);
    model->class_names = NULL;
}
