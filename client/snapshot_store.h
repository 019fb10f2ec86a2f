/* The versions that a client holds, for its own cells and their neighbours. Thread-safe. */
#pragma once

#include "client/train/snapshot.h"

enum { QD_LATEST = -1 };

typedef struct {
    pthread_mutex_t lock;
    int cells;
    struct qd_posting {
        qd_version *latest, *previous;
    } * postings;
} qd_board;

bool qd_board_init(qd_board *board, int cells, qd_error *err);
void qd_board_release(qd_board *board);

/* Takes over the reference. A neighbour of an own cell is at most one iteration behind it, so own
 * cells keep the previous version too. */
void qd_board_post(qd_board *board, qd_version *version, bool keep_previous);

/* A reference for the caller to drop, or NULL. `iteration` may be QD_LATEST. */
qd_version *qd_board_get(qd_board *board, int cell, int iteration);
