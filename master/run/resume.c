#include "master/run/resume.h"

#include "common/base/blob.h"
#include "common/base/text.h"
#include "common/config/keys.h"
#include "common/config/value.h"

#include <string.h>

#define EXTRACTOR "%s/checkpoint/extractor.safetensors"

static bool is_fixed(const char *key)
{
    static const char *const fixed[] = {"trainer.name",
                                        "trainer.params.population_size",
                                        "trainer.params.score.features",
                                        "grid.size",
                                        "grid.topology",
                                        "grid.radius",
                                        "grid.regions",
                                        "grid.shared_start",
                                        "grid.shared_iterations",
                                        "general.seed",
                                        NULL};
    static const char *const losses[] = {"network.loss", "network.randomized", NULL};
    return qd_name_index(fixed, key) >= 0 ||
           (qd_key_within(key, "network") && qd_name_index(losses, key) < 0);
}

static void write_setting(const qd_config *config, const qd_setting *row, qd_bytes *out)
{
    if (row->codec)
        row->codec->write(config, 0, out);
    else if (row->size)
        qd_value_write(row, (const char *)config + row->offset, out);
}

static bool check_setting(const qd_config *was, const qd_config *now, const qd_setting *row,
                          qd_error *err)
{
    qd_bytes before = {0}, after = {0};
    write_setting(was, row, &before);
    write_setting(now, row, &after);
    bool same = strcmp(qd_bytes_text(&before), qd_bytes_text(&after)) == 0;
    if (!same && row->codec)
        qd_error_set(err, QD_BAD_INPUT, "%s cannot change when a run is resumed", row->key);
    else if (!same)
        qd_error_set(err, QD_BAD_INPUT, "%s cannot change from %s to %s when a run is resumed",
                     row->key, qd_bytes_text(&before), qd_bytes_text(&after));
    qd_bytes_release(&before);
    qd_bytes_release(&after);
    return same;
}

static bool check_settings(qd_config *was, qd_config *now, int iteration, qd_error *err)
{
    /* A run that began without regions goes on so. That covers format 1, which lacks the key. */
    if (was->grid.regions == QD_REGIONS_AUTO)
        was->grid.regions = QD_REGIONS_NONE;
    if (now->grid.regions == QD_REGIONS_AUTO)
        now->grid.regions = was->grid.regions;
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++)
        if (is_fixed(row->key) && !check_setting(was, now, row, err))
            return false;
    if ((was->trainer.ema_decay > 0) != (now->trainer.ema_decay > 0))
        return qd_reject(err, "trainer.params.ema_decay cannot be turned on or off when a run is "
                              "resumed");
    return now->trainer.n_iterations >= iteration ||
           qd_reject(err, "trainer.n_iterations cannot be %d: the run is at iteration %d",
                     now->trainer.n_iterations, iteration);
}

static bool restore_extractor(const char *run_folder, qd_digest *digest, qd_error *err)
{
    qd_path path;
    qd_mapping contents = {0};
    bool ok =
        qd_path_format(&path, err, EXTRACTOR, run_folder) &&
        (!qd_is_file(path.text) || (qd_file_map(&contents, path.text, err) &&
                                    qd_blob_store(contents.data, contents.size, digest, err)));
    qd_mapping_release(&contents);
    return ok;
}

static bool check_data(const qd_config *was, const qd_config *now, qd_error *err)
{
    return strcmp(was->dataloader.sha256.text, now->dataloader.sha256.text) == 0 ||
           qd_reject(err,
                     "the data cannot change when a run is resumed: it was trained on data whose "
                     "dataloader.sha256 is %.12s..., and dataloader.path, dataloader.dataset_name "
                     "and their settings now give %.12s...",
                     was->dataloader.sha256.text, now->dataloader.sha256.text);
}

bool qd_resume_prepare(qd_inputs *inputs, qd_config *config, const qd_checkpoint *checkpoint,
                       const char *run_folder, qd_error *err)
{
    qd_path path;
    qd_config was = {0};
    config->general.resuming = true;
    bool ok = qd_path_format(&path, err, "%s/config.yml", checkpoint->folder.text) &&
              qd_config_load(&was, path.text, NULL, 0, err) &&
              check_settings(&was, config, checkpoint->iteration, err) &&
              qd_path_format(&config->dataloader.generators, err, "%s/generator-0-0.safetensors",
                             checkpoint->folder.text) &&
              restore_extractor(run_folder, &config->score.kept, err);
    config->dataloader.sha256 = (qd_digest){""}; /* a difference gets more than a warning */
    ok = ok && qd_inputs_prepare(inputs, config, err) && check_data(&was, config, err);
    qd_config_release(&was);
    return ok;
}

bool qd_resume_keep_extractor(const qd_inputs *inputs, const char *run_folder, qd_error *err)
{
    const qd_bytes *file = &inputs->extractor_file;
    qd_path folder, path;
    return !inputs->scored ||
           (qd_path_format(&folder, err, "%s/checkpoint", run_folder) &&
            qd_folder_make(folder.text, err) && qd_path_format(&path, err, EXTRACTOR, run_folder) &&
            qd_file_write_synced(path.text, file->data, file->size, err));
}
