#include "master/commands/commands.h"

#include "master/sweep/sweep.h"

static const qd_flag flags[] = {
    [QD_ERRAND_CONFIG] = {"config", "FILE", "the trials' settings, with a sweep: section", 'f'},
    [QD_ERRAND_SET] = {"set", "KEY=VALUE", "overrides a dotted key; may be repeated", 0},
    [QD_ERRAND_OUT] = {"out", "DIR", "default: <output_dir>/sweeps/<the config's name>", 0},
    [QD_ERRAND_DEVICE] = {"device", "D", "for each trial: auto (default), cpu, cuda or cuda:N", 0},
    [QD_ERRAND_THREADS] = {"threads", "N", "for each trial; default: its share of the cores", 0},
    [QD_ERRAND_DRY_RUN] = {"dry-run", NULL, "print what would be run, and run nothing", 0},
    [QD_ERRAND_HELP] = {"help", NULL, "print this", 'h'},
    [QD_ERRAND_OWN] = {"local", NULL, "train here, whichever launcher the config names", 0},
    {0},
};

extern const qd_master_command qd_command_sweep;

static bool sweep(int argc, char **argv, qd_error *err)
{
    qd_errand errand;
    qd_config config = {0};
    bool ok = qd_errand_parse(&errand, flags, argc, argv, err);
    errand.roster.local = errand.own;
    if (ok && errand.help)
        qd_command_print_help(&qd_command_sweep, stdout);
    else
        ok = ok &&
             qd_config_load(&config, errand.config, errand.overrides, errand.override_count, err) &&
             qd_sweep(&config, &errand, err);
    qd_config_release(&config);
    qd_errand_release(&errand);
    return ok;
}

const qd_master_command qd_command_sweep = {
    .name = "sweep",
    .arguments = "--config FILE [FLAGS]",
    .summary = "Trains many settings and seeds, and ranks them. Started again, it does the rest.",
    .flags = flags,
    .run = sweep,
};
