/* Slurm: one job array. */
#include "master/launchers/jobs.h"

#include <string.h>

void qd_slurm_write_limits(const qd_launcher_settings *settings, qd_bytes *out)
{
    if (settings->time_seconds)
        qd_bytes_printf(out, "#SBATCH --time=%d\n", (settings->time_seconds + 59) / 60);
    if (*settings->partition)
        qd_bytes_printf(out, "#SBATCH --partition=%s\n", settings->partition);
    qd_lines line;
    for (int i = 0; qd_lines_at(&settings->directives, i, line.text, sizeof line.text); i++)
        if (*line.text)
            qd_bytes_printf(out, "%s%s\n", *line.text == '#' ? "" : "#SBATCH ", line.text);
}

static void write_head(const qd_job_spec *spec, qd_bytes *out)
{
    const qd_launcher_settings *settings = spec->settings;
    qd_bytes_printf(out, "#SBATCH --array=0-%d", spec->count - 1);
    if (spec->at_once)
        qd_bytes_printf(out, "%%%d", spec->at_once);
    qd_bytes_printf(out, "\n#SBATCH --nodes=1 --ntasks=1 --cpus-per-task=%d\n",
                    QD_MAX(1, settings->cpus));
    if (settings->gpus)
        qd_bytes_printf(out, "#SBATCH --gres=gpu:%d\n", settings->gpus);
    if (settings->memory_mb)
        qd_bytes_printf(out, "#SBATCH --mem=%dM\n", settings->memory_mb);
    qd_slurm_write_limits(settings, out);
}

const qd_scheduler qd_slurm = {
    .title = "Slurm",
    .queues = true,
    .limits_itself = true,
    .index = "$SLURM_ARRAY_TASK_ID",
    .write_head = write_head,
    .functions = QD_SLURM_OUTPUT_FUNCTION,
    .start = "exec sbatch --parsable --job-name=\"$name\" --open-mode=append \\\n"
             "    --output=\"$(output \"$logs\" \"$noun-%a.log\")\" \"$folder/job.sh\"\n",
    .query = "exec squeue --noheader --all --array --states=all --name=\"$name\" "
             "--format='%K %T %r'\n",
    .cancel = "scancel --name=\"$name\"\n"
              "while_any squeue --noheader --all --name=\"$name\"\n",
    .running = (const char *const[]){"running", "completing", NULL},
    .ended = (const char *const[]){"completed", "failed", "cancelled", "timeout", "out_of_memory",
                                   "node_fail", "boot_fail", "deadline", "preempted", NULL},
};
