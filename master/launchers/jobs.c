#include "master/launchers/jobs.h"

#include "master/launchers/shell.h"

#include <stdlib.h>
#include <string.h>

const qd_scheduler *qd_scheduler_for(qd_launcher_type type)
{
    static const qd_scheduler *const schedulers[] = {[QD_LAUNCHER_TMUX] = &qd_tmux,
                                                     [QD_LAUNCHER_SLURM] = &qd_slurm,
                                                     [QD_LAUNCHER_CONDOR] = &qd_condor,
                                                     [QD_LAUNCHER_SWARM] = &qd_swarm};
    return schedulers[type];
}

void qd_script_write_interpreter(const qd_launcher_settings *settings, qd_bytes *out)
{
    qd_bytes_printf(out, "#!/bin/bash%s\n", *settings->setup.text ? " -l" : "");
}

void qd_script_write_setup(const qd_launcher_settings *settings, qd_bytes *out)
{
    /* A `set -x` among them would go on to log the token. */
    if (*settings->setup.text)
        qd_bytes_printf(out, "set -e\n{\n:\n%s} </dev/null >&2\nset +eux\n", settings->setup.text);
}

static void pass_on(const char *variable, qd_bytes *out)
{
    const char *value = getenv(variable);
    if (!value)
        return;
    qd_bytes_printf(out, "export ");
    qd_shell_assign(variable, value, out);
}

bool qd_script_write_surroundings(const qd_launcher_settings *settings, qd_bytes *out,
                                  qd_error *err)
{
    static const char *const variables[] = {"HOME",
                                            "PATH",
                                            "LD_LIBRARY_PATH",
                                            "XDG_CACHE_HOME",
                                            "QUADRILLE_CACHE",
                                            "QUADRILLE_CLIENT_PROGRAM",
                                            "QUADRILLE_CUDA_PLUGIN"};
    qd_path here;
    if (!qd_path_absolute(&here, ".", err))
        return false;
    for (size_t i = 0; i < QD_COUNT(variables); i++)
        pass_on(variables[i], out);
    /* Elsewhere the scheduler sets it. */
    if (settings->type == QD_LAUNCHER_TMUX)
        pass_on("CUDA_VISIBLE_DEVICES", out);
    qd_bytes_printf(out, "cd ");
    qd_shell_quote(here.text, out);
    qd_bytes_printf(out, " || exit\n");
    return true;
}

bool qd_jobs_summarise(const qd_job *jobs, int count, qd_bytes *summary)
{
    enum { MOST_KINDS = 8 };
    const char *states[MOST_KINDS] = {[MOST_KINDS - 1] = "in other states"};
    int counts[MOST_KINDS] = {0};
    for (int i = 0; i < count; i++) {
        int kind = 0;
        while (kind < MOST_KINDS - 1 && states[kind] && strcmp(states[kind], jobs[i].state) != 0)
            kind++;
        states[kind] = states[kind] ? states[kind] : jobs[i].state;
        counts[kind]++;
    }
    qd_bytes text = {0};
    for (int kind = 0; kind < MOST_KINDS && counts[kind]; kind++)
        qd_bytes_printf(&text, "%s%d %s", kind ? ", " : "", counts[kind], states[kind]);
    bool news = strcmp(qd_bytes_text(&text), qd_bytes_text(summary)) != 0;
    qd_bytes_release(summary);
    *summary = text;
    return news;
}

void qd_resources_describe(const qd_launcher_settings *settings, qd_bytes *out)
{
    qd_bytes parts = {0};
    if (*settings->preset)
        qd_bytes_printf(&parts, ", preset %s", settings->preset);
    if (settings->cpus)
        qd_bytes_printf(&parts, ", %d CPU%s", settings->cpus, settings->cpus > 1 ? "s" : "");
    if (settings->gpus)
        qd_bytes_printf(&parts, ", %d GPU", settings->gpus);
    if (settings->memory_mb)
        qd_bytes_printf(&parts, ", %d MB", settings->memory_mb);
    if (settings->time_seconds) {
        qd_bytes_printf(&parts, ",");
        qd_time_write(settings->time_seconds, &parts);
    }
    if (*settings->partition)
        qd_bytes_printf(&parts, ", partition %s", settings->partition);
    if (parts.size)
        qd_bytes_printf(out, " (%s)", parts.data + strlen(", "));
    qd_bytes_release(&parts);
}
