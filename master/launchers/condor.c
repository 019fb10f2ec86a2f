/* HTCondor: jobs of one batch name, on nodes that share the run folder's file system. */
#include "master/launchers/jobs.h"

void qd_condor_write_requests(const qd_launcher_settings *settings, int clients, qd_bytes *out)
{
    qd_bytes_printf(out, "universe = vanilla\nshould_transfer_files = NO\nrequest_cpus = %d\n",
                    clients * QD_MAX(1, settings->cpus));
    if (settings->gpus)
        qd_bytes_printf(out, "request_gpus = %d\nrequire_gpus = Capability >= 7.5\n",
                        clients * settings->gpus);
    if (settings->memory_mb)
        qd_bytes_printf(out, "request_memory = %lld\n", (long long)clients * settings->memory_mb);
    if (settings->time_seconds)
        qd_bytes_printf(out, "allowed_execute_duration = %d\n", settings->time_seconds);
    qd_bytes_printf(out, "%s", settings->directives.text);
}

static void write_file(const qd_job_spec *spec, qd_bytes *out)
{
    /* Paths are relative, since HTCondor gives $ in them a meaning. */
    qd_bytes_printf(out, "executable = job.sh\narguments = $(number)\n"
                         "MY.QuadrilleJob = $(number)\n");
    qd_condor_write_requests(spec->settings, 1, out);
}

const qd_scheduler qd_condor = {
    .title = "HTCondor",
    .queues = true,
    .index = "$1",
    .file = "job.sub",
    .write_file = write_file,
    .start = "cd \"$folder\" && exec condor_submit -terse -batch-name \"$name\" job.sub "
             "-queue \"number in ($(seq -s , \"$first\" \"$last\"))\"\n",
    .query = "exec condor_q -constraint \"JobBatchName == \\\"$name\\\"\" -af QuadrilleJob \\\n"
             "    'split(\"new idle running removed completed held transferring suspended\")"
             "[JobStatus]' 'HoldReason ?: \"\"'\n",
    .cancel = "condor_rm -constraint \"JobBatchName == \\\"$name\\\"\"\n"
              "while_any condor_q -constraint \"JobBatchName == \\\"$name\\\"\" -af ProcId\n",
    .running = (const char *const[]){"running", "transferring", NULL},
    .ended = (const char *const[]){"removed", "completed", "held", NULL},
};
