/* The flags of the commands that have other masters do the training: submit and sweep. */
#pragma once

#include "common/base/flags.h"
#include "common/config/command_line.h"
#include "master/launchers/pool.h"

/* Their flag tables are in this order. The last row is each command's own. */
enum {
    QD_JOB_OPTION_CONFIG,
    QD_JOB_OPTION_SET,
    QD_JOB_OPTION_OUT,
    QD_JOB_OPTION_DEVICE,
    QD_JOB_OPTION_THREADS,
    QD_JOB_OPTION_DRY_RUN,
    QD_JOB_OPTION_HELP,
    QD_JOB_OPTION_OWN,
};

typedef struct {
    const qd_flag *flags;
    qd_config_flags given;
    const char *out;
    qd_client_pool_options pool;
    bool dry_run, help;
    const char *own; /* the value of the command's own flag, or "" if it takes none */
} qd_job_options;

/* Release it whether or not this succeeds. */
bool qd_job_options_parse(qd_job_options *job_options, const qd_flag *flags, int argc, char **argv,
                          qd_error *err);
void qd_job_options_release(qd_job_options *job_options);

/* Appends the flags that give a master's clients the device and threads, with a space in front. */
void qd_job_options_write_flags(const qd_client_pool_options *options, qd_bytes *script);
