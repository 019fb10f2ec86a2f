/* A whole run as one batch job, which goes back to the queue until it is done. No I/O. */
#pragma once

#include "master/launchers/demand.h"
#include "master/launchers/job_options.h"

/* The files are these, with .yml, .sh, .sub and .log, in the run folder's logs/. */
#define QD_SUBMIT_STEM "submit"

typedef struct {
    const qd_launcher_settings *settings; /* for Slurm or HTCondor; `clients` is not auto */
    const qd_job_options *job_options;
    const char *master, *folder; /* absolute paths */
    qd_demand demand;
} qd_submit_script;

bool qd_submit_script_write_script(const qd_submit_script *allocation, qd_bytes *out,
                                   qd_error *err);
/* HTCondor's submit file; nothing for Slurm. */
void qd_submit_script_write_file(const qd_submit_script *allocation, qd_bytes *out);
/* The shell command that submits it, and prints the job's id first. */
void qd_submit_script_write_command(const qd_submit_script *allocation, qd_bytes *out);
