/* libFuzzer targets for the parsers. FUZZ_TARGET names one, and FUZZ_SEEDS the folder that seeds.py
 * filled. Each may refuse its input, but must not crash, hang, leak or misuse memory. */
#include "client/train/snapshot.h"
#include "common/base/blob.h"
#include "common/base/json.h"
#include "common/formats/scaling.h"
#include "common/model/serialize.h"
#include "common/protocol/metrics_row.h"
#include "kernels/cpu/cpu.h"
#include "master/clients/probe_results.h"
#include "master/data/download.h"
#include "master/data/load.h"
#include "master/mixture/proposals.h"
#include "master/rundir/checkpoint.h"
#include "master/rundir/metrics.h"
#include "master/rundir/metrics_history.h"

#include <stdlib.h>
#include <string.h>

static qd_error err;
static qd_path work, path;
static qd_backend *backend;
static qd_config config;
static const qd_grid grid = {2, 2, 4, 1};

static void require(bool ok)
{
    if (!ok) {
        fprintf(stderr, "%s\n", err.message);
        abort();
    }
}

/* Until the next call. */
static const char *in_work(const char *name)
{
    require(qd_path_format(&path, &err, "%s/%s", work.text, name));
    return path.text;
}

static const char *as_file(const char *name, const qd_bytes *input)
{
    require(qd_file_write(in_work(name), input->data, input->size, &err));
    return path.text;
}

/* What loads must also be written so that it loads again, to the same. */
static void fuzz_config(const qd_bytes *input)
{
    qd_bytes first = {0}, second = {0};
    if (qd_config_load(&config, as_file("config.yml", input), NULL, 0, &err)) {
        qd_config_write_yaml(&config, &first);
        qd_config_release(&config);
        require(qd_config_load(&config, as_file("config.yml", &first), NULL, 0, &err));
        qd_config_write_yaml(&config, &second);
        require(strcmp(qd_bytes_text(&first), qd_bytes_text(&second)) == 0 ||
                qd_fail(&err, "the config changes when it is written and read"));
    }
    qd_config_release(&config);
    qd_bytes_release(&first);
    qd_bytes_release(&second);
}

/* An order, a record and a hello. */
static void fuzz_messages(const qd_bytes *input)
{
    cJSON *json = qd_json_parse(qd_bytes_text(input), input->size, &err);
    qd_experiment_request order;
    qd_cell_metrics record;
    qd_probe_result result = qd_probe_result_at("127.0.0.1", 1);
    qd_experiment_request_from_json(&order, &config, json, &err);
    qd_experiment_request_release(&order);
    qd_config_release(&config);
    qd_cell_metrics_from_json(&record, json, grid.cells, &err);
    qd_probe_result_read(&result, &(qd_reply){.status = 200, .body = *input},
                         &(qd_probe_options){.token = {"token"}, .discovered = true}, "nonce");
    cJSON_Delete(json);
}

static void decode_a_sample(qd_scaling *scaling, const qd_model *model)
{
    if (!qd_scaling_read(scaling, model->scaling, model->sample, &err) || !scaling->columns)
        return;
    float *sample = calloc(qd_shape_size(model->sample), sizeof *sample);
    double *values = calloc(qd_scaling_value_count(scaling, model->sample), sizeof *values);
    qd_scaling_decode(scaling, model->sample, sample, values);
    free(sample);
    free(values);
}

static void fuzz_network(const qd_bytes *input)
{
    qd_model model = {0};
    qd_scaling scaling = {0};
    if (qd_model_load_generator(&model, backend, as_file("generator.safetensors", input), &err))
        decode_a_sample(&scaling, &model);
    qd_scaling_release(&scaling);
    qd_model_release(&model);
}

static void fuzz_state(const qd_bytes *input)
{
    static qd_context context;
    static atomic_bool stop;
    if (!context.backend) {
        qd_digest blobs[QD_BLOB_COUNT] = {0};
        require(qd_path_format(&path, &err, "%s/run/config.yml", getenv("FUZZ_SEEDS")) &&
                qd_config_load(&config, path.text, NULL, 0, &err) &&
                qd_data_load(&config, &blobs[QD_BLOB_DATA], &err));
        config.score.enabled = false;
        require(qd_context_init(&context, backend, &config, blobs, NULL, &stop, &err));
    }
    qd_snapshot_drop(qd_snapshot_restore(&context, 0, input, 0.5, &err));
}

static void open_dataset(const qd_digest *digest)
{
    qd_dataset data = {0};
    if (qd_dataset_open(&data, backend, digest, &err)) {
        float *sample = calloc(qd_shape_size(data.shape), sizeof *sample);
        qd_dataset_sample(&data, data.samples.count - 1, sample);
        free(sample);
    }
    qd_dataset_release(&data);
}

static void fuzz_blob(const qd_bytes *input)
{
    qd_digest digest;
    require(qd_blob_store(input->data, input->size, &digest, &err));
    open_dataset(&digest);
    require(qd_path_remove(in_work("cache"), &err));
}

static void load_path(const char *path)
{
    qd_digest digest;
    if (!*config.general.output_dir.text)
        require(qd_config_load(&config, NULL, NULL, 0, &err));
    require(qd_path_format(&config.dataloader.path, &err, "%s", path));
    if (qd_data_load(&config, &digest, &err))
        open_dataset(&digest);
    require(qd_path_remove(in_work("cache"), &err));
}

static void load_data(const char *name, const qd_bytes *input)
{
    load_path(as_file(name, input));
}

static void fuzz_idx(const qd_bytes *input)
{
    load_data("train-images-idx3-ubyte", input);
}

static void fuzz_cifar(const qd_bytes *input)
{
    load_data("data_batch_1.bin", input);
}

static void fuzz_npy(const qd_bytes *input)
{
    load_data("array.npy", input);
}

static void fuzz_table(const qd_bytes *input)
{
    load_data("table.csv", input);
}

static void fuzz_image(const qd_bytes *input)
{
    require(qd_folder_make(in_work("pictures"), &err));
    as_file("pictures/image.png", input);
    load_path(in_work("pictures"));
}

static void fuzz_zip(const qd_bytes *input)
{
    load_data("pictures.zip", input);
}

static void fuzz_npz(const qd_bytes *input)
{
    load_data("arrays.npz", input);
}

static void fuzz_tar(const qd_bytes *input)
{
    qd_path folder;
    require(qd_path_format(&folder, &err, "%s", in_work("unpacked")));
    qd_unpack(as_file("archive.tar", input), folder.text, &err);
    require(qd_path_remove(folder.text, &err));
}

static void fuzz_mixture(const qd_bytes *input)
{
    qd_mixture mixture;
    as_file("mixture.yml", input);
    qd_mixture_load(&mixture, work.text, &err);
    qd_mixture_release(&mixture);
}

/* Beside the seed run's generators, whose rows it then scores. */
static void fuzz_calibration(const qd_bytes *input)
{
    qd_mixture mixture;
    qd_scaling scaling = {0};
    qd_calibration calibration = {0};
    qd_proposals proposals = {0};
    qd_generators generators = {&mixture, backend};
    qd_path folder;
    require(qd_path_format(&folder, &err, "%s/calibrated", getenv("FUZZ_SEEDS")) &&
            qd_mixture_load(&mixture, folder.text, &err) &&
            qd_mixture_check(&mixture, backend, &generators.shape, &scaling, &err) &&
            qd_path_format(&path, &err, "%s/calibration.safetensors", folder.text) &&
            qd_file_write(path.text, input->data, input->size, &err));
    if (qd_calibration_load(&calibration, &mixture, &scaling, &err)) {
        uint8_t bins[QD_BINS] = {0};
        float score = 0;
        require(qd_proposals_init(&proposals, generators, &scaling, &calibration, 1, &err) &&
                qd_proposals_draw(&proposals, (qd_key){0}, &err));
        qd_proposals_decode(&proposals, false, NULL);
        qd_bin_row(calibration.edges, calibration.columns, proposals.values, bins);
        qd_calibration_score(&calibration, bins, 1, 1, &score);
    }
    qd_proposals_release(&proposals);
    qd_calibration_release(&calibration);
    qd_scaling_release(&scaling);
    qd_mixture_release(&mixture);
}

static void fuzz_metrics(const qd_bytes *input)
{
    qd_history history = {0};
    qd_metrics metrics;
    qd_history_read(&history, as_file("metrics.csv", input), grid, &err);
    qd_history_release(&history);
    require(qd_metrics_init(&metrics, work.text, grid, &err) &&
            qd_metrics_rewind(&metrics, 2, &err));
    qd_metrics_release(&metrics);
    require(qd_path_remove(metrics.path.text, &err) &&
            qd_path_remove(in_work("metrics.csv.old"), &err));
}

/* As the checksums, and then as the manifest behind checksums that hold. */
static void fuzz_checkpoint(const qd_bytes *input)
{
    qd_checkpoint checkpoint = {0};
    qd_bytes sums = {0};
    for (int line = 0; line < 5; line++)
        qd_bytes_printf(&sums, "%s  checkpoint.json\n",
                        qd_digest_of(input->data, input->size).text);
    require(qd_folder_make(in_work("checkpoint/iteration-1"), &err));
    as_file("checkpoint/iteration-1/checkpoint.json", input);
    for (int sound = 0; sound < 2; sound++) {
        as_file("checkpoint/iteration-1/SHA256SUMS", sound ? &sums : input);
        qd_checkpoint_find(&checkpoint, work.text, &err);
    }
    qd_checkpoint_release(&checkpoint);
    qd_bytes_release(&sums);
}

static const struct {
    const char *name;
    void (*run)(const qd_bytes *input);
} targets[] = {
    {"config", fuzz_config},
    {"messages", fuzz_messages},
    {"network", fuzz_network},
    {"state", fuzz_state},
    {"blob", fuzz_blob},
    {"idx", fuzz_idx},
    {"cifar", fuzz_cifar},
    {"npy", fuzz_npy},
    {"table", fuzz_table},
    {"image", fuzz_image},
    {"zip", fuzz_zip},
    {"npz", fuzz_npz},
    {"tar", fuzz_tar},
    {"mixture", fuzz_mixture},
    {"metrics", fuzz_metrics},
    {"checkpoint", fuzz_checkpoint},
    {"calibration", fuzz_calibration},
};

static size_t set_up(void)
{
    const char *name = getenv("FUZZ_TARGET"), *seeds = getenv("FUZZ_SEEDS");
    size_t chosen = 0;
    while (name && chosen < QD_COUNT(targets) && strcmp(targets[chosen].name, name) != 0)
        chosen++;
    require((name && seeds && chosen < QD_COUNT(targets)) ||
            qd_fail(&err, "set FUZZ_TARGET and FUZZ_SEEDS"));
    require(qd_path_format(&work, &err, "%s/work/%s", seeds, name) &&
            qd_folder_make(work.text, &err));
    setenv("QUADRILLE_CACHE", in_work("cache"), 1);
    qd_log_set_level(QD_LOG_ERROR);
    backend = qd_cpu_open(&err);
    require(backend);
    return chosen;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static size_t chosen;
    if (!backend)
        chosen = set_up();
    qd_bytes input = {0};
    qd_bytes_append(&input, data, size);
    targets[chosen].run(&input);
    qd_bytes_release(&input);
    return 0;
}
