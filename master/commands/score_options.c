#include "master/commands/score_options.h"

#include "common/base/parallel.h"
#include "master/rundir/folder.h"

#include <stdlib.h>
#include <string.h>

enum { FORMAT = 1, MOST_SAMPLES = 10000000 };

bool qd_score_options_take_flag(qd_score_options *scoring, int flag, const char *value,
                                qd_error *err)
{
    static const qd_flag flags[] = {QD_SCORE_OPTION_FLAGS};
    scoring->json |= flag == QD_SCORE_OPTION_JSON;
    scoring->help |= flag == QD_SCORE_OPTION_HELP;
    return flag == QD_SCORE_OPTION_SAMPLE_SIZE
               ? qd_flag_integer(value, 2, MOST_SAMPLES, &scoring->samples, err)
               : qd_config_flags_take(&scoring->given, flags[flag].name, value, err);
}

bool qd_score_options_load_config(qd_score_options *scoring, const char *subject, qd_error *err)
{
    qd_path found;
    qd_config_flags given = scoring->given;
    if (!given.path && qd_run_config_find(subject, &found))
        given.path = found.text;
    if (!given.path && !given.override_count)
        return qd_reject(err,
                         "%s is not part of a run, so name the real data with --config FILE or "
                         "--set dataloader.path=PATH",
                         subject);
    if (!qd_config_flags_load(&given, &scoring->config, err))
        return false;
    qd_log_set_level(scoring->config.general.log_level);
    scoring->config.master.calculate_score = true;
    if (scoring->samples)
        scoring->config.master.score_sample_size = scoring->samples;
    if (!scoring->given.threads)
        scoring->given.threads = qd_core_count();
    return qd_path_format(&scoring->config.dataloader.generators, err, "%s", subject);
}

bool qd_score_options_prepare(qd_score_options *scoring, qd_error *err)
{
    return qd_inputs_prepare_scoring(&scoring->inputs, &scoring->config, err) &&
           qd_scoring_use_device(&scoring->inputs,
                                 scoring->given.device ? scoring->given.device : "auto", err);
}

void qd_score_options_release(qd_score_options *scoring)
{
    qd_evaluator_release(&scoring->evaluator);
    qd_inputs_release(&scoring->inputs);
    qd_config_release(&scoring->config);
    qd_config_flags_release(&scoring->given);
}

cJSON *qd_score_options_describe(const qd_score_options *scoring)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddStringToObject(json, "features", scoring->evaluator.features.text);
    qd_evaluator_add_to(json, &scoring->evaluator);
    return json;
}
