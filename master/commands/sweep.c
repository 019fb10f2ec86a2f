#include "master/commands/commands.h"

#include "master/sweep/sweep.h"

static const qd_flag flags[] = {
    [QD_JOB_OPTION_CONFIG] = {"config", "FILE", "the trials' settings, with a sweep: section", 'f'},
    [QD_JOB_OPTION_SET] = {"set", "KEY=VALUE", "overrides a dotted key; may be repeated", 0},
    [QD_JOB_OPTION_OUT] = {"out", "DIR", "default: <output_dir>/sweeps/<the config's name>", 0},
    [QD_JOB_OPTION_DEVICE] = {"device", "D", "for each trial: auto (default), cpu, cuda or cuda:N",
                              0},
    [QD_JOB_OPTION_THREADS] = {"threads", "N", "for each trial; default: its share of the cores",
                               0},
    [QD_JOB_OPTION_DRY_RUN] = {"dry-run", NULL, "print what would be run, and run nothing", 0},
    [QD_JOB_OPTION_HELP] = {"help", NULL, "print this", 'h'},
    [QD_JOB_OPTION_OWN] = {"local", NULL, "train here, whichever launcher the config names", 0},
    {0},
};

extern const qd_master_command qd_command_sweep;

static bool sweep(int argc, char **argv, qd_error *err)
{
    qd_job_options job_options;
    qd_config config = {0};
    bool ok = qd_job_options_parse(&job_options, flags, argc, argv, err);
    job_options.pool.local = job_options.own;
    if (ok && job_options.help)
        qd_command_print_help(&qd_command_sweep, stdout);
    else
        ok = ok && qd_config_flags_load(&job_options.given, &config, err) &&
             qd_sweep(&config, &job_options, err);
    qd_config_release(&config);
    qd_job_options_release(&job_options);
    return ok;
}

const qd_master_command qd_command_sweep = {
    .name = "sweep",
    .arguments = "--config FILE [FLAGS]",
    .summary = "Trains many settings and seeds, and ranks them. Started again, it does the rest.",
    .flags = flags,
    .run = sweep,
};
