#include "master/launchers/remote.h"

#include "common/base/clock.h"
#include "master/launchers/shell.h"

#include <stdlib.h>

enum { STOP_LIMIT_MS = 5000 };

bool qd_launcher_is_remote(const qd_launcher_settings *settings)
{
    return settings->type == QD_LAUNCHER_SSH ||
           (settings->type == QD_LAUNCHER_SLURM && getenv(QD_ALLOCATION_VARIABLE));
}

void qd_remote_write_command(const qd_launcher_settings *settings, int index, qd_bytes *out)
{
    int hosts = qd_lines_count(&settings->hosts);
    if (settings->type == QD_LAUNCHER_SSH && hosts) {
        char host[256];
        qd_lines_at(&settings->hosts, index % hosts, host, sizeof host);
        /* The user's own options come first, and so win. */
        qd_bytes_printf(out,
                        "%s -T -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=30 ",
                        settings->ssh_command);
        qd_shell_quote(host, out);
    } else {
        /* Without --mem=0 the first step may take all of the job's memory, and the rest wait. A
         * step inherits the job's --export, and with NONE would lose the paths that the job set. */
        qd_bytes_printf(
            out, "srun --export=ALL --exact --mem=0 --nodes=1 --ntasks=1 --cpus-per-task=%d%s",
            QD_MAX(1, settings->cpus), settings->gpus ? " --gpus-per-task=1" : "");
    }
    qd_bytes_printf(out, " /bin/bash --norc%s", *settings->setup.text ? " -l" : "");
}

bool qd_remote_start(qd_remote *remote, const qd_launcher_settings *settings, int index,
                     const char *script, const char *log, qd_error *err)
{
    qd_bytes command = {0};
    qd_remote_write_command(settings, index, &command);
    const char *const arguments[] = {"/bin/sh", "-c", qd_bytes_text(&command), NULL};
    bool ok = qd_bytes_check(&command, err) &&
              qd_subprocess_start_tethered(&remote->child, arguments, log, err);
    qd_bytes_release(&command);
    /* If it takes no script it has ended, which the next poll finds. */
    if (ok)
        qd_subprocess_tell(&remote->child, script);
    return ok;
}

void qd_remote_poll(qd_remote *remote, qd_job *job)
{
    bool ended = qd_subprocess_ended(&remote->child, job->state, sizeof job->state);
    qd_subprocess_read(&remote->child, &remote->printed);
    job->phase = ended ? QD_JOB_ENDED : remote->printed.size ? QD_JOB_RUNNING : QD_JOB_WAITING;
    if (!ended)
        snprintf(job->state, sizeof job->state, remote->printed.size ? "running" : "connecting");
}

void qd_remotes_release(qd_remote *remotes, int count)
{
    for (int i = 0; i < count; i++)
        qd_subprocess_cut_tether(&remotes[i].child);
    int64_t deadline_ms = qd_now_ms() + STOP_LIMIT_MS;
    for (int i = 0; i < count; i++) {
        while (qd_subprocess_status(&remotes[i].child) < 0 && qd_now_ms() < deadline_ms)
            qd_sleep_ms(10);
        qd_subprocess_release(&remotes[i].child);
        qd_bytes_release(&remotes[i].printed);
    }
}
