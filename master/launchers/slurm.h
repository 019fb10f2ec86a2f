/* What a job array and a submitted run share under Slurm. No I/O. */
#pragma once

#include "master/launchers/jobs.h"

/* Defines `forget PATTERN [KEPT]`, which unsets the variables whose whole names match the first
 * extended regular expression and not the second. Slurm's commands take options from variables. */
#define QD_SLURM_FORGET_FUNCTION                                                                   \
    "forget() { unset _ $(env | cut -d= -f1 | grep -xE \"$1\" | grep -vxE \"${2-}\"); }\n"

/* Appends the #SBATCH lines for time, partition and the user's own options. */
void qd_slurm_write_limits(const qd_launcher_settings *settings, qd_bytes *out);

/* Appends commands for /bin/sh that define `submit FOLDER LOG SCRIPT`. It submits a script with
 * this head of #SBATCH lines as $name, and prints "ID" or "ID;CLUSTER". Slurm's own last words,
 * such as "out of memory", go to FOLDER/LOG. */
void qd_slurm_write_submit(const qd_launcher_settings *settings, const char *head, qd_bytes *out);
