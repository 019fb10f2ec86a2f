#include "master/commands/score_options.h"

#include "common/base/parallel.h"
#include "kernels/device/device.h"
#include "master/rundir/folder.h"

#include <stdlib.h>
#include <string.h>

enum { FORMAT = 1, MOST_SAMPLES = 10000000 };

bool qd_score_options_take_flag(qd_score_options *scoring, int flag, const char *value,
                                qd_error *err)
{
    switch (flag) {
    case QD_SCORE_OPTION_CONFIG:
    case QD_SCORE_OPTION_LONG_CONFIG:
        if (scoring->config_path)
            return qd_reject(err, "give one file; it can !include others");
        scoring->config_path = value;
        return true;
    case QD_SCORE_OPTION_SET:
        qd_bytes_append(&scoring->overrides, &value, sizeof value);
        return qd_bytes_check(&scoring->overrides, err);
    case QD_SCORE_OPTION_SAMPLE_SIZE:
        return qd_flag_integer(value, 2, MOST_SAMPLES, &scoring->samples, err);
    case QD_SCORE_OPTION_DEVICE:
        scoring->device = value;
        return qd_device_check_name(value, err);
    case QD_SCORE_OPTION_THREADS:
        return qd_flag_integer(value, 1, QD_MAX_THREADS, &scoring->threads, err);
    default:
        *(flag == QD_SCORE_OPTION_JSON ? &scoring->json : &scoring->help) = true;
        return true;
    }
}

bool qd_score_options_load_config(qd_score_options *scoring, const char *subject, qd_error *err)
{
    qd_path found;
    const char *path = scoring->config_path;
    int overrides = (int)(scoring->overrides.size / sizeof path);
    if (!path && qd_run_config_find(subject, &found))
        path = found.text;
    if (!path && !overrides)
        return qd_reject(err,
                         "%s is not part of a run, so name the real data with --config FILE or "
                         "--set dataloader.path=PATH",
                         subject);
    if (!qd_config_load(&scoring->config, path, (const char *const *)scoring->overrides.data,
                        overrides, err))
        return false;
    qd_log_set_level(scoring->config.general.log_level);
    scoring->config.master.calculate_score = true;
    if (scoring->samples)
        scoring->config.master.score_sample_size = scoring->samples;
    if (!scoring->threads)
        scoring->threads = qd_core_count();
    return qd_path_format(&scoring->config.dataloader.generators, err, "%s", subject);
}

bool qd_score_options_prepare(qd_score_options *scoring, qd_error *err)
{
    return qd_inputs_prepare_scoring(&scoring->inputs, &scoring->config, err) &&
           qd_scoring_use_device(&scoring->inputs, scoring->device ? scoring->device : "auto", err);
}

void qd_score_options_release(qd_score_options *scoring)
{
    qd_evaluator_release(&scoring->evaluator);
    qd_inputs_release(&scoring->inputs);
    qd_config_release(&scoring->config);
    qd_bytes_release(&scoring->overrides);
}

cJSON *qd_score_options_describe(const qd_score_options *scoring)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddStringToObject(json, "features", scoring->evaluator.features.text);
    qd_evaluator_add_to(json, &scoring->evaluator);
    return json;
}
