#include "master/launchers/job_options.h"

#include <string.h>

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    qd_job_options *job_options = context;
    switch (flag) {
    case QD_JOB_OPTION_OUT:
        job_options->out = value;
        return *value || qd_reject(err, "the folder's name is empty");
    case QD_JOB_OPTION_OWN:
        job_options->own = value ? value : "";
        return true;
    default:
        job_options->dry_run |= flag == QD_JOB_OPTION_DRY_RUN;
        job_options->help |= flag == QD_JOB_OPTION_HELP;
        return qd_config_flags_take(&job_options->given, job_options->flags[flag].name, value, err);
    }
}

bool qd_job_options_parse(qd_job_options *job_options, const qd_flag *flags, int argc, char **argv,
                          qd_error *err)
{
    *job_options = (qd_job_options){flags, .given.device = "auto"};
    bool ok = qd_flags_parse(flags, argc, argv, take_flag, job_options, err);
    job_options->pool.device = job_options->given.device;
    job_options->pool.threads = job_options->given.threads;
    return ok;
}

void qd_job_options_release(qd_job_options *job_options)
{
    qd_config_flags_release(&job_options->given);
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
