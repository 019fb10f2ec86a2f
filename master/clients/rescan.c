#include "master/clients/rescan.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct qd_scout {
    qd_scout_round *round;
    void *context;
    pthread_t thread;
    sem_t woken;
    atomic_bool wanted, stop;
    pthread_mutex_t lock; /* for the two below */
    qd_survey found;
    int64_t began_ms;
};

static void pause_a_second(qd_scout *scout)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    sem_timedwait(&scout->woken, &until);
}

static void *roam(void *context)
{
    qd_scout *scout = context;
    /* Signals are for the threads whose waits they should cut short. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (pause_a_second(scout); !scout->stop; pause_a_second(scout)) {
        qd_survey found = {0};
        qd_error problem;
        int64_t began_ms = qd_now_ms();
        if (!scout->round(scout->context, scout->wanted, &scout->stop, &found, &problem)) {
            qd_debug("looking for clients: %s", problem.message);
            qd_survey_release(&found);
        }
        pthread_mutex_lock(&scout->lock);
        qd_survey_release(&scout->found);
        scout->found = found;
        scout->began_ms = began_ms;
        pthread_mutex_unlock(&scout->lock);
    }
    return NULL;
}

static void free_without_thread(qd_scout *scout)
{
    qd_survey_release(&scout->found);
    sem_destroy(&scout->woken);
    pthread_mutex_destroy(&scout->lock);
    free(scout);
}

qd_scout *qd_scout_start(qd_scout_round *round, void *context, qd_error *err)
{
    qd_scout *scout = qd_alloc(1, sizeof *scout, err);
    if (!scout)
        return NULL;
    scout->round = round;
    scout->context = context;
    sem_init(&scout->woken, 0, 0);
    pthread_mutex_init(&scout->lock, NULL);
    int problem = pthread_create(&scout->thread, NULL, roam, scout);
    if (!problem)
        return scout;
    free_without_thread(scout);
    qd_error_set(err, QD_FAILED, "cannot start a thread: %s", strerror(problem));
    return NULL;
}

bool qd_scout_collect(qd_scout *scout, bool wanted, qd_survey *found, int64_t *began_ms)
{
    if (!atomic_exchange(&scout->wanted, wanted) && wanted)
        sem_post(&scout->woken);
    pthread_mutex_lock(&scout->lock);
    *found = scout->found;
    *began_ms = scout->began_ms;
    scout->found = (qd_survey){0};
    pthread_mutex_unlock(&scout->lock);
    return found->at;
}

void qd_scout_free(qd_scout *scout)
{
    if (!scout)
        return;
    scout->stop = true;
    sem_post(&scout->woken);
    pthread_join(scout->thread, NULL);
    free_without_thread(scout);
}
