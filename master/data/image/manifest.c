#include "master/data/image/manifest.h"

#include "common/base/json.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    int label;
} entry;

static int by_name(const void *left, const void *right)
{
    return strcmp(((const entry *)left)->name, ((const entry *)right)->name);
}

/* `list` has a [name, number] for each file. */
static bool look_up(qd_reader *reader, const cJSON *list, int *labels, qd_error *err)
{
    entry *entries = qd_alloc(cJSON_GetArraySize(list), sizeof *entries, err);
    if (!entries)
        return false;
    size_t count = 0;
    for (const cJSON *pair = list->child; pair; pair = pair->next) {
        const cJSON *name = pair->child, *label = name ? name->next : NULL;
        if (label && cJSON_IsString(name) && qd_json_is_integer(label, 0, QD_HIGHEST_LABEL))
            entries[count++] = (entry){name->valuestring, label->valueint};
    }
    qsort(entries, count, sizeof *entries, by_name);
    const char *lacking = NULL;
    for (int i = 0; i < reader->source.count; i++) {
        entry wanted = {qd_data_files_name(&reader->source, i)};
        const entry *listed = bsearch(&wanted, entries, count, sizeof *entries, by_name);
        labels[i] = listed ? listed->label : QD_NO_LABEL;
        lacking = listed || lacking ? lacking : wanted.name;
    }
    if (lacking)
        qd_note(reader, QD_LOG_WARNING,
                "the pictures have no classes, since dataset.json gives none for %s", lacking);
    free(entries);
    return true;
}

bool qd_manifest_labels(qd_reader *reader, int *labels, bool *found, qd_error *err)
{
    const qd_bytes *text = &reader->source.manifest;
    qd_error fault;
    cJSON *json = text->size ? qd_json_parse(text->data, text->size, &fault) : NULL;
    if (text->size && !json)
        qd_note(reader, QD_LOG_WARNING, "dataset.json gives no labels: %s", fault.message);
    const cJSON *list = qd_json_item(json, "labels");
    *found = cJSON_IsNull(list) || (cJSON_IsArray(list) && cJSON_IsArray(list->child));
    for (int i = 0; i < reader->source.count; i++)
        labels[i] = QD_NO_LABEL;
    bool ok = !*found || cJSON_IsNull(list) || reader->settings.labels == QD_LABELS_NONE ||
              look_up(reader, list, labels, err);
    cJSON_Delete(json);
    return ok;
}
