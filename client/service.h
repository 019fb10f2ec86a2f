/* The client's one place for an experiment, shared by the server's threads. */
#pragma once

#include "client/endpoint.h"
#include "client/experiment.h"

typedef struct {
    qd_host host;
    qd_id id;
    qd_endpoint endpoint;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    qd_experiment *experiment;
    int borrowers;
    qd_experiment *retiring; /* out of reach, but it still holds the device */
    int64_t stuck_from_ms;   /* if it is still there by then */
    pthread_t warden;        /* frees that, and retires an experiment whose master has gone */
    bool closing;
    int master_calls; /* under way */
    int64_t heard_ms; /* when the last of them ended */
    /* The last run that was deleted by name, so that a start still on its way cannot revive it. */
    qd_id deleted_run;
    int deleted_deployment;
} qd_service;

/* Which run a request means. An empty id means whichever is there. */
typedef struct {
    qd_id run;
    int deployment;
} qd_run_ref;

bool qd_run_ref_matches(qd_run_ref run_ref, const qd_experiment *experiment);

bool qd_service_init(qd_service *service, const qd_host *host, qd_error *err);
/* Until it is closed, the service must not move. */
bool qd_service_open(qd_service *service, qd_error *err);
/* Stops the experiment, and waits for it. No request may be under way. */
void qd_service_close(qd_service *service);

qd_endpoint qd_service_endpoint(qd_service *service);

/* PENDING: an experiment is still stopping after a short wait; ask again. */
typedef enum { QD_DONE, QD_PENDING, QD_REFUSED, QD_NOT_DONE } qd_outcome;

/* Takes over the experiment, which replaces an earlier deployment of its run. A repeat of the start
 * that is running counts as done. */
qd_outcome qd_service_start(qd_service *service, qd_experiment *experiment, qd_error *err);
/* Refused if the experiment is not the run reference's. */
qd_outcome qd_service_delete(qd_service *service, qd_run_ref run_ref);

/* Whether the run reference names the experiment's run. If so the lease cannot end until the
 * farewell. */
bool qd_service_greet_master(qd_service *service, qd_run_ref run_ref);
void qd_service_farewell_master(qd_service *service);

/* Whether an experiment that was told to stop has not, for longer than its timeout. */
bool qd_service_is_stuck(qd_service *service);

/* The experiment or NULL, and whether the client is busy. Give it back before any slow I/O. */
qd_experiment *qd_service_borrow(qd_service *service, bool *busy);
/* Accepts NULL. */
void qd_service_give_back(qd_service *service, qd_experiment *experiment);
