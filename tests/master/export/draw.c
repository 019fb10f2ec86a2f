/* draw GENERATOR OUTPUT [COPY]: saves some noise, and what Quadrille makes of it in the networks'
 * units and in the data's, for the check that compares ONNX Runtime and PyTorch with that. COPY
 * gets the generator as Quadrille writes it. */
#include "common/formats/scaling.h"
#include "common/model/serialize.h"
#include "common/net/sampler.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"

#include <stdlib.h>

enum { ROWS = 133 };

static bool save(const qd_model *model, const qd_sampler *sampler, const qd_scaling *scaling,
                 const char *path, qd_error *err)
{
    qd_backend *backend = model->backend;
    int size = qd_shape_size(model->sample), noise_size = qd_shape_size(model->net.input);
    int values = qd_scaling_value_count(scaling, model->sample);
    float *raw = qd_alloc(ROWS, size * sizeof *raw, err);
    double *samples = qd_alloc(ROWS, values * sizeof *samples, err);
    qd_bytes file = {0};
    bool ok =
        raw && samples && backend->ops->download(backend, raw, sampler->samples, ROWS * size, err);
    if (ok) {
        for (int row = 0; row < ROWS; row++)
            qd_scaling_decode(scaling, model->sample, raw + row * size, samples + row * values);
        qd_tensor_writer writer;
        qd_writer_init(&writer, "drawn");
        qd_writer_host(&writer, &(qd_tensor){"samples", QD_F64, 2, {ROWS, values}}, samples);
        qd_writer_host(&writer, &(qd_tensor){"raw", QD_F32, 2, {ROWS, size}}, raw);
        qd_writer_device(&writer, &(qd_tensor){"noise", QD_F32, 2, {ROWS, noise_size}}, backend,
                         sampler->noise);
        if (sampler->host_labels)
            qd_writer_host(&writer, &(qd_tensor){"class", QD_F32, 1, {ROWS}}, sampler->host_labels);
        ok =
            qd_writer_finish(&writer, &file, err) && qd_file_write(path, file.data, file.size, err);
    }
    qd_bytes_release(&file);
    free(raw);
    free(samples);
    return ok;
}

static bool copy(const qd_model *model, const char *path, qd_error *err)
{
    qd_bytes file = {0};
    char *scaling = cJSON_PrintUnformatted(model->scaling);
    bool ok = (scaling || qd_fail(err, "out of memory")) &&
              qd_network_encode(&file, "generator", &model->net, model->sample, scaling,
                                model->backend, model->parameters, err) &&
              qd_file_write(path, file.data, file.size, err);
    cJSON_free(scaling);
    qd_bytes_release(&file);
    return ok;
}

int main(int argc, char **argv)
{
    qd_error err = {QD_BAD_INPUT, "usage: draw GENERATOR OUTPUT [COPY]"};
    qd_arena arena = {.backend = qd_cpu_open(&err)};
    qd_model model = {0};
    qd_scaling scaling = {0};
    qd_sampler sampler;
    bool ok = (argc == 3 || argc == 4) && arena.backend &&
              qd_model_load_generator(&model, arena.backend, argv[1], &err) &&
              qd_scaling_read(&scaling, model.scaling, model.sample, &err);
    if (ok)
        qd_sampler_init(&sampler, &arena, &model.net, ROWS);
    ok = ok && qd_arena_check(&arena, &err);
    if (ok)
        qd_sampler_draw(&sampler, model.parameters, (qd_key){1, 2}, ROWS);
    ok = ok && save(&model, &sampler, &scaling, argv[2], &err) &&
         (argc == 3 || copy(&model, argv[3], &err));
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    qd_scaling_release(&scaling);
    qd_model_release(&model);
    qd_arena_release(&arena);
    qd_device_close(arena.backend);
    return !ok;
}
