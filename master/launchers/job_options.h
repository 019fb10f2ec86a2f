/* The flags of the commands that have other masters do the training: submit and sweep. */
#pragma once

#include "common/base/flags.h"
#include "master/launchers/pool.h"

/* Their flag tables are in this order. The last row is each command's own. */
enum {
    QD_ERRAND_CONFIG,
    QD_ERRAND_SET,
    QD_ERRAND_OUT,
    QD_ERRAND_DEVICE,
    QD_ERRAND_THREADS,
    QD_ERRAND_DRY_RUN,
    QD_ERRAND_HELP,
    QD_ERRAND_OWN,
};

typedef struct {
    const char *config, *out;
    const char **overrides;
    int override_count;
    qd_roster_options roster;
    bool dry_run, help;
    const char *own; /* the value of the command's own flag, or "" if it takes none */
} qd_errand;

/* Release it whether or not this succeeds. */
bool qd_errand_parse(qd_errand *errand, const qd_flag *flags, int argc, char **argv, qd_error *err);
void qd_errand_release(qd_errand *errand);

/* Appends the flags that give a master's clients the device and threads, with a space in front. */
void qd_errand_write_flags(const qd_roster_options *options, qd_bytes *script);
