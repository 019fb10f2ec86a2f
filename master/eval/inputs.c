#include "master/eval/inputs.h"

#include "common/base/blob.h"
#include "common/base/json.h"
#include "common/grid/region_plan.h"
#include "common/grid/workload.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/data/load.h"
#include "master/eval/features.h"
#include "master/eval/pretrained.h"
#include "master/eval/setup.h"
#include "master/eval/table_scores.h"

#include <string.h>

static bool prepare_scores(qd_inputs *inputs, qd_config *config, qd_error *err)
{
    enum { USUAL_SAMPLES = 10000, PRETRAINED_SAMPLES = 1000 };
    if (!qd_scoring_find_pretrained(inputs, config, err))
        return false;
    if (!config->master.score_sample_size)
        config->master.score_sample_size = inputs->pretrained ? PRETRAINED_SAMPLES : USUAL_SAMPLES;
    qd_path choice = qd_scoring_choice(config);
    qd_digest *digest = &inputs->blobs[QD_BLOB_EXTRACTOR];
    /* A run that resumes on another computer keeps its extractor, which would differ there. */
    *digest = qd_scoring_is_costly(config) ? config->score.kept : config->score.sha256;
    bool kept = config->general.resuming && *digest->text && qd_blob_present(digest);
    qd_features_resolve(&choice, &inputs->data);
    if (!kept &&
        !qd_features_store(&choice, &inputs->data, &inputs->blobs[QD_BLOB_DATA], digest, err))
        return err->code == QD_BAD_INPUT
                   ? qd_wrap(err, "trainer.params.score.features: %s", choice.text)
                   : false;
    qd_mapping file = {0};
    bool ok = qd_blob_map(&file, digest, err);
    qd_bytes_append(&inputs->extractor_file, file.data, file.size);
    qd_mapping_release(&file);
    return ok && qd_bytes_check(&inputs->extractor_file, err) &&
           qd_scoring_set_up(inputs, config, &choice, err);
}

/* A mistake in these settings must show before the training, not after it. */
static bool prepare_held_out(qd_inputs *inputs, const qd_config *config, qd_error *err)
{
    enum { FEWEST_HELD_OUT = 20 };
    qd_digest *digest = &inputs->test_blob;
    int target = 0;
    if (!qd_table_scores_target(config, &inputs->data, &target, err) ||
        !qd_data_load_test(config, &inputs->data, digest, err) ||
        (*digest->text && !qd_dataset_open(&inputs->test, inputs->backend, digest, err)))
        return false;
    if (qd_inputs_hold_out_pictures(inputs) && inputs->test.samples.count < FEWEST_HELD_OUT) {
        qd_warn("scores need %d held-out pictures and there are %u, so they are against the "
                "training pictures",
                FEWEST_HELD_OUT, inputs->test.samples.count);
        qd_dataset_release(&inputs->test);
    }
    return true;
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
        qd_info("data: %u %s images of %dx%d, %s", count,
                qd_channels_label_of(shape.channels, strstr(data->scaling, "\"alpha\":true")).text,
                shape.width, shape.height, classes);
    else if (data->rows)
        qd_info("data: %u rows, as %d levels and ranks each", count, data->samples.size);
    else
        qd_info("data: %u rows of %d values", count, data->samples.size);
    if (data->classes)
        qd_info("data: numbered from 0, the %s",
                qd_classes_label_of(qd_dataset_classes(data), 0).text);
}

static bool prepare(qd_inputs *inputs, qd_config *config, bool scored, qd_error *err)
{
    *inputs = (qd_inputs){.backend = qd_cpu_open(err), .scored = scored};
    qd_digest *digest = &inputs->blobs[QD_BLOB_DATA];
    if (!inputs->backend || !qd_data_open(&inputs->data, inputs->backend, config, digest, err))
        return false;
    describe_data(&inputs->data);
    qd_digest *recorded = &config->dataloader.sha256;
    if (*recorded->text && strcmp(recorded->text, digest->text) != 0)
        qd_warn("the data is not the one whose sha256 the config records, so results will differ");
    *recorded = *digest;
    return qd_config_fit_to_data(config, &inputs->data, err) &&
           qd_preset_gan(inputs->nets, config, &inputs->data, err) &&
           (!scored ||
            (prepare_held_out(inputs, config, err) && prepare_scores(inputs, config, err)));
}

static void note_unused_penalties(const qd_trainer_settings *trainer)
{
    const double weights[] = {trainer->r1_weight, trainer->r2_weight};
    for (int i = 0; i < 2 && !qd_trainer_uses_gradients(trainer); i++)
        if (weights[i] > 0)
            qd_info("trainer.params.r%d_weight has no effect, as the trainer %s uses no gradients",
                    i + 1, qd_trainer_name_text(trainer->name));
}

/* The names go into each order and each network's header, whose sizes are limited. */
static bool check_classes(const qd_inputs *inputs, qd_error *err)
{
    enum { MOST_NAME_BYTES = 1 << 20 };
    if (!inputs->nets[QD_DISCRIMINATOR].classes.count && inputs->data.classes > 1)
        qd_info("these networks take no class, so the labels serve only the scores; "
                "docs/pictures.md says which do");
    if (!inputs->nets[QD_DISCRIMINATOR].classes.count)
        return true;
    if (!inputs->nets[QD_GENERATOR].classes.count)
        qd_warn(
            "network.discriminator takes a class and network.generator does not, so the generator "
            "cannot match the class that its samples are judged by; give it an embedding too");
    qd_bytes text = {0};
    qd_json_emit(cJSON_Duplicate(inputs->data.class_names, true), &text);
    bool ok = qd_bytes_check(&text, err) &&
              (text.size <= MOST_NAME_BYTES ||
               qd_reject(err,
                         "the names of the data's %d classes take over 1 MB, which is too much for "
                         "a network with an embedding",
                         inputs->data.classes));
    qd_bytes_release(&text);
    return ok;
}

static bool fetch_for_discriminator(qd_inputs *inputs, qd_error *err)
{
    return !inputs->nets[QD_DISCRIMINATOR].pretrained ||
           qd_pretrained_fetch(&inputs->blobs[QD_BLOB_PRETRAINED], err) ||
           qd_wrap(err, "the discriminator needs a pretrained network");
}

bool qd_inputs_prepare(qd_inputs *inputs, qd_config *config, qd_error *err)
{
    note_unused_penalties(&config->trainer); /* before a table's defaults set them */
    return prepare(inputs, config, config->score.enabled || config->master.calculate_score, err) &&
           qd_regions_check(config, &inputs->data, inputs->nets[QD_DISCRIMINATOR].classes.count,
                            err) &&
           check_classes(inputs, err) && fetch_for_discriminator(inputs, err);
}

bool qd_inputs_prepare_scoring(qd_inputs *inputs, qd_config *config, qd_error *err)
{
    return prepare(inputs, config, true, err);
}

bool qd_inputs_are_intact(const qd_inputs *inputs)
{
    return qd_blob_is_intact(&inputs->data.blob, &inputs->blobs[QD_BLOB_DATA]);
}

static bool check_unchanged(const qd_digest *found, const qd_digest *wanted, qd_error *err)
{
    return strcmp(found->text, wanted->text) == 0 ||
           qd_fail(err, "the original has changed since the run began; put it back, and resume");
}

/* A blob that was only removed lives on in its mapping. */
static bool restore_data(qd_inputs *inputs, const qd_config *config, qd_error *err)
{
    const qd_digest *wanted = &inputs->blobs[QD_BLOB_DATA];
    qd_digest found;
    if (qd_inputs_are_intact(inputs))
        return qd_blob_put(inputs->data.blob.data, inputs->data.blob.size, wanted, err);
    qd_warn("the data in the master's cache has been damaged, so it is decoded again");
    if (!qd_data_load(config, &found, err) || !check_unchanged(&found, wanted, err))
        return false;
    cJSON *class_names = inputs->data.class_names;
    inputs->data.class_names = NULL;
    qd_dataset_release(&inputs->data);
    bool opened = qd_dataset_open(&inputs->data, inputs->backend, wanted, err);
    inputs->data.class_names = class_names;
    return opened &&
           qd_preset_gan(inputs->nets, config, &inputs->data, err); /* they borrow from it */
}

static bool restore_onnx_model(const qd_config *config, qd_error *err)
{
    qd_mapping file = {0};
    qd_digest found;
    bool ok = !qd_scoring_uses_onnx(config) || qd_blob_present(&config->score.sha256) ||
              (qd_file_map(&file, config->score.features.text, err) &&
               qd_blob_store(file.data, file.size, &found, err) &&
               check_unchanged(&found, &config->score.sha256, err));
    qd_mapping_release(&file);
    return ok;
}

bool qd_inputs_restore(qd_inputs *inputs, const qd_config *config, qd_error *err)
{
    const qd_bytes *extractor = &inputs->extractor_file, *regions = &inputs->regions_file;
    qd_digest same;
    if (!restore_data(inputs, config, err))
        return qd_wrap(err, "restoring the data in the cache");
    if (!fetch_for_discriminator(inputs, err) ||
        (regions->size && !qd_blob_store(regions->data, regions->size, &same, err)))
        return false;
    return !inputs->scored ||
           (qd_blob_store(extractor->data, extractor->size, &same, err) &&
            qd_reference_store(&inputs->reference, &same, err) && restore_onnx_model(config, err) &&
            (!inputs->pretrained || qd_pretrained_fetch(&same, err))) ||
           qd_wrap(err, "restoring the feature extractor in the cache");
}

void qd_inputs_release(qd_inputs *inputs)
{
    qd_bytes_release(&inputs->extractor_file);
    qd_bytes_release(&inputs->regions_file);
    qd_regions_release(&inputs->regions);
    qd_reference_release(&inputs->reference);
    qd_extractor_release(&inputs->extractor);
    qd_dataset_release(&inputs->data);
    qd_dataset_release(&inputs->test);
    qd_device_close(inputs->backend);
    inputs->backend = NULL;
}
