#include "client/run_control.h"

#include <stdlib.h>
#include <string.h>

bool qd_run_control_init(qd_run_control *control, int count, int start, int until, qd_error *err)
{
    *control = (qd_run_control){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .grant = {0, until, QD_NO_ITERATION},
        .begun = start,
        .kept = QD_NO_ITERATION,
        .slots = qd_alloc(count, sizeof *control->slots, err),
    };
    control->count = control->slots ? count : 0;
    return control->slots;
}

void qd_checkpoint_part_release(qd_checkpoint_part *checkpoint_part)
{
    qd_snapshot_drop(checkpoint_part->snapshot);
    qd_best_mixture_drop(checkpoint_part->best);
    *checkpoint_part = (qd_checkpoint_part){0};
}

static void drop_checkpoint_parts(qd_run_control *control)
{
    for (int i = 0; i < control->count; i++)
        qd_checkpoint_part_release(&control->slots[i].checkpoint_part);
    control->kept = QD_NO_ITERATION;
}

void qd_run_control_release(qd_run_control *control)
{
    drop_checkpoint_parts(control);
    for (int i = 0; i < control->count; i++)
        qd_bytes_release(&control->slots[i].state);
    free(control->slots);
}

static void announce_and_unlock(qd_run_control *control)
{
    pthread_cond_broadcast(&control->changed);
    pthread_mutex_unlock(&control->lock);
}

void qd_run_control_close(qd_run_control *control)
{
    pthread_mutex_lock(&control->lock);
    control->closed = true;
    announce_and_unlock(control);
}

qd_position qd_run_control_grant(qd_run_control *control, qd_grant grant)
{
    pthread_mutex_lock(&control->lock);
    if (grant.turn > control->grant.turn) {
        control->grant = grant;
        if (control->kept != grant.keep)
            drop_checkpoint_parts(control);
    }
    qd_position position = {control->begun, control->kept};
    announce_and_unlock(control);
    return position;
}

void qd_run_control_deliver(qd_run_control *control, int index, qd_bytes *state,
                            const double *weights)
{
    pthread_mutex_lock(&control->lock);
    struct qd_slot *slot = &control->slots[index];
    if (!slot->delivered) {
        slot->delivered = true;
        slot->state = *state;
        memcpy(slot->first_weights, weights, sizeof slot->first_weights);
        *state = (qd_bytes){0};
    }
    announce_and_unlock(control);
    qd_bytes_release(state);
}

bool qd_run_control_checkpoint_part(qd_run_control *control, int index, int iteration,
                                    qd_checkpoint_part *checkpoint_part)
{
    pthread_mutex_lock(&control->lock);
    bool kept = control->kept == iteration;
    if (kept) {
        *checkpoint_part = control->slots[index].checkpoint_part;
        qd_snapshot_hold(checkpoint_part->snapshot);
        qd_best_mixture_hold(checkpoint_part->best);
    }
    pthread_mutex_unlock(&control->lock);
    return kept;
}

bool qd_run_control_await_state(qd_run_control *control, int index, qd_bytes *state,
                                double *weights)
{
    pthread_mutex_lock(&control->lock);
    struct qd_slot *slot = &control->slots[index];
    while (!slot->delivered && !control->closed)
        pthread_cond_wait(&control->changed, &control->lock);
    bool delivered = slot->delivered;
    *state = slot->state;
    memcpy(weights, slot->first_weights, sizeof slot->first_weights);
    slot->state = (qd_bytes){0};
    pthread_mutex_unlock(&control->lock);
    return delivered;
}

qd_run_control_decision qd_run_control_await(qd_run_control *control, int done, bool last)
{
    qd_run_control_decision decision = QD_CONTROL_CLOSED;
    pthread_mutex_lock(&control->lock);
    while (!control->closed && decision == QD_CONTROL_CLOSED) {
        if (control->grant.keep == done && control->kept != done) {
            decision = QD_CONTROL_KEEP;
        } else if (control->grant.until > done && !last) {
            decision = QD_CONTROL_PASS;
            control->begun = done + 1;
        } else {
            pthread_cond_wait(&control->changed, &control->lock);
        }
    }
    pthread_mutex_unlock(&control->lock);
    return decision;
}

void qd_run_control_keep(qd_run_control *control, int iteration,
                         const qd_checkpoint_part *checkpoint_parts)
{
    pthread_mutex_lock(&control->lock);
    drop_checkpoint_parts(control);
    for (int i = 0; i < control->count; i++)
        control->slots[i].checkpoint_part = checkpoint_parts[i];
    control->kept = iteration;
    pthread_mutex_unlock(&control->lock);
}
