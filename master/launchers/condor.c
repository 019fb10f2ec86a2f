/* HTCondor: jobs of one batch name, on nodes that share the run folder's file system. */
#include "common/base/log.h"
#include "master/launchers/jobs.h"

#include <string.h>

#define OURS "-constraint \"JobBatchName == \\\"$name\\\"\""
#define LATER " is estimated once the data is read\n"

void qd_condor_write_requests(const qd_launcher_settings *settings, int clients, qd_demand demand,
                              qd_bytes *out)
{
    qd_bytes_printf(out, "universe = vanilla\nshould_transfer_files = NO\nrequest_cpus = %d\n",
                    clients * QD_MAX(1, settings->cpus));
    if (settings->gpus)
        qd_bytes_printf(out, "request_gpus = %d\nrequire_gpus = Capability >= 7.5\n",
                        clients * settings->gpus);
    long long memory_mb =
        settings->memory_mb ? (long long)clients * settings->memory_mb : demand.memory_mb;
    qd_bytes_printf(out, memory_mb ? "request_memory = %lld\n" : "# request_memory" LATER,
                    memory_mb);
    /* The job's /tmp, and so a client's copy of the data, lies in its scratch folder. */
    qd_bytes_printf(out, demand.disk_mb ? "request_disk = %dM\n" : "# request_disk" LATER,
                    demand.disk_mb);
    if (settings->time_seconds)
        qd_bytes_printf(out, "allowed_execute_duration = %d\n", settings->time_seconds);
    qd_bytes_printf(out, "%s", settings->directives.text);
}

void qd_condor_advise(const qd_launcher_settings *settings, qd_demand demand,
                      const char *const *paths)
{
    if (!settings->memory_mb && demand.memory_mb)
        qd_info("A job asks for %d MB of memory, by estimate; launcher.memory overrides that",
                demand.memory_mb);
    for (; *paths; paths++) {
        if (strncmp(*paths, "/tmp/", strlen("/tmp/")) != 0 &&
            strncmp(*paths, "/var/tmp/", strlen("/var/tmp/")) != 0)
            continue;
        qd_warn("most HTCondor pools give each job an empty /tmp and /var/tmp of its own, and "
                "would hold a job that needs %s; move that to a folder that the nodes share",
                *paths);
        return;
    }
}

static void write_file(const qd_job_spec *spec, qd_bytes *out)
{
    /* Paths are relative, since HTCondor gives $ in them a meaning. */
    qd_bytes_printf(out, "executable = job.sh\narguments = $(number)\n"
                         "MY.QuadrilleJob = $(number)\n");
    qd_condor_write_requests(spec->settings, 1, spec->demand, out);
}

const qd_scheduler qd_condor = {
    .title = "HTCondor",
    .queues = true,
    .index = "$1",
    .file = "job.sub",
    .write_file = write_file,
    .start = "cd \"$folder\" && exec condor_submit -terse -batch-name \"$name\" job.sub "
             "-queue \"number in ($(seq -s , \"$first\" \"$last\"))\"\n",
    .query = "exec condor_q " OURS " -af QuadrilleJob \\\n"
             "    'split(\"new idle running removed completed held transferring suspended\")"
             "[JobStatus]' 'HoldReason ?: \"\"'\n",
    .cancel = "condor_rm " OURS "\n",
    .left = "condor_q " OURS " -af ProcId\n",
    .running = (const char *const[]){"running", "transferring", NULL},
    .ended = (const char *const[]){"removed", "completed", "held", NULL},
};
