#include "common/score/extractor.h"

#include "common/base/blob.h"
#include "common/base/text.h"
#include "common/model/presets.h"
#include "common/score/moments.h"
#include "common/score/resnet.h"
#include "kernels/device/device.h"

#include <stdlib.h>
#include <string.h>

#define KIND "extractor"
#define SOURCE_KEY "features"

static const char *const source_names[] = {"logits", "hidden", "output", "values", NULL};

bool qd_extractor_encode_network(qd_bytes *out, qd_feature_source source, const qd_net *net,
                                 qd_backend *backend, qd_span parameters, qd_error *err)
{
    qd_tensor_writer writer;
    qd_writer_init(&writer, KIND);
    qd_writer_text(&writer, SOURCE_KEY, source_names[source]);
    qd_description_write(&writer, net, net->input);
    qd_parameters_write(&writer, "", net, backend, parameters);
    return qd_writer_finish(&writer, out, err);
}

static qd_tensor value_tensor(const char *name, qd_shape sample)
{
    qd_tensor tensor = {"", QD_F32, 3, {sample.channels, sample.height, sample.width}};
    snprintf(tensor.name, sizeof tensor.name, "%s", name);
    return tensor;
}

bool qd_extractor_encode_values(qd_bytes *out, qd_shape sample, const float *means,
                                const float *scales, qd_error *err)
{
    qd_tensor mean = value_tensor("mean", sample), scale = value_tensor("scale", sample);
    qd_tensor_writer writer;
    qd_writer_init(&writer, KIND);
    qd_writer_text(&writer, SOURCE_KEY, source_names[QD_FEATURES_VALUES]);
    qd_writer_host(&writer, &mean, means);
    qd_writer_host(&writer, &scale, scales);
    return qd_writer_finish(&writer, out, err);
}

static float *read_values(const qd_tensors *file, const char *name, qd_shape sample, qd_error *err)
{
    qd_tensor tensor = value_tensor(name, sample);
    const void *data = qd_tensors_need(file, &tensor, err);
    float *values = data ? qd_alloc(1, qd_tensor_bytes(&tensor), err) : NULL;
    if (values)
        memcpy(values, data, qd_tensor_bytes(&tensor));
    return values;
}

static bool read_network(qd_extractor *extractor, const qd_tensors *file, qd_error *err)
{
    const qd_net *net = &extractor->model.net;
    const qd_layer *last = &net->layers[net->count - 1];
    qd_shape in = net->input, sample = extractor->model.sample;
    if (!qd_shape_equal(in, sample))
        return qd_reject(err, "it takes samples of %dx%dx%d, but the data's are %dx%dx%d",
                         in.channels, in.height, in.width, sample.channels, sample.height,
                         sample.width);
    bool hidden = extractor->source == QD_FEATURES_HIDDEN;
    if (net->classes.count)
        return qd_reject(err, "a network that takes a class cannot give features");
    if (hidden && (net->count < 2 || !qd_layer_is(&last->spec, "linear") || last->spec.from_count))
        return qd_reject(err, "hidden features need a last, linear layer after others");
    extractor->features = qd_shape_size(hidden ? last->in : net->output);
    extractor->classes = extractor->source == QD_FEATURES_OUTPUT ? 0 : qd_shape_size(net->output);
    return qd_model_read_parameters(&extractor->model, file, err);
}

static bool read_extractor(qd_extractor *extractor, const qd_tensors *file, qd_error *err)
{
    qd_model *model = &extractor->model;
    if (!qd_tensors_text(file, "kind") && qd_tensors_has(file, "conv1.weight")) {
        extractor->source = QD_FEATURES_LOGITS;
        return (qd_preset_lipizzaner_classifier(&model->net, err) &&
                read_network(extractor, file, err)) ||
               qd_wrap(err, "read as Lipizzaner's MNIST classifier");
    }
    if (!qd_tensors_check_kind(file, KIND, err))
        return false;
    int source = qd_name_index(source_names, qd_tensors_text(file, SOURCE_KEY));
    if (source < 0)
        return qd_reject(err, "metadata '" SOURCE_KEY "' must be logits, hidden, output or values");
    extractor->source = (qd_feature_source)source;
    if (source != QD_FEATURES_VALUES) {
        qd_shape described;
        return qd_description_read(file, &model->net, &described, err) &&
               read_network(extractor, file, err);
    }
    extractor->features = qd_shape_size(model->sample);
    extractor->means = read_values(file, "mean", model->sample, err);
    extractor->scales = read_values(file, "scale", model->sample, err);
    return extractor->means && extractor->scales;
}

static bool check_limits(const qd_extractor *extractor, qd_error *err)
{
    return (extractor->features <= QD_MAX_FEATURES && extractor->classes <= QD_MAX_CLASSES) ||
           qd_reject(err, "it gives %d features and %d classes; the limits are %d and %d",
                     extractor->features, extractor->classes, QD_MAX_FEATURES, QD_MAX_CLASSES);
}

bool qd_extractor_open(qd_extractor *extractor, qd_backend *backend, const qd_digest *digest,
                       qd_shape sample, qd_error *err)
{
    *extractor = (qd_extractor){.model = {.backend = backend, .sample = sample}};
    qd_mapping blob = {0};
    qd_tensors file = {0};
    bool ok = qd_blob_map(&blob, digest, err) &&
              qd_tensors_parse(&file, blob.data, blob.size, err) &&
              read_extractor(extractor, &file, err);
    qd_tensors_release(&file);
    qd_mapping_release(&blob);
    return ok && check_limits(extractor, err);
}

bool qd_extractor_open_onnx(qd_extractor *extractor, qd_backend *backend, const qd_digest *digest,
                            qd_shape sample, int threads, qd_error *err)
{
    *extractor = (qd_extractor){QD_FEATURES_ONNX, .model = {.backend = backend, .sample = sample}};
    qd_mapping blob = {0};
    bool ok = qd_blob_map(&blob, digest, err) &&
              qd_onnx_open(&extractor->onnx, blob, sample, threads, err);
    qd_mapping_release(&blob);
    extractor->features = extractor->onnx.features;
    extractor->classes = extractor->onnx.classes;
    return ok && check_limits(extractor, err);
}

bool qd_extractor_open_resnet(qd_extractor *extractor, qd_backend *backend, const qd_digest *digest,
                              qd_shape sample, qd_error *err)
{
    *extractor = (qd_extractor){QD_FEATURES_RESNET, QD_RESNET_FEATURES,
                                .model = {.backend = backend, .sample = sample}};
    extractor->model.parameters.mem =
        qd_resnet_load(backend, digest, sample, QD_RESNET_POOLED, err);
    return extractor->model.parameters.mem;
}

void qd_extractor_release(qd_extractor *extractor)
{
    if (extractor->on_gpu) {
        qd_extractor_release(&extractor->on_gpu->extractor);
        qd_device_close(extractor->on_gpu->backend);
        free(extractor->on_gpu);
        extractor->on_gpu = NULL;
    }
    qd_onnx_release(&extractor->onnx);
    qd_model_release(&extractor->model);
    free(extractor->means);
    free(extractor->scales);
    extractor->means = extractor->scales = NULL;
}
