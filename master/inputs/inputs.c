#include "master/inputs/inputs.h"

#include "common/grid/workload.h"
#include "common/wire/blob.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device.h"
#include "master/data/load.h"
#include "master/inputs/features.h"
#include "master/scoring/setup.h"

#include <string.h>

static bool prepare_scores(qd_inputs *inputs, qd_config *config, qd_error *err)
{
    qd_path choice = qd_scoring_choice(config);
    qd_digest *digest = &inputs->blobs[QD_BLOB_EXTRACTOR];
    /* A run that resumes on another computer keeps its extractor, which would differ there. */
    *digest = config->score.sha256;
    bool kept = config->general.resuming && !qd_scoring_uses_onnx(config) && *digest->text &&
                qd_blob_present(digest);
    if (!kept &&
        !qd_features_store(&choice, &inputs->data, &inputs->blobs[QD_BLOB_DATA], digest, err))
        return err->code == QD_BAD_INPUT
                   ? qd_wrap(err, "trainer.params.score.features: %s", choice.text)
                   : false;
    return qd_scoring_set_up(inputs, config, &choice, err);
}

static void describe_data(const qd_dataset *data)
{
    qd_shape shape = data->shape;
    uint32_t count = data->samples.count;
    char classes[32] = "unlabelled";
    if (data->classes)
        snprintf(classes, sizeof classes, "in %d classes", data->classes);
    if (shape.sequence)
        qd_info("data: %u sequences of %d steps with %d values", count, shape.height, shape.width);
    else if (qd_shape_is_image(shape))
        qd_info("data: %u %s images of %dx%d, %s", count, shape.channels == 1 ? "grey" : "RGB",
                shape.width, shape.height, classes);
    else
        qd_info("data: %u rows of %d values", count, data->samples.size);
}

static bool prepare(qd_inputs *inputs, qd_config *config, bool scored, qd_error *err)
{
    *inputs = (qd_inputs){.backend = qd_cpu_open(err), .scored = scored};
    qd_digest *digest = &inputs->blobs[QD_BLOB_DATA];
    if (!inputs->backend || !qd_data_load(config, digest, err) ||
        !qd_dataset_open(&inputs->data, inputs->backend, digest, err))
        return false;
    describe_data(&inputs->data);
    qd_digest *recorded = &config->dataloader.sha256;
    if (*recorded->text && strcmp(recorded->text, digest->text) != 0)
        qd_warn("the data is not the one whose sha256 the config records, so results will differ");
    *recorded = *digest;
    qd_config_fit_to_data(config, inputs->data.shape, inputs->data.samples.count);
    return qd_preset_gan(inputs->nets, config, inputs->data.shape, err) &&
           (!scored || prepare_scores(inputs, config, err));
}

bool qd_inputs_prepare(qd_inputs *inputs, qd_config *config, qd_error *err)
{
    return prepare(inputs, config, config->score.enabled || config->master.calculate_score, err);
}

bool qd_inputs_prepare_scoring(qd_inputs *inputs, qd_config *config, qd_error *err)
{
    return prepare(inputs, config, true, err);
}

void qd_inputs_release(qd_inputs *inputs)
{
    qd_reference_release(&inputs->reference);
    qd_extractor_release(&inputs->extractor);
    qd_dataset_release(&inputs->data);
    qd_device_close(inputs->backend);
    inputs->backend = NULL;
}
