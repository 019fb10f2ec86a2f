#include "master/eval/setup.h"

#include "common/base/blob.h"
#include "common/base/parallel.h"
#include "common/gpu/first_use.h"
#include "common/grid/workload.h"
#include "common/model/residual.h"
#include "kernels/device/device.h"
#include "master/clients/local.h"
#include "master/eval/ensemble.h"
#include "master/eval/feature_stats.h"
#include "master/eval/pretrained.h"

#include <string.h>
#include <strings.h>

#define FEATURES_KEY "trainer.params.score.features"

enum { FEWEST_REFERENCE_SAMPLES = 10000 };

bool qd_scoring_uses_onnx(const qd_config *config)
{
    const char *dot = strrchr(config->score.features.text, '.');
    return dot && strcasecmp(dot, ".onnx") == 0;
}

static bool names_resnet(const qd_config *config)
{
    return strcmp(config->score.features.text, QD_PRETRAINED_FEATURES) == 0;
}

bool qd_scoring_is_costly(const qd_config *config)
{
    return qd_scoring_uses_onnx(config) || names_resnet(config);
}

bool qd_scoring_is_separate(const qd_inputs *inputs, const qd_config *config)
{
    return qd_scoring_uses_onnx(config) || inputs->pretrained ||
           qd_inputs_hold_out_pictures(inputs);
}

qd_path qd_scoring_choice(const qd_config *config)
{
    return qd_scoring_is_costly(config) ? (qd_path){"auto"} : config->score.features;
}

static bool needs_classes(const qd_config *config)
{
    return config->score.type == QD_BY_INCEPTION_SCORE ||
           qd_ensemble_criterion(config) != QD_BY_FID;
}

/* Only a new run or a command that names it fails without the weights. */
bool qd_scoring_find_pretrained(qd_inputs *inputs, qd_config *config, qd_error *err)
{
    bool pictures = qd_shape_is_image(inputs->data.shape), named = names_resnet(config);
    bool suits = strcmp(config->score.features.text, "auto") == 0 &&
                 qd_residual_suits(inputs->data.shape) && *config->dataloader.path.text &&
                 config->trainer.name == QD_TRAINER_QUADRILLE && !needs_classes(config);
    if (named && (!pictures || needs_classes(config)))
        return qd_reject(err, FEATURES_KEY ": " QD_PRETRAINED_FEATURES " %s; use auto",
                         pictures ? "predicts none of the data's classes, and so serves only fid"
                                  : "takes pictures");
    if (!config->master.calculate_score || !(named || suits))
        return true;
    qd_digest digest;
    inputs->pretrained = qd_pretrained_fetch(&digest, err);
    if (inputs->pretrained) {
        config->score.features = (qd_path){QD_PRETRAINED_FEATURES};
        config->score.sha256 = digest;
    } else if (err->code == QD_BAD_INPUT && (suits || config->general.resuming)) {
        qd_warn("the scores are on weak features, which can rate bad pictures well: %s",
                err->message);
        return true;
    }
    return inputs->pretrained ||
           qd_wrap(err, FEATURES_KEY ": " QD_PRETRAINED_FEATURES
                                     " is missing, and auto would do without");
}

static qd_features_name name_of(const char *features, const qd_digest *digest)
{
    qd_features_name name;
    const char *slash = strrchr(features, '/');
    snprintf(name.text, sizeof name.text, "%.255s@%.12s", slash ? slash + 1 : features,
             digest->text);
    return name;
}

qd_features_name qd_scoring_name(const qd_inputs *inputs, const qd_config *config)
{
    if (names_resnet(config) && !inputs->pretrained) {
        qd_features_name guide;
        snprintf(guide.text, sizeof guide.text, "%s", inputs->features);
        return guide;
    }
    return name_of(config->score.features.text, &config->score.sha256);
}

/* The fewest iterations between scores that keep them under 5% of the work. That is counted in
 * multiply-adds at the speed of a large matrix product, by which the other parts are slower about
 * as these factors say. An estimate, not a timing, so that equal runs score alike. */
static int cheap_period(const qd_config *config, const qd_inputs *inputs)
{
    const double extractor_slowdown = 4, double_slowdown = 30, share = 0.05;
    qd_workload workload = qd_workload_of(config, inputs->data.samples.count);
    double g = qd_net_cost(&inputs->nets[QD_GENERATOR]);
    double d = qd_net_cost(&inputs->nets[QD_DISCRIMINATOR]);
    double training = (double)workload.rows * workload.steps * config->trainer.population_size *
                          (3 * g + 2 * d + (g + 5 * d) / workload.discriminator_every) +
                      config->trainer.fitness_sample_size * 2 * (g + 3 * d);

    double features = inputs->extractor.features, fitted = inputs->reference.size;
    double measuring =
        g + extractor_slowdown * qd_net_cost(&inputs->extractor.model.net) + features * features;
    double solving =
        1.5 * pow(features, 3) + 5 * fitted * features * features + 90 * pow(fitted, 3);
    double scoring = config->score.score_sample_size * measuring + double_slowdown * solving;
    return (int)fmin(ceil(scoring / (share * training)), 1e6);
}

/* The model is kept as a blob, so that the file need not outlast the run. */
static bool try_onnx(const qd_inputs *inputs, const qd_config *config, qd_digest *digest,
                     qd_error *err)
{
    qd_mapping file = {0};
    qd_extractor model = {0};
    bool ok = qd_file_map(&file, config->score.features.text, err) &&
              qd_blob_store(file.data, file.size, digest, err) &&
              qd_extractor_open_onnx(&model, inputs->backend, digest, inputs->data.shape, 1, err);
    if (ok)
        qd_info("final scores: on %d features of %s", model.features,
                name_of(config->score.features.text, digest).text);
    qd_extractor_release(&model);
    qd_mapping_release(&file);
    return ok;
}

static bool check_criteria(const qd_inputs *inputs, const qd_config *config, qd_error *err)
{
    const qd_score_settings *score = &config->score;
    if (score->optimize_mixture.es_generations && !(score->enabled && qd_evolves_at_end(score)))
        qd_info("trainer.params.optimize_mixture has no effect without mixture_optimizer: es and "
                "score.enabled");
    const char *key = score->type == QD_BY_INCEPTION_SCORE
                          ? "trainer.params.score.type"
                          : "ensemble_optimization.params.fitness_metric";
    if (!inputs->extractor.classes && needs_classes(config))
        return qd_reject(err,
                         "%s: it needs features that predict classes, as those of labelled images "
                         "do, and %s does not; use fid",
                         key, inputs->features);
    return qd_ensemble_check(&config->master.ensemble, err);
}

static bool measure_reference(qd_inputs *inputs, const qd_config *config, qd_error *err)
{
    int count = QD_MIN((int)inputs->data.samples.count,
                       QD_MAX(FEWEST_REFERENCE_SAMPLES, config->master.score_sample_size));
    qd_moments *real =
        qd_measure(&inputs->extractor, qd_sample_source_of_data(&inputs->data, 0, count), NULL, 0,
                   qd_core_count(), err);
    return real && qd_reference_init(&inputs->reference, real, err) &&
           qd_reference_store(&inputs->reference, &inputs->blobs[QD_BLOB_REFERENCE], err);
}

bool qd_scoring_set_up(qd_inputs *inputs, qd_config *config, const qd_path *choice, qd_error *err)
{
    bool onnx = qd_scoring_uses_onnx(config);
    qd_digest digest = inputs->blobs[QD_BLOB_EXTRACTOR];
    snprintf(inputs->features, sizeof inputs->features, "%s", name_of(choice->text, &digest).text);
    if (!qd_extractor_open(&inputs->extractor, inputs->backend, &digest, inputs->data.shape, err) ||
        (onnx && !try_onnx(inputs, config, &digest, err)))
        return err->code == QD_BAD_INPUT
                   ? qd_wrap(err, FEATURES_KEY ": %s", config->score.features.text)
                   : false;
    if (!qd_scoring_is_costly(config))
        config->score.features = *choice;
    if (names_resnet(config))
        digest = config->score.sha256;
    if (inputs->pretrained)
        qd_info("final scores: on the features of %s", qd_scoring_name(inputs, config).text);
    if (*config->score.sha256.text && strcmp(config->score.sha256.text, digest.text) != 0)
        qd_warn("the feature extractor is not the one whose sha256 the config records, so scores "
                "will differ");
    config->score.sha256 = digest;
    qd_info("%s: on %d features of %s", onnx || inputs->pretrained ? "weights and ranks" : "scores",
            inputs->extractor.features, inputs->features);
    if (!check_criteria(inputs, config, err) || !measure_reference(inputs, config, err))
        return false;
    if (!config->score.period)
        config->score.period = cheap_period(config, inputs);
    return true;
}

/* Without TF32, as the real samples were measured on the CPU. */
bool qd_scoring_use_device(qd_inputs *inputs, const char *device, qd_error *err)
{
    char why[sizeof err->message];
    if (!inputs->scored)
        return true;
    qd_path master, client;
    if (!qd_path_of_self(&master, err) || !qd_local_program_beside(&client, master.text, err))
        return false;
    qd_backend *gpu = qd_device_open_checked(device, client.text, why, sizeof why, err);
    if (!gpu)
        return false;
    bool wanted = qd_device_is_gpu(gpu);
    qd_gpu_extractor *on_gpu = wanted ? qd_alloc(1, sizeof *on_gpu, err) : NULL;
    if (!on_gpu) {
        qd_device_close(gpu);
        return !wanted;
    }
    *on_gpu = (qd_gpu_extractor){PTHREAD_MUTEX_INITIALIZER, gpu};
    inputs->extractor.on_gpu = on_gpu;
    on_gpu->failed = !gpu->ops->configure(gpu, (qd_backend_settings){1, 1, true}, err) ||
                     !qd_extractor_open(&on_gpu->extractor, gpu, &inputs->blobs[QD_BLOB_EXTRACTOR],
                                        inputs->data.shape, err);
    if (!on_gpu->failed)
        qd_info("measuring generators on %s", gpu->name);
    return !on_gpu->failed;
}
