/* Clients at the far end of a command that stays connected: ssh, or srun inside an allocation. */
#pragma once

#include "master/clients/subprocess.h"
#include "master/launchers/jobs.h"

/* master submit sets this in its Slurm job, whose clients are then steps of that job. */
#define QD_ALLOCATION_VARIABLE "QUADRILLE_ALLOCATION"

typedef struct {
    qd_subprocess child;
    qd_bytes printed;
} qd_remote;

/* Whether the launcher's clients are of this kind. */
bool qd_launcher_is_remote(const qd_launcher_settings *settings);

/* Appends the command that runs Bash where client `index` belongs. */
void qd_remote_write_command(const qd_launcher_settings *settings, int index, qd_bytes *out);

/* Runs the script there. It goes over the connection, so no process list shows what is in it. It
 * must not return to reading commands, and finds the tether on its standard input. */
bool qd_remote_start(qd_remote *remote, const qd_launcher_settings *settings, int index,
                     const char *script, const char *log, qd_error *err);
/* Takes in what it printed, and sets the job's phase and state. Never waits. */
void qd_remote_poll(qd_remote *remote, qd_job *job);

/* Ends them, and waits. Accepts zeroed ones. */
void qd_remotes_release(qd_remote *remotes, int count);
