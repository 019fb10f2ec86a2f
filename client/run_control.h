/* Where an experiment's thread meets its master: the states to start from come in here, each
 * iteration needs a grant, and a checkpoint's snapshots wait here to be collected. Thread-safe. */
#pragma once

#include "client/best_mixture.h"

/* What a cell gives to a checkpoint. */
typedef struct {
    qd_snapshot *snapshot;
    double weights[QD_MAX_NEIGHBOURHOOD];
    qd_best_mixture *best; /* the client's best so far; may be NULL */
} qd_checkpoint_part;

void qd_checkpoint_part_release(qd_checkpoint_part *checkpoint_part);

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool closed;
    qd_grant grant;
    int begun; /* the last iteration that it let through */
    int kept;  /* the iteration of the checkpoint parts, or QD_NO_ITERATION */
    int count;
    struct qd_slot {
        qd_checkpoint_part checkpoint_part;
        qd_bytes state;
        double first_weights[QD_MAX_NEIGHBOURHOOD];
        bool delivered;
    } * slots; /* one for each own cell */
} qd_run_control;

bool qd_run_control_init(qd_run_control *control, int count, int start, int until, qd_error *err);
void qd_run_control_release(qd_run_control *control);
/* Ends every wait, now and later. */
void qd_run_control_close(qd_run_control *control);

/* For the server's threads. */
typedef struct {
    int begun, kept;
} qd_position;

/* Takes the grant unless it has a later one. Nothing past the position begins without leave. */
qd_position qd_run_control_grant(qd_run_control *control, qd_grant grant);
/* A state to start from, with weights[QD_MAX_NEIGHBOURHOOD]. Takes over the bytes. A repeat is
 * dropped. */
void qd_run_control_deliver(qd_run_control *control, int index, qd_bytes *state,
                            const double *weights);
/* False unless that iteration is kept. The caller releases the checkpoint part. */
bool qd_run_control_checkpoint_part(qd_run_control *control, int index, int iteration,
                                    qd_checkpoint_part *checkpoint_part);

/* For the experiment's thread. */
typedef enum { QD_CONTROL_PASS, QD_CONTROL_KEEP, QD_CONTROL_CLOSED } qd_run_control_decision;

/* Waits for that cell's state, which the caller releases. False if the control closes first. */
bool qd_run_control_await_state(qd_run_control *control, int index, qd_bytes *state,
                                double *weights);
/* Waits until the iteration after `done` may begin, or `done` is to be kept first. */
qd_run_control_decision qd_run_control_await(qd_run_control *control, int done, bool last);
/* Takes over checkpoint parts[count]. */
void qd_run_control_keep(qd_run_control *control, int iteration,
                         const qd_checkpoint_part *checkpoint_parts);
