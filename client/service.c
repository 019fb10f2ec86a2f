#include "client/service.h"

#include <malloc.h>
#include <string.h>

bool qd_ticket_matches(qd_ticket ticket, const qd_experiment *experiment)
{
    return !*ticket.run.text || (strcmp(ticket.run.text, experiment->order.run.text) == 0 &&
                                 ticket.epoch == experiment->order.epoch);
}

bool qd_service_init(qd_service *service, const qd_host *host, qd_error *err)
{
    *service = (qd_service){
        .host = *host, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return qd_id_make(&service->id, err);
}

qd_start_result qd_service_start(qd_service *service, qd_experiment *experiment, qd_error *err)
{
    qd_ticket ticket = {experiment->order.run, experiment->order.epoch};
    qd_start_result result = QD_REFUSED;
    pthread_mutex_lock(&service->lock);
    if (strcmp(ticket.run.text, service->deleted_run.text) == 0 &&
        ticket.epoch <= service->deleted_epoch) {
        qd_error_set(err, QD_FAILED, "this run has been stopped");
    } else if (service->experiment && qd_ticket_matches(ticket, service->experiment)) {
        result = QD_STARTED;
    } else if (service->experiment || service->stopping) {
        qd_error_set(err, QD_FAILED, "it is busy with another run");
    } else if (qd_experiment_start(experiment, err)) {
        service->experiment = experiment;
        experiment = NULL;
        result = QD_STARTED;
    } else {
        result = QD_NOT_STARTED;
    }
    pthread_mutex_unlock(&service->lock);
    qd_experiment_free(experiment);
    return result;
}

bool qd_service_delete(qd_service *service, qd_ticket ticket)
{
    pthread_mutex_lock(&service->lock);
    while (service->stopping)
        pthread_cond_wait(&service->changed, &service->lock);
    if (*ticket.run.text) {
        service->deleted_run = ticket.run;
        service->deleted_epoch = ticket.epoch;
    }
    qd_experiment *experiment = service->experiment;
    bool meant = !experiment || qd_ticket_matches(ticket, experiment);
    if (experiment && meant) {
        service->experiment = NULL;
        service->stopping = true;
        while (service->borrowers)
            pthread_cond_wait(&service->changed, &service->lock);
        pthread_mutex_unlock(&service->lock);
        qd_experiment_free(experiment);
        malloc_trim(0); /* an idle client should hold no more than it needs */
        pthread_mutex_lock(&service->lock);
        service->stopping = false;
        pthread_cond_broadcast(&service->changed);
    }
    pthread_mutex_unlock(&service->lock);
    return meant;
}

qd_experiment *qd_service_borrow(qd_service *service, bool *busy)
{
    pthread_mutex_lock(&service->lock);
    qd_experiment *experiment = service->experiment;
    service->borrowers += experiment != NULL;
    *busy = experiment || service->stopping;
    pthread_mutex_unlock(&service->lock);
    return experiment;
}

void qd_service_give_back(qd_service *service, qd_experiment *experiment)
{
    if (!experiment)
        return;
    pthread_mutex_lock(&service->lock);
    if (--service->borrowers == 0)
        pthread_cond_broadcast(&service->changed);
    pthread_mutex_unlock(&service->lock);
}
