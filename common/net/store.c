#include "common/net/store.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/net/presets.h"
#include "common/wire/json.h"

#include <math.h>
#include <string.h>

static const char *const kind_names[] = {
    "linear", "convolution", "max_pool", "relu", "leaky_relu", "tanh", "sigmoid", NULL,
};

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
        size_t count = qd_tensor_bytes(&tensor) / sizeof(float);
        const void *values = qd_tensors_need(file, &tensor, err);
        if (!values)
            return false;
        if (!all_finite(values, count))
            return qd_reject(err, "tensor '%s' holds a value that is not finite", tensor.name);
        backend->ops->upload(backend, qd_span_at(parameters, p.at), values, count);
    }
    return true;
}

static bool has_window(qd_layer_kind kind)
{
    return kind == QD_LAYER_CONVOLUTION || kind == QD_LAYER_MAX_POOL;
}

static cJSON *layer_to_json(const qd_layer *layer)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "type", kind_names[layer->kind]);
    if (qd_layer_has_parameters(layer)) {
        cJSON_AddStringToObject(json, "name", layer->name);
        cJSON_AddNumberToObject(json, "outputs", layer->outputs);
    }
    if (has_window(layer->kind)) {
        cJSON_AddNumberToObject(json, "kernel", layer->kernel);
        cJSON_AddNumberToObject(json, "stride", layer->stride);
    }
    if (layer->kind == QD_LAYER_CONVOLUTION)
        cJSON_AddNumberToObject(json, "padding", layer->padding);
    if (layer->kind == QD_LAYER_LEAKY_RELU)
        qd_json_add_exact(json, "slope", layer->slope);
    return json;
}

static bool layer_from_json(qd_layer *layer, const cJSON *json, qd_error *err)
{
    enum { WIDEST = 4096 };
    const char *type = qd_json_text(json, "type"), *name = qd_json_text(json, "name");
    int kind = qd_name_index(kind_names, type);
    if (kind < 0)
        return qd_reject(err, "'%s' is no layer type", type ? type : "");
    *layer = (qd_layer){.kind = (qd_layer_kind)kind};
    snprintf(layer->name, sizeof layer->name, "%s", name ? name : "");
    if (kind == QD_LAYER_LEAKY_RELU) {
        layer->slope = qd_json_number(json, "slope");
        if (!(layer->slope >= 0 && layer->slope <= 1))
            return qd_reject(err, "'slope' must be from 0 to 1");
    }
    if (qd_layer_has_parameters(layer) &&
        !qd_json_integer(json, "outputs", 1, QD_MAX_SAMPLE_SIZE, &layer->outputs, err))
        return false;
    if (has_window(layer->kind) &&
        !(qd_json_integer(json, "kernel", 1, WIDEST, &layer->kernel, err) &&
          qd_json_integer(json, "stride", 1, WIDEST, &layer->stride, err)))
        return false;
    return kind != QD_LAYER_CONVOLUTION ||
           qd_json_integer(json, "padding", 0, WIDEST, &layer->padding, err);
}

static cJSON *shape_to_json(qd_shape shape)
{
    return cJSON_CreateIntArray((int[]){shape.channels, shape.height, shape.width}, 3);
}

static bool read_shape(const qd_tensors *file, const char *key, qd_shape *shape, qd_error *err)
{
    cJSON *json = qd_tensors_json(file, key, err);
    if (!json)
        return false;
    int dims[3] = {0};
    for (int i = 0; i < 3 && cJSON_GetArraySize(json) == 3; i++)
        if (qd_json_is_integer(cJSON_GetArrayItem(json, i), 1, QD_MAX_SAMPLE_SIZE))
            dims[i] = cJSON_GetArrayItem(json, i)->valueint;
    cJSON_Delete(json);
    *shape = (qd_shape){dims[0], dims[1], dims[2]};
    return qd_shape_valid(*shape) ||
           qd_reject(err, "metadata '%s' must be [channels, height, width]", key);
}

void qd_description_write(qd_tensor_writer *writer, const qd_net *net, qd_shape sample)
{
    cJSON *layers = cJSON_CreateArray();
    for (int i = 0; i < net->count; i++)
        cJSON_AddItemToArray(layers, layer_to_json(&net->layers[i]));
    qd_writer_json(writer, "layers", layers);
    qd_writer_json(writer, "input_shape", shape_to_json(net->input));
    qd_writer_json(writer, "sample_shape", shape_to_json(sample));
}

bool qd_description_read(const qd_tensors *file, qd_net *net, qd_shape *sample, qd_error *err)
{
    qd_shape input;
    if (!read_shape(file, "input_shape", &input, err) ||
        !read_shape(file, "sample_shape", sample, err))
        return false;
    cJSON *json = qd_tensors_json(file, "layers", err);
    qd_layer layers[QD_MAX_LAYERS];
    int count = cJSON_GetArraySize(json);
    bool ok = json;
    for (int i = 0; ok && i < QD_MIN(count, QD_MAX_LAYERS); i++)
        ok = layer_from_json(&layers[i], cJSON_GetArrayItem(json, i), err) ||
             qd_wrap(err, "layer %d", i);
    cJSON_Delete(json);
    return ok && qd_net_build(net, input, layers, count, err);
}

bool qd_network_encode(qd_bytes *out, const char *kind, const qd_net *net, qd_shape sample,
                       const char *scaling, qd_backend *backend, qd_span parameters, qd_error *err)
{
    qd_tensor_writer writer;
    qd_writer_init(&writer, kind);
    qd_description_write(&writer, net, sample);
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

bool qd_model_load_generator(qd_model *model, qd_backend *backend, const char *path, qd_error *err)
{
    *model = (qd_model){.backend = backend};
    qd_mapping contents;
    qd_tensors file;
    if (!qd_file_map(&contents, path, err))
        return false;
    bool ok = qd_tensors_parse(&file, contents.data, contents.size, err) &&
              qd_tensors_check_kind(&file, qd_role_names[QD_GENERATOR], err) &&
              qd_description_read(&file, &model->net, &model->sample, err) &&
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
}
