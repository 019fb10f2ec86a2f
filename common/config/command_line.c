#include "common/config/command_line.h"

#include "common/base/flags.h"
#include "common/base/parallel.h"
#include "common/config/keys.h"
#include "common/config/short_names.h"
#include "common/config/value.h"
#include "common/config/yaml_inline.h"
#include "kernels/device/device.h"

#include <stdlib.h>
#include <string.h>
#include <unistr.h>

static bool add_override(qd_config_flags *flags, const char *value, qd_error *err)
{
    const char **longer =
        reallocarray(flags->overrides, flags->override_count + 1, sizeof *flags->overrides);
    if (longer)
        flags->overrides = longer;
    const char *copy = longer ? strdup(value) : NULL;
    if (copy)
        flags->overrides[flags->override_count++] = copy;
    return copy || qd_fail(err, "out of memory");
}

/* The value is text and not YAML, so that any file's name will do. */
static bool add_short_name(qd_config_flags *flags, const char *key, const char *text, qd_error *err)
{
    const qd_tree value = {QD_TREE_SCALAR, .text = text};
    qd_bytes override = {0};
    qd_bytes_printf(&override, "%s=", key);
    qd_yaml_inline_write(&value, &override);
    bool ok = (*text || qd_reject(err, "the value is empty")) &&
              qd_value_check(qd_key_find(key), &value, err) &&
              (!u8_check((const uint8_t *)text, strlen(text)) ||
               qd_reject(err, "the value is not text in UTF-8")) &&
              qd_bytes_check(&override, err) && add_override(flags, qd_bytes_text(&override), err);
    qd_bytes_release(&override);
    return ok;
}

bool qd_config_flags_take(qd_config_flags *flags, const char *name, const char *value,
                          qd_error *err)
{
    if (strcmp(name, "config") == 0 || strcmp(name, "configuration-file") == 0) {
        if (flags->path)
            return qd_reject(err, "give one file; it can !include others");
        flags->path = value;
    } else if (strcmp(name, "set") == 0) {
        return add_override(flags, value, err);
    } else if (strcmp(name, "device") == 0) {
        flags->device = value;
        return qd_device_check_name(value, err);
    } else if (strcmp(name, "threads") == 0) {
        return qd_flag_integer(value, 1, QD_MAX_THREADS, &flags->threads, err);
    } else if (qd_key_of_flag(name)) {
        return add_short_name(flags, qd_key_of_flag(name), value, err);
    }
    return true;
}

bool qd_config_flags_set(const qd_config_flags *flags, const char *key)
{
    for (int i = 0; i < flags->override_count; i++) {
        char named[QD_MAX_KEY_SIZE];
        const char *override = flags->overrides[i];
        snprintf(named, sizeof named, "%.*s", (int)strcspn(override, " ="), override);
        if (strcmp(qd_key_in_full(named, !strchr(override, '{')), key) == 0)
            return true;
    }
    return false;
}

bool qd_config_flags_load(const qd_config_flags *flags, qd_config *config, qd_error *err)
{
    return qd_config_load(config, flags->path, flags->overrides, flags->override_count, err);
}

void qd_config_flags_release(qd_config_flags *flags)
{
    while (flags->override_count)
        free((char *)flags->overrides[--flags->override_count]);
    free(flags->overrides);
    flags->overrides = NULL;
}
