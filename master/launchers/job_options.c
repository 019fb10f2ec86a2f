#include "master/launchers/job_options.h"

#include "common/base/parallel.h"
#include "kernels/device/device.h"

#include <stdlib.h>
#include <string.h>

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    qd_errand *errand = context;
    switch (flag) {
    case QD_ERRAND_CONFIG:
        if (errand->config)
            return qd_reject(err, "give one file; it can !include others");
        errand->config = value;
        return true;
    case QD_ERRAND_SET:
        errand->overrides[errand->override_count++] = value;
        return true;
    case QD_ERRAND_OUT:
        errand->out = value;
        return *value || qd_reject(err, "the folder's name is empty");
    case QD_ERRAND_DEVICE:
        errand->roster.device = value;
        return qd_device_check_name(value, err);
    case QD_ERRAND_THREADS:
        return qd_flag_integer(value, 1, QD_MAX_THREADS, &errand->roster.threads, err);
    case QD_ERRAND_OWN:
        errand->own = value ? value : "";
        return true;
    default:
        errand->dry_run |= flag == QD_ERRAND_DRY_RUN;
        errand->help |= flag == QD_ERRAND_HELP;
        return true;
    }
}

bool qd_errand_parse(qd_errand *errand, const qd_flag *flags, int argc, char **argv, qd_error *err)
{
    *errand = (qd_errand){.overrides = qd_alloc(argc, sizeof *errand->overrides, err),
                          .roster.device = "auto"};
    return errand->overrides && qd_flags_parse(flags, argc, argv, take_flag, errand, err);
}

void qd_errand_release(qd_errand *errand)
{
    free(errand->overrides);
    errand->overrides = NULL;
}

void qd_errand_write_flags(const qd_roster_options *options, qd_bytes *script)
{
    if (options->local)
        qd_bytes_printf(script, " --local");
    if (strcmp(options->device, "auto") != 0)
        qd_bytes_printf(script, " --device %s", options->device);
    if (options->threads)
        qd_bytes_printf(script, " --threads %d", options->threads);
}
