#include "master/launchers/job_options.h"

#include "common/base/parallel.h"
#include "kernels/device/device.h"

#include <stdlib.h>
#include <string.h>

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    qd_job_options *job_options = context;
    switch (flag) {
    case QD_JOB_OPTION_CONFIG:
        if (job_options->config)
            return qd_reject(err, "give one file; it can !include others");
        job_options->config = value;
        return true;
    case QD_JOB_OPTION_SET:
        job_options->overrides[job_options->override_count++] = value;
        return true;
    case QD_JOB_OPTION_OUT:
        job_options->out = value;
        return *value || qd_reject(err, "the folder's name is empty");
    case QD_JOB_OPTION_DEVICE:
        job_options->pool.device = value;
        return qd_device_check_name(value, err);
    case QD_JOB_OPTION_THREADS:
        return qd_flag_integer(value, 1, QD_MAX_THREADS, &job_options->pool.threads, err);
    case QD_JOB_OPTION_OWN:
        job_options->own = value ? value : "";
        return true;
    default:
        job_options->dry_run |= flag == QD_JOB_OPTION_DRY_RUN;
        job_options->help |= flag == QD_JOB_OPTION_HELP;
        return true;
    }
}

bool qd_job_options_parse(qd_job_options *job_options, const qd_flag *flags, int argc, char **argv,
                          qd_error *err)
{
    *job_options = (qd_job_options){
        .overrides = qd_alloc(argc, sizeof *job_options->overrides, err), .pool.device = "auto"};
    return job_options->overrides && qd_flags_parse(flags, argc, argv, take_flag, job_options, err);
}

void qd_job_options_release(qd_job_options *job_options)
{
    free(job_options->overrides);
    job_options->overrides = NULL;
}

void qd_job_options_write_flags(const qd_client_pool_options *options, qd_bytes *script)
{
    if (options->local)
        qd_bytes_printf(script, " --local");
    if (strcmp(options->device, "auto") != 0)
        qd_bytes_printf(script, " --device %s", options->device);
    if (options->threads)
        qd_bytes_printf(script, " --threads %d", options->threads);
}
