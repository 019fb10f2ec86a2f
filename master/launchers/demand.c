#include "master/launchers/demand.h"

#include "common/config/stages.h"
#include "common/grid/grid.h"
#include "common/grid/workload.h"
#include "common/model/presets.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/eval/setup.h"

#include <math.h>
#include <string.h>

#define MB 1048576.0

/* What does not grow with the networks: the programs and their libraries, an extractor, a report.
 * Those for CUDA's libraries and for ONNX Runtime are guesses. */
enum { CLIENT_MB = 192, MASTER_MB = 256, CUDA_MB = 3072, ONNX_MB = 2048, SPARE_DISK_MB = 512 };
/* A client has room for the whole grid while that takes no more than a core's usual share. */
enum { WHOLE_GRID_MB = 2048, MOST_MB = 1 << 26, IMAGE_FEATURES = 256 };
/* Fitness and scores take their samples in batches of their own. */
enum { FEWEST_ROWS = 128 };

/* In bytes. */
typedef struct {
    double version; /* a cell's networks with their optimizer state, and its samples' moments */
    double worker;  /* what a thread steps a cell in */
    double scorer;  /* what a thread of the master's runs a generator in */
    int neighbourhood;
} sizes;

static double activation_words(const qd_net *net)
{
    /* A recurrent layer also keeps its gates and its state. */
    enum { RECURRENT_FACTOR = 8 };
    double words = qd_shape_size(net->input);
    for (const qd_layer *layer = net->layers; layer < net->layers + net->count; layer++)
        words += (double)qd_shape_size(layer->out) *
                 (layer->tensors[QD_RECURRENT_WEIGHT].name ? RECURRENT_FACTOR : 1);
    /* Half of a residual network's layers work in place, or are soon done with. */
    return qd_net_is_sequential(net) ? words : words / 2;
}

/* The master cannot ask the client's own plan, so a test checks that these stay above it. */
static bool measure(sizes *s, const qd_config *config, int cells, const qd_dataset *data,
                    qd_error *err)
{
    enum { PENALTY_FACTOR = 2 }; /* a penalty also keeps gradients, and theirs */
    enum { RESNET_FACTOR = 16 }; /* of its inner images, against its features */
    qd_shape sample = data->shape;
    qd_net nets[QD_ROLE_COUNT];
    if (!qd_preset_gan(nets, config, data, err))
        return false;
    int radius = config->grid.radius, population = qd_trainer_population(&config->trainer);
    double rows = QD_MAX(qd_workload_of(config, data->samples.count).rows, FEWEST_ROWS);
    bool raw = !qd_shape_is_image(sample) || strcmp(config->score.features.text, "raw") == 0;
    double features =
        raw && qd_shape_size(sample) <= QD_MAX_FEATURES ? qd_shape_size(sample) : IMAGE_FEATURES;
    double moments = config->score.enabled || config->master.calculate_score
                         ? sizeof(double) * features * features
                         : 0;
    double generator = (double)nets[QD_GENERATOR].words;
    double discriminator = (double)nets[QD_DISCRIMINATOR].words;
    double mutants = qd_trainer_uses_gradients(&config->trainer)
                         ? 0
                         : 2.0 * config->trainer.population_size * (generator + discriminator);
    double activations = activation_words(&nets[QD_GENERATOR]) +
                         (qd_trainer_penalises(&config->trainer) ? PENALTY_FACTOR : 1) *
                             activation_words(&nets[QD_DISCRIMINATOR]);
    if (nets[QD_DISCRIMINATOR].pretrained)
        activations += RESNET_FACTOR * qd_shape_size(qd_pretrained_shape(sample));
    s->neighbourhood = QD_MIN(cells, 2 * radius * (radius + 1) + 1);
    s->version = sizeof(float) * population * (4 * generator + 3 * discriminator) + moments;
    s->worker =
        (s->neighbourhood + 2) * s->version +
        sizeof(float) *
            (mutants + population * rows *
                           (3 * activations + 2.0 * s->neighbourhood * qd_shape_size(sample)));
    s->scorer = s->version + sizeof(float) * FEWEST_ROWS * activations;
    return true;
}

/* Beside the versions that it plans for, a client has one of each cell on the wire. */
static double client_bytes(const sizes *s, qd_job_size job, int hosted)
{
    int guests = QD_MIN(job.cells - hosted, hosted * (s->neighbourhood - 1));
    int workers = job.gpu ? 0 : QD_MIN(QD_MAX(1, job.threads), hosted);
    return (CLIENT_MB + job.gpu * CUDA_MB) * MB + (5 * hosted + 3 * guests) * s->version +
           workers * s->worker;
}

static double job_bytes(const sizes *s, const qd_config *config, qd_job_size job)
{
    double grid = client_bytes(s, job, job.cells);
    int share = (job.cells + job.clients - 1) / job.clients;
    /* A client takes over the cells of those that are lost or late. */
    if (!job.whole_run)
        return fmax(client_bytes(s, job, QD_MIN(2 * share, job.cells)),
                    fmin(grid, WHOLE_GRID_MB * MB));
    bool may_be_costly =
        qd_scoring_is_costly(config) || (config->network.name == QD_NETWORK_RESIDUAL &&
                                         strcmp(config->score.features.text, "auto") == 0);
    double master = (MASTER_MB + job.gpu * CUDA_MB + may_be_costly * ONNX_MB) * MB +
                    2 * job.cells * s->version + QD_MAX(1, job.threads) * s->scorer;
    return master + (job.gpu ? job.clients * client_bytes(s, job, share) : grid);
}

static void raise_to(int *megabytes, double bytes)
{
    *megabytes = (int)fmin(fmax(*megabytes, ceil(bytes / MB)), MOST_MB);
}

bool qd_demand_raise(qd_demand *demand, const qd_config *config, qd_job_size job,
                     const qd_dataset *data, qd_error *err)
{
    double stored = (double)data->blob.size;
    qd_stage_view stage = {0};
    do {
        sizes s;
        qd_stage_at(config, stage.end + 1, &stage);
        if (!measure(&s, &stage.config, job.cells, data, err))
            return false;
        /* A client plans with seven eighths of what it has. */
        raise_to(&demand->memory_mb, stored + job_bytes(&s, config, job) * 8 / 7);
    } while (stage.end < config->trainer.n_iterations);
    raise_to(&demand->disk_mb, stored + SPARE_DISK_MB * MB);
    return true;
}

bool qd_demand_raise_for_data(qd_demand *demand, const qd_config *config, qd_job_size job,
                              qd_error *err)
{
    qd_dataset data = {0};
    qd_backend *backend = qd_cpu_open(err);
    qd_config fitted = *config;
    bool ok = backend && qd_dataset_open(&data, backend, &config->dataloader.sha256, err) &&
              qd_config_fit_to_data(&fitted, &data, err) &&
              qd_demand_raise(demand, &fitted, job, &data, err);
    qd_dataset_release(&data);
    qd_device_close(backend);
    return ok;
}
