#include "master/sweep/trial_folder.h"

#include "common/base/build.h"
#include "common/base/json.h"
#include "master/rundir/result.h"

#include <inttypes.h>
#include <string.h>

enum { FORMAT = 1 };

bool qd_trial_save(const qd_trial *trial, const char *sweep_folder, qd_error *err)
{
    char seed[24];
    snprintf(seed, sizeof seed, "%" PRId64, trial->seed);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddStringToObject(json, "name", trial->name);
    cJSON_AddItemToObject(json, "setting", cJSON_Duplicate(trial->setting, true));
    cJSON_AddStringToObject(json, "seed", seed);
    cJSON_AddStringToObject(json, "version", QD_VERSION);
    cJSON_AddStringToObject(json, "commit", qd_build_commit);
    qd_bytes text = {0};
    qd_json_emit(json, &text);
    qd_path path;
    bool ok = qd_bytes_check(&text, err) &&
              qd_path_format(&path, err, "%s/%s/logs", sweep_folder, trial->name) &&
              qd_folder_make(path.text, err) &&
              qd_path_format(&path, err, "%s/%s/" QD_TRIAL_CONFIG, sweep_folder, trial->name) &&
              qd_file_write(path.text, trial->config.data, trial->config.size, err) &&
              qd_path_format(&path, err, "%s/%s/logs/trial.json", sweep_folder, trial->name) &&
              qd_file_write(path.text, text.data, text.size, err);
    qd_bytes_release(&text);
    return ok;
}

/* NULL if it is absent or damaged. */
static cJSON *read_json(const qd_trial *trial, const char *sweep_folder, const char *name)
{
    qd_error ignored;
    qd_path path;
    return qd_path_format(&path, &ignored, "%s/%s/%s", sweep_folder, trial->name, name)
               ? qd_json_read_file(path.text, &ignored)
               : NULL;
}

static const char *text_at(const cJSON *json, const char *key)
{
    const char *text = qd_json_text(json, key);
    return text ? text : "";
}

void qd_trial_read(qd_trial *trial, const char *sweep_folder)
{
    cJSON *record = read_json(trial, sweep_folder, "logs/trial.json");
    qd_error absent;
    qd_path folder;
    cJSON *scores = qd_path_format(&folder, &absent, "%s/%s", sweep_folder, trial->name)
                        ? qd_scores_read(folder.text, &absent)
                        : NULL;
    snprintf(trial->commit, sizeof trial->commit, "%s", text_at(record, "commit"));
    const cJSON *result = qd_result_of(scores).entry;
    if (result) {
        trial->state = QD_TRIAL_FINISHED;
        trial->higher_wins = strcmp(text_at(scores, "ranked_by"), "inception_score") == 0;
        trial->score = qd_json_number(result, trial->higher_wins ? "inception_score" : "fid");
        trial->tvd = qd_json_number(result, "tvd");
        snprintf(trial->features, sizeof trial->features, "%s", text_at(scores, "features"));
    }
    cJSON_Delete(record);
    cJSON_Delete(scores);
}
