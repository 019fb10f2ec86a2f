#include "common/wire/dataset.h"

#include "common/wire/blob.h"
#include "common/wire/safetensors.h"

#define KIND "dataset"

bool qd_dataset_store(const uint8_t *pixels, uint32_t count, qd_shape shape, qd_digest *digest,
                      qd_error *err)
{
    qd_tensor samples = {"samples", QD_U8, 4, {count, shape.channels, shape.height, shape.width}};
    qd_tensor_writer writer;
    qd_bytes file = {0};
    qd_writer_init(&writer, KIND);
    qd_writer_host(&writer, &samples, pixels);
    bool ok =
        qd_writer_finish(&writer, &file, err) && qd_blob_store(file.data, file.size, digest, err);
    qd_bytes_release(&file);
    return ok;
}

static bool share_samples(qd_dataset *data, const qd_tensors *file, qd_error *err)
{
    qd_tensor tensor;
    const void *pixels = qd_tensors_find(file, "samples", &tensor, err);
    if (!pixels)
        return false;
    data->shape = (qd_shape){(int)tensor.dims[1], (int)tensor.dims[2], (int)tensor.dims[3]};
    if (tensor.type != QD_U8 || !tensor.dims[0] || !qd_shape_valid(data->shape))
        return qd_reject(err, "the samples have an unusable type or shape");
    data->samples = (qd_samples){
        .mem = data->backend->ops->share(data->backend, pixels, qd_tensor_bytes(&tensor), err),
        .type = QD_SAMPLE_BYTES,
        .count = (uint32_t)tensor.dims[0],
        .size = qd_shape_size(data->shape),
        .width = data->shape.width,
    };
    return data->samples.mem;
}

bool qd_dataset_open(qd_dataset *data, qd_backend *backend, const qd_digest *digest, qd_error *err)
{
    *data = (qd_dataset){.backend = backend, .scaling = "{\"scale\":127.5,\"offset\":127.5}"};
    qd_tensors file = {0};
    bool ok = qd_blob_map(&data->blob, digest, err) &&
              qd_tensors_parse(&file, data->blob.data, data->blob.size, err) &&
              qd_tensors_check_kind(&file, KIND, err) && share_samples(data, &file, err);
    qd_tensors_release(&file);
    if (!ok)
        qd_dataset_release(data);
    return ok || qd_wrap(err, "opening the data");
}

void qd_dataset_release(qd_dataset *data)
{
    if (data->samples.mem)
        data->backend->ops->free(data->backend, data->samples.mem);
    qd_mapping_release(&data->blob);
    *data = (qd_dataset){0};
}
