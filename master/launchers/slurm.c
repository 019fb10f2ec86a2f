/* Slurm: one job array. */
#include "master/launchers/slurm.h"

#include "master/launchers/shell.h"

#include <ctype.h>
#include <string.h>

#define DIRECTIVE "#SBATCH"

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

/* Reads one word of a directive as sbatch does. Returns its end, or NULL if the line has no more.
 */
static const char *read_word(const char *at, qd_bytes *word)
{
    char quote = '\0';
    for (at += strspn(at, " \t"); *at && *at != '\n'; at++) {
        if (!quote && (isspace((unsigned char)*at) || *at == '#'))
            break;
        if (*at == '\\' && at[1] && at[1] != '\n')
            qd_bytes_append(word, ++at, 1);
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? '\0' : *at);
        else
            qd_bytes_append(word, at, 1);
    }
    return word->size ? at : NULL;
}

/* SBATCH_ variables beat a script's directives, and the command line beats both. */
static void write_as_arguments(const char *head, qd_bytes *out)
{
    for (const char *line = head, *end; (end = strchr(line, '\n')); line = end + 1) {
        if (strncmp(line, DIRECTIVE, strlen(DIRECTIVE)) != 0)
            continue;
        for (const char *at = line + strlen(DIRECTIVE); at;) {
            qd_bytes word = {0};
            at = read_word(at, &word);
            if (at) {
                qd_bytes_printf(out, " ");
                qd_shell_quote(qd_bytes_text(&word), out);
            }
            out->failed |= word.failed;
            qd_bytes_release(&word);
        }
    }
}

void qd_slurm_write_submit(const qd_launcher_settings *settings, const char *head, qd_bytes *out)
{
    /* Variables such as SBATCH_ACCOUNT stay, as defaults. These would block sbatch, multiply or
     * signal the job, or divert its messages. The steps of a job that is submitted from within
     * another would take that one's resources for their own. */
    qd_bytes_printf(out,
                    "forget 'SBATCH_(WAIT|ARRAY_INX|SIGNAL|ERROR|INPUT%s)'\n"
                    "[ -z \"${SLURM_JOB_ID-}\" ] ||\n"
                    "    forget 'SLURM_\\w+' 'SLURM_(CONF\\w*|JWT|CLUSTERS|ACCOUNT|HINT)'\n",
                    settings->gpus ? "|GRES|GPUS\\w*" : "");
    /* In --output, % has a meaning, and a backslash cannot be written. */
    qd_bytes_printf(out, "%s",
                    "submit() {\n"
                    "    case $1 in\n"
                    "    *\\\\*) output=/dev/null ;;\n"
                    "    *) output=$(printf %s \"$1\" | sed 's/%/%%/g')/$2 ;;\n"
                    "    esac\n"
                    "    exec sbatch");
    write_as_arguments(head, out);
    qd_bytes_printf(out, " \\\n        --parsable --job-name=\"$name\" --open-mode=append "
                         "--output=\"$output\" \"$3\"\n}\n");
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

static void write_before_start(const qd_job_spec *spec, qd_bytes *out)
{
    qd_bytes head = {0};
    write_head(spec, &head);
    qd_slurm_write_submit(spec->settings, qd_bytes_text(&head), out);
    out->failed |= head.failed;
    qd_bytes_release(&head);
}

const qd_scheduler qd_slurm = {
    .title = "Slurm",
    .queues = true,
    .limits_itself = true,
    .index = "$SLURM_ARRAY_TASK_ID",
    .write_head = write_head,
    /* `there` runs a command on the cluster that took the jobs, with no filter of the user's. */
    .functions = QD_SLURM_FORGET_FUNCTION
    "there() (\n"
    "    forget '(SQUEUE|SCANCEL)_\\w+'\n"
    "    cluster=$(sed -n 's/^[0-9]*;//p' \"$folder/submitted\" 2>/dev/null)\n"
    "    exec \"$@\" --name=\"$name\" ${cluster:+--clusters=\"$cluster\"}\n"
    ")\n",
    .write_before_start = write_before_start,
    .start = "submit \"$logs\" \"$noun-%a.log\" \"$folder/job.sh\" >\"$folder/submitted\"\n",
    .query = "there squeue --noheader --all --array --states=all --format='%K %T %r'\n",
    /* An sbatch that was cut short may have reached any cluster. */
    .farewell = "[ -s \"$folder/submitted\" ] || there scancel --clusters=all 2>/dev/null\n",
    .cancel = "there scancel\n",
    .left = "there squeue --noheader --all\n",
    .running = (const char *const[]){"running", "completing", NULL},
    .ended = (const char *const[]){"completed", "failed", "cancelled", "timeout", "out_of_memory",
                                   "node_fail", "boot_fail", "deadline", "preempted", NULL},
};
