#include "master/rundir/run_id.h"

#include "common/base/file.h"
#include "common/base/json.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { FORMAT = 1, CLOCK_ZERO = 1700000000, LATEST_BY_CLOCK = 1000000000 };

static void derive_run(qd_run_id *identity, const char *run_folder)
{
    struct stat folder = {0};
    char place[32];
    stat(run_folder, &folder);
    snprintf(place, sizeof place, "%llu", (unsigned long long)folder.st_ino);
    snprintf(identity->run.text, sizeof identity->run.text, "%.32s",
             qd_digest_keyed(identity->lineage.text, place).text);
}

bool qd_run_id_read(qd_run_id *identity, const char *run_folder)
{
    qd_error ignored;
    qd_path path;
    cJSON *json = qd_path_format(&path, &ignored, "%s/checkpoint/run.json", run_folder)
                      ? qd_json_read_file(path.text, &ignored)
                      : NULL;
    const char *lineage = qd_json_text(json, "lineage");
    bool ok = lineage &&
              qd_json_integer(json, "epoch", 1, INT32_MAX / 2, &identity->deployment, &ignored);
    if (ok) {
        snprintf(identity->lineage.text, sizeof identity->lineage.text, "%s", lineage);
        derive_run(identity, run_folder);
    }
    cJSON_Delete(json);
    return ok;
}

bool qd_run_id_make(qd_run_id *identity, const char *run_folder, qd_error *err)
{
    *identity = (qd_run_id){0};
    if (!qd_id_make(&identity->lineage, err))
        return false;
    derive_run(identity, run_folder);
    return true;
}

bool qd_run_id_load(qd_run_id *identity, const char *run_folder, qd_error *err)
{
    if (!qd_run_id_read(identity, run_folder))
        return qd_run_id_make(identity, run_folder, err);
    /* The folder may have been put back from a copy, and clients refuse the deployments since then.
     */
    int64_t by_clock = QD_MIN((int64_t)time(NULL) - CLOCK_ZERO, LATEST_BY_CLOCK);
    identity->deployment = (int)QD_MAX(identity->deployment, by_clock);
    return true;
}

bool qd_run_id_advance(qd_run_id *identity, const char *run_folder, qd_error *err)
{
    qd_path folder, path;
    qd_bytes text = {0};
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddStringToObject(json, "lineage", identity->lineage.text);
    cJSON_AddNumberToObject(json, "epoch", ++identity->deployment);
    qd_json_emit(json, &text);
    bool ok =
        qd_bytes_check(&text, err) && qd_path_format(&folder, err, "%s/checkpoint", run_folder) &&
        qd_folder_make(folder.text, err) &&
        qd_path_format(&path, err, "%s/run.json", folder.text) &&
        qd_file_write_synced(path.text, text.data, text.size, err) && qd_path_sync(run_folder, err);
    qd_bytes_release(&text);
    return ok;
}
