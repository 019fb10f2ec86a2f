#include "client/snapshot_store.h"

#include <stdlib.h>

bool qd_board_init(qd_board *board, int cells, qd_error *err)
{
    *board = (qd_board){.lock = PTHREAD_MUTEX_INITIALIZER, .cells = cells};
    board->postings = qd_alloc(cells, sizeof *board->postings, err);
    return board->postings;
}

void qd_board_release(qd_board *board)
{
    for (int cell = 0; board->postings && cell < board->cells; cell++) {
        qd_version_drop(board->postings[cell].latest);
        qd_version_drop(board->postings[cell].previous);
    }
    free(board->postings);
    board->postings = NULL;
}

void qd_board_post(qd_board *board, qd_version *version, bool keep_previous)
{
    pthread_mutex_lock(&board->lock);
    struct qd_posting before = board->postings[version->cell];
    board->postings[version->cell] =
        (struct qd_posting){version, keep_previous ? before.latest : NULL};
    pthread_mutex_unlock(&board->lock);
    qd_version_drop(before.previous);
    if (!keep_previous)
        qd_version_drop(before.latest);
}

qd_version *qd_board_get(qd_board *board, int cell, int iteration)
{
    pthread_mutex_lock(&board->lock);
    const struct qd_posting *posting = &board->postings[cell];
    qd_version *found = posting->latest;
    if (found && iteration != QD_LATEST && found->iteration != iteration)
        found = posting->previous && posting->previous->iteration == iteration ? posting->previous
                                                                               : NULL;
    qd_version_hold(found);
    pthread_mutex_unlock(&board->lock);
    return found;
}
