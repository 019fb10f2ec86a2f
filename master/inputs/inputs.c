#include "master/inputs/inputs.h"

#include "common/base/keys.h"
#include "common/grid/workload.h"
#include "common/score/meter.h"
#include "common/score/mixture.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device.h"
#include "master/inputs/features.h"

#include <stdlib.h>
#include <string.h>

enum { FEWEST_REFERENCE_SAMPLES = 10000 };

static void freeze_digest(qd_digest *recorded, const qd_digest *found, const char *what)
{
    if (*recorded->text && strcmp(recorded->text, found->text) != 0)
        qd_warn("the %s is not the one whose sha256 the config records, so results will differ",
                what);
    *recorded = *found;
}

/* The same samples for every seed, so that runs compare. */
static bool measure_reference(qd_inputs *inputs, const qd_config *config, qd_error *err)
{
    qd_batch_pick pick = {qd_key_for(0, 0, 0, QD_FOR_REFERENCE), 0, true};
    int count = QD_MIN((int)inputs->data.samples.count,
                       QD_MAX(FEWEST_REFERENCE_SAMPLES, config->master.score_sample_size));
    qd_meter meter;
    qd_moments *real = qd_meter_init(&meter, &inputs->extractor, &inputs->nets[QD_GENERATOR], err)
                           ? qd_meter_new_moments(&meter, err)
                           : NULL;
    bool ok = real && qd_meter_add_real(&meter, inputs->data.samples, pick, count, real, err);
    qd_meter_release(&meter);
    if (!ok) {
        free(real);
        return false;
    }
    return qd_reference_init(&inputs->reference, real, err) &&
           qd_reference_store(&inputs->reference, &inputs->blobs[QD_BLOB_REFERENCE], err);
}

/* In multiply-adds at the speed of a large matrix product, by which the other parts are slower
 * about as these factors say. An estimate, not a timing, so that equal runs score alike. */
int qd_score_period(const qd_config *config, const qd_inputs *inputs)
{
    const double extractor_slowdown = 4, double_slowdown = 30, share = 0.05;
    qd_workload workload = qd_workload_of(config, inputs->data.samples.count);
    double g = qd_net_cost(&inputs->nets[QD_GENERATOR]);
    double d = qd_net_cost(&inputs->nets[QD_DISCRIMINATOR]);
    double training = (double)workload.rows * workload.steps * config->trainer.population_size *
                          (3 * g + 2 * d + (g + 5 * d) / workload.discriminator_every) +
                      config->trainer.fitness_sample_size * 2 * (g + 3 * d);

    double features = inputs->extractor.features, fitted = fmin(features, QD_FIT_COMPONENTS);
    double measuring = g + extractor_slowdown * qd_net_cost(&inputs->extractor.model.net) +
                       double_slowdown * features * features / 2;
    double solving = 3 * pow(features, 3) + 15 * 6 * pow(fitted, 3);
    double scoring = config->score.score_sample_size * measuring + double_slowdown * solving;
    return (int)fmin(ceil(scoring / (share * training)), 1e6);
}

static bool prepare_scores(qd_inputs *inputs, qd_config *config, const qd_images *images,
                           qd_error *err)
{
    qd_digest *digest = &inputs->blobs[QD_BLOB_EXTRACTOR];
    const char *features = config->score.features.text;
    if (!qd_features_store(&config->score.features, images, &inputs->data,
                           &inputs->blobs[QD_BLOB_DATA], digest, err) ||
        !qd_extractor_open(&inputs->extractor, inputs->backend, digest, images->shape, err))
        return err->code == QD_BAD_INPUT
                   ? qd_wrap(err, "trainer.params.score.features: %s", features)
                   : false;
    freeze_digest(&config->score.sha256, digest, "feature extractor");
    const char *slash = strrchr(features, '/');
    snprintf(inputs->features, sizeof inputs->features, "%.255s@%.12s",
             slash ? slash + 1 : features, digest->text);
    if (!config->score.period)
        config->score.period = qd_score_period(config, inputs);
    qd_info("scores: FID on %d features of %s", inputs->extractor.features, inputs->features);
    return measure_reference(inputs, config, err);
}

bool qd_inputs_prepare(qd_inputs *inputs, qd_config *config, qd_error *err)
{
    *inputs = (qd_inputs){.backend = qd_cpu_open(err),
                          .scored = config->score.enabled || config->master.calculate_score};
    qd_digest *digest = &inputs->blobs[QD_BLOB_DATA];
    qd_images images = {0};
    bool ok = inputs->backend && qd_images_load(&images, config, err) &&
              qd_preset_gan(inputs->nets, config, images.shape, err) &&
              qd_dataset_store(images.pixels, images.count, images.shape, digest, err) &&
              qd_dataset_open(&inputs->data, inputs->backend, digest, err);
    if (ok) {
        qd_info("data: %u samples of %dx%dx%d, %s, from %s", images.count, images.shape.channels,
                images.shape.height, images.shape.width, images.labels ? "labelled" : "unlabelled",
                images.source.text);
        freeze_digest(&config->dataloader.sha256, digest, "data");
    }
    ok = ok && (!inputs->scored || prepare_scores(inputs, config, &images, err));
    qd_images_release(&images);
    return ok;
}

void qd_inputs_release(qd_inputs *inputs)
{
    qd_reference_release(&inputs->reference);
    qd_extractor_release(&inputs->extractor);
    qd_dataset_release(&inputs->data);
    qd_device_close(inputs->backend);
    inputs->backend = NULL;
}
