/* A resolved config as YAML for the run folder, and as JSON for the clients. */
#include "common/config/config.h"

#include "common/config/keys.h"
#include "common/config/value.h"

#include <string.h>

enum { INDENT = 2 };

static void write_value(const qd_config *config, const qd_setting *setting, qd_bytes *out)
{
    if (setting->role == QD_FIXED)
        qd_bytes_printf(out, "%s", setting->fallback);
    else if (setting->codec)
        setting->codec->write(config, 0, out);
    else
        qd_value_write(setting, (const char *)config + setting->offset, out);
}

/* Writes the headings of the sections that `key` is in and `previous` was not. Returns the
 * indentation below them. */
static int open_sections(const char *key, const char *previous, qd_bytes *out)
{
    int indent = 0;
    for (const char *part = key, *dot; (dot = strchr(part, '.')); part = dot + 1, indent += INDENT)
        if (strncmp(key, previous, dot + 1 - key) != 0)
            qd_bytes_printf(out, "%*s%.*s:\n", indent, "", (int)(dot - part), part);
    return indent;
}

void qd_config_write_yaml(const qd_config *config, qd_bytes *out)
{
    const char *previous = "";
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++) {
        if (!qd_setting_has_effect(row))
            continue;
        int indent = open_sections(row->key, previous, out);
        previous = row->key;
        qd_bytes value = {0};
        qd_bytes_printf(out, "%*s%s:", indent, "", qd_key_leaf(row->key));
        if (row->codec)
            row->codec->write(config, indent + INDENT, out);
        else if (config->unsettled & qd_recipe_default_bit(row->key))
            qd_bytes_printf(&value, "# %s, unless the data calls for another", row->fallback);
        else
            write_value(config, row, &value);
        qd_bytes_printf(out, "%s%s\n", value.size ? " " : "", qd_bytes_text(&value));
        out->failed |= value.failed;
        qd_bytes_release(&value);
    }
}

cJSON *qd_config_to_json(const qd_config *config)
{
    cJSON *json = cJSON_CreateObject();
    for (const qd_setting *row = qd_settings; json && row < qd_settings + qd_setting_count; row++) {
        if (row->role != QD_FOR_CLIENTS)
            continue;
        qd_bytes value = {0};
        write_value(config, row, &value);
        if (value.failed || !cJSON_AddStringToObject(json, row->key, qd_bytes_text(&value))) {
            cJSON_Delete(json);
            json = NULL;
        }
        qd_bytes_release(&value);
    }
    return json;
}
