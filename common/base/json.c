#include "common/base/json.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static bool nests_too_deep(const char *text, size_t size)
{
    int depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"')
            quoted = !quoted;
        else if (quoted)
            i += text[i] == '\\';
        else if (text[i] == ']' || text[i] == '}')
            depth -= depth > 0;
        else if ((text[i] == '[' || text[i] == '{') && ++depth > QD_MAX_JSON_DEPTH)
            return true;
    }
    return false;
}

cJSON *qd_json_parse(const char *text, size_t size, qd_error *err)
{
    if (nests_too_deep(text, size)) {
        qd_error_set(err, QD_BAD_INPUT, "JSON nests deeper than %d levels", QD_MAX_JSON_DEPTH);
        return NULL;
    }
    const char *end = text;
    cJSON *json = size ? cJSON_ParseWithLengthOpts(text, size, &end, false) : NULL;
    while (json && end < text + size && isspace((unsigned char)*end))
        end++;
    if (json && end == text + size)
        return json;
    cJSON_Delete(json);
    qd_error_set(err, QD_BAD_INPUT, "not valid JSON, at byte %td", size ? end - text : 0);
    return NULL;
}

cJSON *qd_json_read_file(const char *path, qd_error *err)
{
    qd_mapping text;
    if (!qd_file_map(&text, path, err))
        return NULL;
    cJSON *json = qd_json_parse(text.data, text.size, err);
    qd_mapping_release(&text);
    if (!json)
        qd_error_prefix(err, "%s", path);
    return json;
}

void qd_json_emit(cJSON *json, qd_bytes *out)
{
    char *text = cJSON_PrintUnformatted(json);
    if (text)
        qd_bytes_append(out, text, strlen(text));
    else
        out->failed = true;
    cJSON_free(text);
    cJSON_Delete(json);
}

bool qd_json_write_file(const char *path, cJSON *json, qd_error *err)
{
    qd_bytes text = {0};
    qd_json_emit(json, &text);
    qd_bytes_append(&text, "\n", 1);
    bool ok = qd_bytes_check(&text, err) && qd_file_write(path, text.data, text.size, err);
    qd_bytes_release(&text);
    return ok;
}

const cJSON *qd_json_item(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *qd_json_text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(qd_json_item(object, key));
}

double qd_json_number(const cJSON *object, const char *key)
{
    const cJSON *item = qd_json_item(object, key);
    return cJSON_IsNumber(item) ? item->valuedouble : NAN;
}

bool qd_json_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(qd_json_item(object, key));
}

bool qd_json_is_integer(const cJSON *item, double min, double max)
{
    return item && cJSON_IsNumber(item) && item->valuedouble >= min && item->valuedouble <= max &&
           item->valuedouble == floor(item->valuedouble);
}

bool qd_json_integer(const cJSON *object, const char *key, int min, int max, int *value,
                     qd_error *err)
{
    const cJSON *item = qd_json_item(object, key);
    if (!qd_json_is_integer(item, min, max))
        return qd_reject(err, "'%s' must be a whole number from %d to %d", key, min, max);
    *value = item->valueint;
    return true;
}

void qd_json_add_exact(cJSON *object, const char *key, double value)
{
    cJSON_AddRawToObject(object, key, isfinite(value) ? qd_decimal_of(value).text : "null");
}
