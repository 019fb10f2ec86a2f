#include "common/config/command_line.h"

#include "common/base/flags.h"
#include "common/base/parallel.h"
#include "kernels/device/device.h"

#include <stdlib.h>
#include <string.h>

static bool add_override(qd_config_flags *flags, const char *value, qd_error *err)
{
    const char **longer =
        reallocarray(flags->overrides, flags->override_count + 1, sizeof *flags->overrides);
    if (!longer)
        return qd_fail(err, "out of memory");
    flags->overrides = longer;
    flags->overrides[flags->override_count++] = value;
    return true;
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
    }
    return true;
}

bool qd_config_flags_load(const qd_config_flags *flags, qd_config *config, qd_error *err)
{
    return qd_config_load(config, flags->path, flags->overrides, flags->override_count, err);
}

void qd_config_flags_release(qd_config_flags *flags)
{
    free(flags->overrides);
    flags->overrides = NULL;
}
