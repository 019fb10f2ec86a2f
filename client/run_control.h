/* Where an experiment's thread meets its master: the states to start from come in here, each
 * iteration needs a grant, and a checkpoint's versions wait here to be collected. Thread-safe. */
#pragma once

#include "client/best_mixture.h"

/* What a cell gives to a checkpoint. */
typedef struct {
    qd_version *version;
    double weights[QD_MAX_NEIGHBOURHOOD];
    qd_best_mixture *best; /* the client's best so far; may be NULL */
} qd_keepsake;

void qd_keepsake_release(qd_keepsake *keepsake);

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool closed;
    qd_grant grant;
    int begun; /* the last iteration that it let through */
    int kept;  /* the iteration of the keepsakes, or QD_NO_ITERATION */
    int count;
    struct qd_slot {
        qd_keepsake keepsake;
        qd_bytes state;
        double first_weights[QD_MAX_NEIGHBOURHOOD];
        bool delivered;
    } * slots; /* one for each own cell */
} qd_gate;

bool qd_gate_init(qd_gate *gate, int count, int start, int until, qd_error *err);
void qd_gate_release(qd_gate *gate);
/* Ends every wait, now and later. */
void qd_gate_close(qd_gate *gate);

/* For the server's threads. */
typedef struct {
    int begun, kept;
} qd_position;

/* Takes the grant unless it has a later one. Nothing past the position begins without leave. */
qd_position qd_gate_grant(qd_gate *gate, qd_grant grant);
/* A state to start from, with weights[QD_MAX_NEIGHBOURHOOD]. Takes over the bytes. A repeat is
 * dropped. */
void qd_gate_deliver(qd_gate *gate, int index, qd_bytes *state, const double *weights);
/* False unless that iteration is kept. The caller releases the keepsake. */
bool qd_gate_keepsake(qd_gate *gate, int index, int iteration, qd_keepsake *keepsake);

/* For the experiment's thread. */
typedef enum { QD_GATE_PASS, QD_GATE_KEEP, QD_GATE_CLOSED } qd_gate_verdict;

/* Waits for that cell's state, which the caller releases. False if the gate closes first. */
bool qd_gate_await_state(qd_gate *gate, int index, qd_bytes *state, double *weights);
/* Waits until the iteration after `done` may begin, or `done` is to be kept first. */
qd_gate_verdict qd_gate_await(qd_gate *gate, int done, bool last);
/* Takes over keepsakes[count]. */
void qd_gate_keep(qd_gate *gate, int iteration, const qd_keepsake *keepsakes);
