#include "master/run/status.h"

#include "common/base/clock.h"
#include "common/base/json.h"

enum { FORMAT = 1 };

static cJSON *describe_client(const qd_client_info *member, const qd_client *tracked)
{
    static const char *const words[] = {
        [QD_ABSENT] = "lost",      [QD_SPARE] = "spare",       [QD_SHIPPING] = "getting data",
        [QD_SHIPPED] = "ready",    [QD_STARTING] = "starting", [QD_RESTORING] = "restoring",
        [QD_WORKING] = "training", [QD_STOPPING] = "stopping",
    };
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "address", member->address.text);
    cJSON_AddStringToObject(json, "device", member->device);
    cJSON_AddStringToObject(json, "state", words[tracked->stands]);
    cJSON_AddNumberToObject(json, "cells", tracked->stands > QD_SPARE ? tracked->cells : 0);
    return json;
}

void qd_status_write(const qd_deployment *deployment, const qd_run_context *context,
                     const qd_coordinator *coordinator)
{
    const qd_collector *collector = &context->collector;
    qd_error ignored;
    qd_path path;
    char progress[160];
    if (!qd_path_format(&path, &ignored, "%s/logs/status.json", collector->folder))
        return;
    qd_progress_describe(&collector->progress, qd_now_ms(), progress, sizeof progress);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddNumberToObject(json, "iteration", collector->progress.done);
    cJSON_AddStringToObject(json, "progress", progress);
    if (deployment->stage.number)
        cJSON_AddNumberToObject(json, "stage", deployment->stage.number);
    if (collector->saved.iteration != QD_NO_ITERATION)
        cJSON_AddNumberToObject(json, "checkpoint", collector->saved.iteration);
    cJSON *clients = cJSON_AddArrayToObject(json, "clients");
    for (int i = 0; i < coordinator->count; i++)
        cJSON_AddItemToArray(clients,
                             describe_client(&context->pool.members[i], &coordinator->clients[i]));
    qd_json_write_file(path.text, json, &ignored);
}
