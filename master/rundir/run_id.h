/* Who a run is to its clients, across its masters: checkpoint/run.json. */
#pragma once

#include "common/base/crypto.h"

typedef struct {
    qd_id lineage; /* shared with copies of the folder */
    qd_id run; /* of this folder alone, so that a copy cannot take over the original's clients */
    int deployment;
} qd_run_id;

/* False if the folder has none that can be read. */
bool qd_run_id_read(qd_run_id *identity, const char *run_folder);
/* Neither writes anything. Loading makes a new one if the folder has none that can be read. */
bool qd_run_id_make(qd_run_id *identity, const char *run_folder, qd_error *err);
bool qd_run_id_load(qd_run_id *identity, const char *run_folder, qd_error *err);
/* Moves on to the next deployment, and returns once that is on the disk. */
bool qd_run_id_advance(qd_run_id *identity, const char *run_folder, qd_error *err);
