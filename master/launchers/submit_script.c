#include "master/launchers/submit_script.h"

#include "master/launchers/client_script.h"
#include "master/launchers/jobs.h"
#include "master/launchers/remote.h"
#include "master/launchers/shell.h"
#include "master/launchers/slurm.h"

#define AGAIN_STATUS "85"

/* The script keeps its own time, since Slurm's warning signal may come a minute early. The master
 * needs up to 20 s for a checkpoint. */
static const char supervision[] =
    "progress() { grep -so '\"iterations\":[^,]*' \"$run/scores.json\" | head -n 1; }\n"
    "before=$(progress) limit=0\n"
    "if [[ $end =~ ^[0-9]+$ ]]; then\n"
    "    left=$((end - $(date +%s)))\n"
    "    lead=$((left < 100 ? 25 : left > 480 ? 120 : left / 4))\n"
    "    limit=$((left > lead ? left - lead : 1))\n"
    "fi\n"
    "timeout --foreground \"$limit\" \"${master[@]}\" &\n"
    "trap 'kill $!; wait $!; exit 143' TERM\n"
    "wait $!\n"
    "status=$?\n"
    "((status == 124)) || exit $status\n"
    "if [[ $(progress) == \"$before\" ]]; then\n"
    "    echo 'error: the run got no further within the time limit; raise launcher.time'\n"
    "    exit 1\n"
    "fi\n"
    "echo 'The time limit is near, so the job goes back to the queue'\n";

/* These would filter the job away, ask another cluster for it, or take the clients' input and
 * output from the master. A step has the job's time. */
static const char slurm_surroundings[] = QD_SLURM_FORGET_FUNCTION
    "forget '(SQUEUE|SCONTROL)_\\w+|SRUN_(IN|OUT)PUT|SRUN_ERROR'\n"
    "forget 'SLURM_(CLUSTERS|LABELIO|UNBUFFEREDIO|STD(IN|OUT|ERR)MODE|TIMELIMIT|SIGNAL)'\n"
    "patiently() { for pause in 1 2 4 8 0; do \"$@\" && return; sleep $pause; done; false; }\n"
    "export " QD_ALLOCATION_VARIABLE "=$SLURM_JOB_ID\n"
    "end=$(SLURM_TIME_FORMAT=%s patiently squeue --noheader --all --format=%e "
    "--jobs=\"$SLURM_JOB_ID\")\n";

static bool is_slurm(const qd_submit_script *allocation)
{
    return allocation->settings->type == QD_LAUNCHER_SLURM;
}

static void write_slurm_head(const qd_launcher_settings *settings, qd_bytes *out)
{
    int cpus = QD_MAX(1, settings->cpus);
    qd_bytes_printf(out, "#SBATCH --requeue --no-kill --ntasks=%d --cpus-per-task=%d\n",
                    settings->clients, cpus);
    if (settings->gpus)
        qd_bytes_printf(out, "#SBATCH --gpus-per-task=%d\n", settings->gpus);
    if (settings->memory_mb)
        qd_bytes_printf(out, "#SBATCH --mem-per-cpu=%dM\n",
                        (settings->memory_mb + cpus - 1) / cpus);
    qd_slurm_write_limits(settings, out);
}

static void write_master(const qd_submit_script *allocation, qd_bytes *out)
{
    const qd_job_options *job_options = allocation->job_options;
    qd_client_pool_options options = job_options->pool;
    if (!is_slurm(allocation)) {
        const qd_client_recipe recipe = {allocation->settings, .device = options.device};
        options.local = true;
        options.device = qd_client_device(&recipe);
        if (!options.threads)
            options.threads =
                qd_client_threads(&recipe) * (recipe.settings->gpus ? 1 : recipe.settings->clients);
    }
    qd_bytes_printf(out, "master=(");
    qd_shell_quote(allocation->master, out);
    qd_bytes_printf(out, " --resume \"$run\"%s",
                    job_options->own ? "" : " --config \"$run/logs/" QD_SUBMIT_STEM ".yml\"");
    for (int i = 0; job_options->own && i < job_options->given.override_count; i++) {
        qd_bytes_printf(out, " --set ");
        qd_shell_quote(job_options->given.overrides[i], out);
    }
    qd_job_options_write_flags(&options, out);
    qd_bytes_printf(out, ")\n");
}

bool qd_submit_script_write_script(const qd_submit_script *allocation, qd_bytes *out, qd_error *err)
{
    const qd_launcher_settings *settings = allocation->settings;
    qd_script_write_interpreter(settings, out);
    if (is_slurm(allocation))
        write_slurm_head(settings, out);
    qd_shell_assign("run", allocation->folder, out);
    qd_bytes_printf(out, "exec >>\"$run/logs/" QD_SUBMIT_STEM ".log\" 2>&1\n");
    if (!qd_script_write_surroundings(settings, out, err))
        return false;
    qd_script_write_setup(settings, out);
    write_master(allocation, out);
    if (is_slurm(allocation))
        qd_bytes_printf(out, "%s", slurm_surroundings);
    else if (settings->time_seconds)
        qd_bytes_printf(out, "end=$(($(date +%%s) - SECONDS + %d))\n", settings->time_seconds);
    else
        qd_bytes_printf(out, "end=never\n");
    qd_bytes_printf(out, "%s%s\n", supervision,
                    is_slurm(allocation) ? "patiently scontrol requeue \"$SLURM_JOB_ID\""
                                         : "exit " AGAIN_STATUS);
    return qd_bytes_check(out, err);
}

void qd_submit_script_write_file(const qd_submit_script *allocation, qd_bytes *out)
{
    if (is_slurm(allocation))
        return;
    qd_bytes_printf(out, "executable = " QD_SUBMIT_STEM ".sh\n"
                         "on_exit_remove = ExitCode =!= " AGAIN_STATUS "\n"
                         "job_max_vacate_time = 30\n");
    qd_condor_write_requests(allocation->settings, allocation->settings->clients,
                             allocation->demand, out);
    qd_bytes_printf(out, "queue\n");
}

void qd_submit_script_write_command(const qd_submit_script *allocation, qd_bytes *out)
{
    qd_shell_assign("run", allocation->folder, out);
    qd_bytes_printf(out, "name=quadrille-$(basename \"$run\" | tr -cd 'A-Za-z0-9._-')\n");
    if (!is_slurm(allocation)) {
        qd_bytes_printf(out, "cd \"$run/logs\" && exec condor_submit -terse -batch-name "
                             "\"$name\" " QD_SUBMIT_STEM ".sub\n");
        return;
    }
    qd_bytes head = {0};
    write_slurm_head(allocation->settings, &head);
    qd_bytes_printf(out, QD_SLURM_FORGET_FUNCTION);
    qd_slurm_write_submit(allocation->settings, qd_bytes_text(&head), out);
    qd_bytes_printf(out, "submit \"$run/logs\" " QD_SUBMIT_STEM ".log \"$run/logs/" QD_SUBMIT_STEM
                         ".sh\"\n");
    out->failed |= head.failed;
    qd_bytes_release(&head);
}
