/* The client's one place for an experiment, shared by the server's threads. */
#pragma once

#include "client/endpoint.h"
#include "client/experiment.h"

typedef struct {
    qd_host host;
    qd_id id;
    qd_endpoint endpoint; /* set before the first request */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    qd_experiment *experiment;
    int borrowers;
    bool stopping; /* the experiment is out of reach, but still holds the device */
    /* The last run that was deleted by name, so that a start still on its way cannot revive it. */
    qd_id deleted_run;
    int deleted_epoch;
} qd_service;

/* Which run a request means. An empty id means whichever is there. */
typedef struct {
    qd_id run;
    int epoch;
} qd_ticket;

bool qd_ticket_matches(qd_ticket ticket, const qd_experiment *experiment);

bool qd_service_init(qd_service *service, const qd_host *host, qd_error *err);

typedef enum { QD_STARTED, QD_REFUSED, QD_NOT_STARTED } qd_start_result;

/* Takes over the experiment. A repeat of the start that is running counts as started. */
qd_start_result qd_service_start(qd_service *service, qd_experiment *experiment, qd_error *err);

/* Returns once the ticket's experiment is gone; false if another one is there. */
bool qd_service_delete(qd_service *service, qd_ticket ticket);

/* The experiment or NULL, and whether the client is busy. Give it back before any slow I/O. */
qd_experiment *qd_service_borrow(qd_service *service, bool *busy);
/* Accepts NULL. */
void qd_service_give_back(qd_service *service, qd_experiment *experiment);
