#include "master/commands/score_options.h"

#include "common/base/parallel.h"
#include "kernels/device/device.h"
#include "master/rundir/folder.h"

#include <stdlib.h>
#include <string.h>

enum { FORMAT = 1, MOST_SAMPLES = 10000000 };

bool qd_sitting_take_flag(qd_sitting *sitting, int flag, const char *value, qd_error *err)
{
    switch (flag) {
    case QD_SITTING_CONFIG:
    case QD_SITTING_LONG_CONFIG:
        if (sitting->config_path)
            return qd_reject(err, "give one file; it can !include others");
        sitting->config_path = value;
        return true;
    case QD_SITTING_SET:
        qd_bytes_append(&sitting->overrides, &value, sizeof value);
        return qd_bytes_check(&sitting->overrides, err);
    case QD_SITTING_SAMPLE_SIZE:
        return qd_flag_integer(value, 2, MOST_SAMPLES, &sitting->samples, err);
    case QD_SITTING_DEVICE:
        sitting->device = value;
        return qd_device_check_name(value, err);
    case QD_SITTING_THREADS:
        return qd_flag_integer(value, 1, QD_MAX_THREADS, &sitting->threads, err);
    default:
        *(flag == QD_SITTING_JSON ? &sitting->json : &sitting->help) = true;
        return true;
    }
}

bool qd_sitting_load_config(qd_sitting *sitting, const char *subject, qd_error *err)
{
    qd_path found;
    const char *path = sitting->config_path;
    int overrides = (int)(sitting->overrides.size / sizeof path);
    if (!path && qd_run_config_find(subject, &found))
        path = found.text;
    if (!path && !overrides)
        return qd_reject(err,
                         "%s is not part of a run, so name the real data with --config FILE or "
                         "--set dataloader.path=PATH",
                         subject);
    if (!qd_config_load(&sitting->config, path, (const char *const *)sitting->overrides.data,
                        overrides, err))
        return false;
    qd_log_set_level(sitting->config.general.log_level);
    sitting->config.master.calculate_score = true;
    if (sitting->samples)
        sitting->config.master.score_sample_size = sitting->samples;
    if (!sitting->threads)
        sitting->threads = qd_core_count();
    return qd_path_format(&sitting->config.dataloader.generators, err, "%s", subject);
}

bool qd_sitting_prepare(qd_sitting *sitting, qd_error *err)
{
    return qd_inputs_prepare_scoring(&sitting->inputs, &sitting->config, err) &&
           qd_scoring_use_device(&sitting->inputs, sitting->device ? sitting->device : "auto", err);
}

void qd_sitting_release(qd_sitting *sitting)
{
    qd_panel_release(&sitting->panel);
    qd_inputs_release(&sitting->inputs);
    qd_config_release(&sitting->config);
    qd_bytes_release(&sitting->overrides);
}

cJSON *qd_sitting_describe(const qd_sitting *sitting)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddStringToObject(json, "features", sitting->panel.features.text);
    qd_panel_add_to(json, &sitting->panel);
    return json;
}
