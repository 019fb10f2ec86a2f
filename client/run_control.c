#include "client/run_control.h"

#include <stdlib.h>
#include <string.h>

bool qd_gate_init(qd_gate *gate, int count, int start, int until, qd_error *err)
{
    *gate = (qd_gate){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .grant = {0, until, QD_NO_ITERATION},
        .begun = start,
        .kept = QD_NO_ITERATION,
        .slots = qd_alloc(count, sizeof *gate->slots, err),
    };
    gate->count = gate->slots ? count : 0;
    return gate->slots;
}

void qd_keepsake_release(qd_keepsake *keepsake)
{
    qd_version_drop(keepsake->version);
    qd_best_mixture_drop(keepsake->best);
    *keepsake = (qd_keepsake){0};
}

static void drop_keepsakes(qd_gate *gate)
{
    for (int i = 0; i < gate->count; i++)
        qd_keepsake_release(&gate->slots[i].keepsake);
    gate->kept = QD_NO_ITERATION;
}

void qd_gate_release(qd_gate *gate)
{
    drop_keepsakes(gate);
    for (int i = 0; i < gate->count; i++)
        qd_bytes_release(&gate->slots[i].state);
    free(gate->slots);
}

static void announce_and_unlock(qd_gate *gate)
{
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

void qd_gate_close(qd_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    gate->closed = true;
    announce_and_unlock(gate);
}

qd_position qd_gate_grant(qd_gate *gate, qd_grant grant)
{
    pthread_mutex_lock(&gate->lock);
    if (grant.turn > gate->grant.turn) {
        gate->grant = grant;
        if (gate->kept != grant.keep)
            drop_keepsakes(gate);
    }
    qd_position position = {gate->begun, gate->kept};
    announce_and_unlock(gate);
    return position;
}

void qd_gate_deliver(qd_gate *gate, int index, qd_bytes *state, const double *weights)
{
    pthread_mutex_lock(&gate->lock);
    struct qd_slot *slot = &gate->slots[index];
    if (!slot->delivered) {
        slot->delivered = true;
        slot->state = *state;
        memcpy(slot->first_weights, weights, sizeof slot->first_weights);
        *state = (qd_bytes){0};
    }
    announce_and_unlock(gate);
    qd_bytes_release(state);
}

bool qd_gate_keepsake(qd_gate *gate, int index, int iteration, qd_keepsake *keepsake)
{
    pthread_mutex_lock(&gate->lock);
    bool kept = gate->kept == iteration;
    if (kept) {
        *keepsake = gate->slots[index].keepsake;
        qd_version_hold(keepsake->version);
        qd_best_mixture_hold(keepsake->best);
    }
    pthread_mutex_unlock(&gate->lock);
    return kept;
}

bool qd_gate_await_state(qd_gate *gate, int index, qd_bytes *state, double *weights)
{
    pthread_mutex_lock(&gate->lock);
    struct qd_slot *slot = &gate->slots[index];
    while (!slot->delivered && !gate->closed)
        pthread_cond_wait(&gate->changed, &gate->lock);
    bool delivered = slot->delivered;
    *state = slot->state;
    memcpy(weights, slot->first_weights, sizeof slot->first_weights);
    slot->state = (qd_bytes){0};
    pthread_mutex_unlock(&gate->lock);
    return delivered;
}

qd_gate_verdict qd_gate_await(qd_gate *gate, int done, bool last)
{
    qd_gate_verdict verdict = QD_GATE_CLOSED;
    pthread_mutex_lock(&gate->lock);
    while (!gate->closed && verdict == QD_GATE_CLOSED) {
        if (gate->grant.keep == done && gate->kept != done) {
            verdict = QD_GATE_KEEP;
        } else if (gate->grant.until > done && !last) {
            verdict = QD_GATE_PASS;
            gate->begun = done + 1;
        } else {
            pthread_cond_wait(&gate->changed, &gate->lock);
        }
    }
    pthread_mutex_unlock(&gate->lock);
    return verdict;
}

void qd_gate_keep(qd_gate *gate, int iteration, const qd_keepsake *keepsakes)
{
    pthread_mutex_lock(&gate->lock);
    drop_keepsakes(gate);
    for (int i = 0; i < gate->count; i++)
        gate->slots[i].keepsake = keepsakes[i];
    gate->kept = iteration;
    pthread_mutex_unlock(&gate->lock);
}
