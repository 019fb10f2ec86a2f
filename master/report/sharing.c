#include "master/report/sharing.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/config/keys.h"

#include <fnmatch.h>
#include <string.h>

/* Anything else is the name of a user's file. */
static const char *built_in_features(const char *name)
{
    static const char *const words[] = {"auto", "raw", "random", "classifier", "resnet18"};
    size_t length = strcspn(name, "@");
    for (size_t i = 0; i < QD_COUNT(words); i++)
        if (length == strlen(words[i]) && strncmp(name, words[i], length) == 0)
            return words[i];
    return fnmatch("*.onnx?(@*)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0 ? "an ONNX file"
                                                                          : "a file";
}

/* NULL for a setting that stays out. */
static const char *shared_value(const qd_run_summary *run, const char *key, const char *value)
{
    const qd_setting *setting = qd_key_find(key);
    /* Beside a path it names a data set that was not used. */
    if (!setting || (strcmp(key, "dataloader.dataset_name") == 0 &&
                     *qd_run_summary_setting(run, "dataloader.path")))
        return NULL;
    switch (setting->type) {
    case QD_TYPE_FLAG:
    case QD_TYPE_INTEGER:
    case QD_TYPE_INTEGER_OR_AUTO:
    case QD_TYPE_REAL:
    case QD_TYPE_REAL_PAIR:
    case QD_TYPE_REAL_PAIR_OR_AUTO:
    case QD_TYPE_CHOICE:
        return value;
    case QD_TYPE_FEATURES:
        return built_in_features(value);
    default:
        return strcmp(key, "network.generator") == 0 || strcmp(key, "network.discriminator") == 0
                   ? value
                   : NULL;
    }
}

cJSON *qd_shared_settings(const qd_run_summary *run)
{
    cJSON *settings = cJSON_CreateObject();
    for (const cJSON *item = run->settings->child; item; item = item->next) {
        const char *value = shared_value(run, item->string, item->valuestring);
        if (value && *value)
            cJSON_AddStringToObject(settings, item->string, value);
    }
    return settings;
}

static void copy(cJSON *to, const cJSON *from, const char *key)
{
    cJSON_AddItemToObject(to, key, cJSON_Duplicate(qd_json_item(from, key), true));
}

static cJSON *shared_table(const cJSON *table)
{
    static const char *const lists[] = {"shapes", "worst_pairs"};
    cJSON *json = table ? cJSON_CreateObject() : NULL;
    for (size_t i = 0; json && i < QD_COUNT(lists); i++) {
        const cJSON *entries = qd_json_item(table, lists[i]), *entry = NULL;
        cJSON *list = cJSON_AddArrayToObject(json, lists[i]);
        cJSON_ArrayForEach(entry, entries)
        {
            cJSON *kept = cJSON_CreateObject();
            copy(kept, entry, "columns");
            copy(kept, entry, "score");
            copy(kept, entry, "floor");
            cJSON_AddItemToArray(list, kept);
        }
    }
    return json;
}

static cJSON *shared_mixture(const cJSON *mixture)
{
    static const char *const allowed[] = {"name",          "origin",
                                          "iteration",     "device",
                                          "weights",       "fid",
                                          "kid",           "kid_error",
                                          "tvd",           "inception_score",
                                          "precision",     "recall",
                                          "density",       "coverage",
                                          "copies",        "correlation_error",
                                          "modes_covered", "near_mode",
                                          "shapes",        "pairs",
                                          "detector",      "utility",
                                          "exact_matches", "closest_row"};
    cJSON *json = mixture ? cJSON_CreateObject() : NULL;
    for (size_t i = 0; json && i < QD_COUNT(allowed); i++)
        copy(json, mixture, allowed[i]);
    cJSON_AddItemToObject(json, "table", shared_table(qd_json_item(mixture, "table")));
    return json;
}

/* The place of the first cell that has the same client. */
static int client_number(const cJSON *cells, const cJSON *cell)
{
    int number = 1;
    for (const cJSON *other = cells->child;
         other != cell &&
         !cJSON_Compare(qd_json_item(other, "client"), qd_json_item(cell, "client"), true);
         other = other->next)
        number++;
    return number;
}

cJSON *qd_shared_scores(const qd_run_summary *run)
{
    static const char *const mixtures[] = {"result", "ensemble", "floor"};
    static const char *const features[] = {"features", "training_features"};
    const cJSON *scores = run->scores, *cells = qd_json_item(scores, "cells"), *cell = NULL,
                *rated = qd_json_item(scores, "candidates");
    cJSON *json = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(json, "cells");
    copy(json, scores, "best");
    copy(json, scores, "ranked_by");
    copy(json, scores, "held_out");
    copy(json, scores, "target"); /* a learnt column's name */
    copy(json, scores, "utility_as");
    for (size_t i = 0; i < QD_COUNT(features); i++)
        if (qd_json_text(scores, features[i]))
            cJSON_AddStringToObject(json, features[i],
                                    built_in_features(qd_json_text(scores, features[i])));
    cJSON_AddNumberToObject(json, "warning_count",
                            cJSON_GetArraySize(qd_json_item(scores, "warnings")));
    for (size_t i = 0; i < QD_COUNT(mixtures); i++)
        cJSON_AddItemToObject(json, mixtures[i], shared_mixture(qd_json_item(scores, mixtures[i])));
    cJSON *candidates = cJSON_AddArrayToObject(json, "candidates");
    for (int i = 0; i < cJSON_GetArraySize(rated); i++)
        cJSON_AddItemToArray(candidates, shared_mixture(cJSON_GetArrayItem(rated, i)));
    cJSON_ArrayForEach(cell, cells)
    {
        cJSON *entry = shared_mixture(cell);
        copy(entry, cell, "training_fid");
        copy(entry, cell, "region_coverage");
        cJSON_AddNumberToObject(entry, "client", client_number(cells, cell));
        cJSON_AddItemToArray(list, entry);
    }
    return json;
}
