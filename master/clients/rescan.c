#include "master/clients/rescan.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct qd_rescan {
    qd_rescan_round *round;
    void *context;
    pthread_t thread;
    sem_t woken;
    atomic_bool wanted, stop;
    pthread_mutex_t lock; /* for the two below */
    qd_probe_results found;
    int64_t began_ms;
};

static void pause_a_second(qd_rescan *rescan)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    sem_timedwait(&rescan->woken, &until);
}

static void *roam(void *context)
{
    qd_rescan *rescan = context;
    /* Signals are for the threads whose waits they should cut short. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (pause_a_second(rescan); !rescan->stop; pause_a_second(rescan)) {
        qd_probe_results found = {0};
        qd_error problem;
        int64_t began_ms = qd_now_ms();
        if (!rescan->round(rescan->context, rescan->wanted, &rescan->stop, &found, &problem)) {
            qd_debug("looking for clients: %s", problem.message);
            qd_probe_results_release(&found);
        }
        pthread_mutex_lock(&rescan->lock);
        qd_probe_results_release(&rescan->found);
        rescan->found = found;
        rescan->began_ms = began_ms;
        pthread_mutex_unlock(&rescan->lock);
    }
    return NULL;
}

static void free_without_thread(qd_rescan *rescan)
{
    qd_probe_results_release(&rescan->found);
    sem_destroy(&rescan->woken);
    pthread_mutex_destroy(&rescan->lock);
    free(rescan);
}

qd_rescan *qd_rescan_start(qd_rescan_round *round, void *context, qd_error *err)
{
    qd_rescan *rescan = qd_alloc(1, sizeof *rescan, err);
    if (!rescan)
        return NULL;
    rescan->round = round;
    rescan->context = context;
    sem_init(&rescan->woken, 0, 0);
    pthread_mutex_init(&rescan->lock, NULL);
    int problem = pthread_create(&rescan->thread, NULL, roam, rescan);
    if (!problem)
        return rescan;
    free_without_thread(rescan);
    qd_error_set(err, QD_FAILED, "cannot start a thread: %s", strerror(problem));
    return NULL;
}

bool qd_rescan_collect(qd_rescan *rescan, bool wanted, qd_probe_results *found, int64_t *began_ms)
{
    if (!atomic_exchange(&rescan->wanted, wanted) && wanted)
        sem_post(&rescan->woken);
    pthread_mutex_lock(&rescan->lock);
    *found = rescan->found;
    *began_ms = rescan->began_ms;
    rescan->found = (qd_probe_results){0};
    pthread_mutex_unlock(&rescan->lock);
    return found->at;
}

void qd_rescan_free(qd_rescan *rescan)
{
    if (!rescan)
        return;
    rescan->stop = true;
    sem_post(&rescan->woken);
    pthread_join(rescan->thread, NULL);
    free_without_thread(rescan);
}
