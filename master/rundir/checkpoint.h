/* The whole grid at one iteration, as a folder checkpoint/iteration-N in the run folder.
 * docs/development.md describes its files. */
#pragma once

#include "common/grid/grid.h"
#include "common/model/presets.h"
#include "common/protocol/protocol.h"

/* What is collected from each cell. The first two are the qd_roles. */
enum { QD_PART_STATE = QD_ROLE_COUNT, QD_PART_MIXTURE, QD_PART_COUNT };
extern const char *const qd_part_names[QD_PART_COUNT];

typedef struct {
    int iteration; /* QD_NO_ITERATION if there is none, or it is not sealed yet */
    qd_path folder;
    int cells;
    double learning_rate; /* default_adam_learning_rate, as the states knew it */
    double (*weights)[QD_MAX_NEIGHBOURHOOD];
    /* While it is written: its checksums, and the files that may not be on the disk yet. */
    qd_bytes sums, unsynced;
    size_t unsynced_bytes;
} qd_checkpoint;

/* A checkpoint starts zeroed, and needs releasing whether or not these succeed. */
void qd_checkpoint_release(qd_checkpoint *checkpoint);

/* The newest whose checksums hold, with a warning for each that is passed over. A run with none at
 * all is fine; one whose checkpoints are all damaged is bad input. */
bool qd_checkpoint_find(qd_checkpoint *checkpoint, const char *run_folder, qd_error *err);
/* The folder itself if it is a checkpoint, and else the same search among those in it. */
bool qd_checkpoint_open(qd_checkpoint *checkpoint, const char *folder, qd_error *err);

/* "PART-R-C.safetensors" */
qd_label qd_part_file_name(qd_grid grid, int part, int cell);
bool qd_checkpoint_path(const qd_checkpoint *checkpoint, qd_grid grid, int part, int cell,
                        qd_path *path, qd_error *err);

/* For both, what a client should not have sent is bad input. The first is for a mixture, and the
 * second for any other part. */
bool qd_part_read_weights(double *weights, qd_grid grid, int cell, const qd_bytes *body,
                          qd_error *err);
bool qd_part_check(int part, const qd_bytes *body, qd_error *err);

/* Starts a new one, in place of any that was not sealed. */
bool qd_checkpoint_begin(qd_checkpoint *checkpoint, const char *run_folder, qd_grid grid,
                         qd_error *err);
/* What a client should not have sent is bad input. */
bool qd_checkpoint_add(qd_checkpoint *checkpoint, qd_grid grid, int part, int cell,
                       const qd_bytes *body, qd_error *err);
/* Once every part is added: puts it on the disk, and only then gives it its name. */
bool qd_checkpoint_seal(qd_checkpoint *checkpoint, const char *run_folder, int iteration,
                        const qd_config *config, qd_error *err);

/* Removes every other checkpoint. None may be half written. */
bool qd_checkpoints_prune(const char *run_folder, int kept, int also_kept, qd_error *err);
/* If that one is there and its checksums hold, removes all others but the one before it. */
bool qd_checkpoints_prune_if_sound(const char *run_folder, int kept, qd_error *err);
/* Removes one that was not sealed. */
bool qd_checkpoint_abandon(const char *run_folder, qd_error *err);
