/* The script that starts a client on a node, and the address that it announces. No I/O. */
#pragma once

#include "common/config/launcher.h"
#include "common/protocol/protocol.h"

typedef struct {
    const qd_launcher_settings *settings;
    const char *program; /* on the nodes */
    const char *device;  /* as the master was given it */
    int threads;         /* likewise; 0 leaves it to the settings */
    int count;
    const qd_config *config; /* the run's, with its data loaded; optional */
    int cells;               /* of that run */
} qd_client_recipe;

/* The --device of a client that has what the settings ask for to itself. */
const char *qd_client_device(const qd_client_recipe *recipe);
/* Its --threads; 0 leaves that to the client. */
int qd_client_threads(const qd_client_recipe *recipe);

/* For a batch: it reads $folder/token, watches $folder/lifeline, and writes $folder/$index.address.
 */
void qd_client_script_write_job(const qd_client_recipe *recipe, qd_bytes *out);
/* For a remote: it watches its input, and announces itself on its output. */
void qd_client_script_write_remote(const qd_client_recipe *recipe, int index, const char *token,
                                   qd_bytes *out);

/* False until the text holds a whole announcement. Other lines, such as a login prints, are fine.
 */
bool qd_announcement_parse(qd_address *address, const char *text);
