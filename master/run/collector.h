/* Takes what the clients send during a run, and puts it into the run folder. */
#pragma once

#include "master/run/progress.h"
#include "master/rundir/backup.h"
#include "master/rundir/best.h"
#include "master/rundir/metrics.h"
#include "master/rundir/milestones.h"

typedef struct {
    const char *folder;
    const qd_config *config;
    const qd_reference *reference; /* borrowed; of all the data */
    qd_grid grid;
    int *owners;                             /* each cell's client, in the pool */
    double (*weights)[QD_MAX_NEIGHBOURHOOD]; /* each cell's, once the networks are placed */
    size_t part_size_limit;
    qd_metrics metrics;
    qd_progress progress;
    qd_checkpoint saved, next;
    int earlier;            /* the checkpoint before the saved one, if this master wrote that */
    qd_backup *backup;      /* borrowed; may be NULL */
    qd_score to_beat;       /* of best/, or of a record since */
    qd_cell_metrics leader; /* that record; its iteration is 0 if there is none */
    qd_best_draft best;   /* the leader as of the next checkpoint, if best/ does not hold it yet */
    int milestone_period; /* the caller sets it for each deployment */
    /* The best record of each milestone that is not saved yet, in order; else of iteration 0. No
     * client passes the checkpoint after the next, so there are at most two. */
    qd_cell_metrics milestones[2];
    bool warned_of_divergence;
    int diverged_iterations; /* in a row, in which every cell did */
} qd_collector;

/* Borrows the folder's name and the config, and takes over the checkpoint to go on from. Release it
 * whether or not this succeeds. */
bool qd_collector_init(qd_collector *collector, const char *folder, const qd_config *config,
                       const qd_net nets[QD_ROLE_COUNT], const qd_reference *reference,
                       qd_checkpoint *saved, qd_error *err);
void qd_collector_release(qd_collector *collector);

/* Goes back to the saved checkpoint, or to the start, and forgets all that came after. With
 * `verify` it is read again, and the one before is taken if it has been damaged. */
bool qd_collector_rewind(qd_collector *collector, bool verify, qd_error *err);

/* For these, what a client should not have sent is bad input. `keep` is the next checkpoint. It
 * fails the run if every cell keeps diverging. */
bool qd_collector_record(qd_collector *collector, const qd_cell_metrics *record, int keep,
                         qd_error *err);
bool qd_collector_part(qd_collector *collector, int cell, int part, const qd_bytes *body,
                       qd_error *err);
/* The client that has a new best mixture for that checkpoint, once all its records have come; else
 * -1. Its parts are collected with the checkpoint's. */
int qd_collector_best_owner(const qd_collector *collector, int keep);
/* Once every part of that iteration has come: makes them the saved checkpoint. */
bool qd_collector_seal(qd_collector *collector, int iteration, qd_error *err);

/* Waits for the backup, removes the checkpoints that it held up, and updates it a last time. */
bool qd_collector_finish_backup(qd_collector *collector, qd_error *err);

/* Makes the saved checkpoint's networks and weights the run's results. */
bool qd_collector_place_networks(qd_collector *collector, int threads, qd_error *err);
/* "ROLE-R-C.safetensors" */
qd_label qd_network_file_name(qd_grid grid, qd_role role, int cell);
/* Where a cell's own network is placed. */
bool qd_collector_network_path(const qd_collector *collector, qd_role role, int cell, qd_path *path,
                               qd_error *err);
