#include "client/service.h"

#include "common/base/clock.h"

#include <malloc.h>
#include <string.h>
#include <time.h>

enum { ROUND_MS = 200, STOP_WAIT_MS = 1000 };

bool qd_run_ref_matches(qd_run_ref run_ref, const qd_experiment *experiment)
{
    return !*run_ref.run.text || (strcmp(run_ref.run.text, experiment->order.run.text) == 0 &&
                                  run_ref.deployment == experiment->order.deployment);
}

/* The static functions need the lock held. */
static void await_change(qd_service *service, int64_t wait_ms)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    int64_t nanoseconds = end.tv_nsec + wait_ms * 1000000;
    end = (struct timespec){end.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    pthread_cond_timedwait(&service->changed, &service->lock, &end);
}

static void note_deleted(qd_service *service, qd_run_ref run_ref)
{
    bool known = strcmp(run_ref.run.text, service->deleted_run.text) == 0;
    service->deleted_run = run_ref.run;
    service->deleted_deployment =
        known ? QD_MAX(service->deleted_deployment, run_ref.deployment) : run_ref.deployment;
}

static void retire(qd_service *service)
{
    service->retiring = service->experiment;
    service->experiment = NULL;
    service->stuck_from_ms =
        qd_now_ms() + 1000L * service->retiring->config.distribution.client_timeout_seconds;
    atomic_store(&service->retiring->stop, true);
    pthread_cond_broadcast(&service->changed);
}

static bool await_retirement(qd_service *service)
{
    int64_t deadline_ms = qd_now_ms() + STOP_WAIT_MS;
    while (service->retiring && qd_now_ms() < deadline_ms)
        await_change(service, ROUND_MS);
    return !service->retiring;
}

static void check_lease(qd_service *service)
{
    const qd_experiment *x = service->experiment;
    if (!x || !x->order.managed || service->master_calls ||
        qd_now_ms() - service->heard_ms < qd_lease_ms(&x->config))
        return;
    qd_warn("run %.8s: no word from the master for %d s, so this client is free again",
            x->order.run.text, (int)(qd_lease_ms(&x->config) / 1000));
    note_deleted(service, (qd_run_ref){x->order.run, x->order.deployment});
    retire(service);
}

static void *keep_watch(void *context)
{
    qd_service *service = context;
    pthread_mutex_lock(&service->lock);
    while (service->retiring || !service->closing) {
        check_lease(service);
        qd_experiment *gone = service->retiring;
        if (!gone || service->borrowers) {
            await_change(service, ROUND_MS);
            continue;
        }
        pthread_mutex_unlock(&service->lock);
        qd_experiment_free(gone);
        malloc_trim(0); /* an idle client should hold no more than it needs */
        pthread_mutex_lock(&service->lock);
        service->retiring = NULL;
        pthread_cond_broadcast(&service->changed);
    }
    pthread_mutex_unlock(&service->lock);
    return NULL;
}

bool qd_service_init(qd_service *service, const qd_host *host, qd_error *err)
{
    *service = (qd_service){
        .host = *host, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return qd_id_make(&service->id, err);
}

bool qd_service_open(qd_service *service, qd_error *err)
{
    return pthread_create(&service->warden, NULL, keep_watch, service) == 0 ||
           qd_fail(err, "cannot start a thread");
}

void qd_service_close(qd_service *service)
{
    pthread_mutex_lock(&service->lock);
    if (service->experiment)
        retire(service);
    service->closing = true;
    pthread_cond_broadcast(&service->changed);
    pthread_mutex_unlock(&service->lock);
    pthread_join(service->warden, NULL);
}

qd_endpoint qd_service_endpoint(qd_service *service)
{
    pthread_mutex_lock(&service->lock);
    qd_endpoint endpoint = service->endpoint;
    pthread_mutex_unlock(&service->lock);
    return endpoint;
}

static qd_outcome refuse(const char *reason, qd_error *err)
{
    qd_error_set(err, QD_FAILED, "%s", reason);
    return QD_REFUSED;
}

/* Done if the experiment is running: as itself, or as an earlier copy of its order. */
static qd_outcome install(qd_service *service, qd_experiment *experiment, qd_error *err)
{
    const qd_experiment_request *order = &experiment->order;
    if (*order->client.text && strcmp(order->client.text, service->id.text) != 0)
        return refuse("it has been restarted", err);
    if (strcmp(order->run.text, service->deleted_run.text) == 0 &&
        order->deployment <= service->deleted_deployment)
        return refuse("this run has been stopped", err);
    if (service->experiment) {
        const qd_experiment_request *present = &service->experiment->order;
        if (strcmp(order->run.text, present->run.text) != 0)
            return refuse("it is busy with another run", err);
        if (order->deployment <= present->deployment)
            return order->deployment == present->deployment ? QD_DONE
                                                            : refuse("the order is stale", err);
        note_deleted(service, (qd_run_ref){order->run, order->deployment - 1});
        retire(service);
    }
    if (service->retiring)
        return await_retirement(service) ? install(service, experiment, err) : QD_PENDING;
    if (!qd_experiment_start(experiment, err))
        return QD_NOT_DONE;
    service->experiment = experiment;
    service->heard_ms = qd_now_ms();
    return QD_DONE;
}

qd_outcome qd_service_start(qd_service *service, qd_experiment *experiment, qd_error *err)
{
    pthread_mutex_lock(&service->lock);
    qd_outcome outcome = install(service, experiment, err);
    bool taken = service->experiment == experiment;
    pthread_mutex_unlock(&service->lock);
    if (!taken)
        qd_experiment_free(experiment);
    return outcome;
}

qd_outcome qd_service_delete(qd_service *service, qd_run_ref run_ref)
{
    qd_outcome outcome = QD_REFUSED;
    pthread_mutex_lock(&service->lock);
    if (*run_ref.run.text)
        note_deleted(service, run_ref);
    if (service->experiment && qd_run_ref_matches(run_ref, service->experiment))
        retire(service);
    if (!service->experiment)
        outcome = await_retirement(service) ? QD_DONE : QD_PENDING;
    pthread_mutex_unlock(&service->lock);
    return outcome;
}

bool qd_service_greet_master(qd_service *service, qd_run_ref run_ref)
{
    pthread_mutex_lock(&service->lock);
    bool known = *run_ref.run.text && service->experiment &&
                 qd_run_ref_matches(run_ref, service->experiment);
    service->master_calls += known;
    pthread_mutex_unlock(&service->lock);
    return known;
}

void qd_service_farewell_master(qd_service *service)
{
    pthread_mutex_lock(&service->lock);
    service->master_calls--;
    service->heard_ms = qd_now_ms();
    pthread_mutex_unlock(&service->lock);
}

bool qd_service_is_stuck(qd_service *service)
{
    pthread_mutex_lock(&service->lock);
    bool stuck = service->retiring && qd_now_ms() >= service->stuck_from_ms;
    pthread_mutex_unlock(&service->lock);
    return stuck;
}

qd_experiment *qd_service_borrow(qd_service *service, bool *busy)
{
    pthread_mutex_lock(&service->lock);
    qd_experiment *experiment = service->experiment;
    service->borrowers += experiment != NULL;
    *busy = experiment || service->retiring;
    pthread_mutex_unlock(&service->lock);
    return experiment;
}

void qd_service_give_back(qd_service *service, qd_experiment *experiment)
{
    if (!experiment)
        return;
    pthread_mutex_lock(&service->lock);
    if (--service->borrowers == 0 && service->retiring)
        pthread_cond_broadcast(&service->changed);
    pthread_mutex_unlock(&service->lock);
}
