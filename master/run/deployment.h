/* One deal of the cells: the requests that it takes, and what their replies mean. */
#pragma once

#include "common/config/stages.h"
#include "common/protocol/http.h"
#include "master/coordinator/coordinator.h"
#include "master/run/driver.h"

typedef struct {
    int place;        /* in the order's clients */
    int recorded;     /* the last iteration whose records have come */
    double progress;  /* as it last gave it */
    int warnings;     /* of its own, that have been passed on */
    qd_bytes order;   /* the body of its start */
    qd_mapping state; /* the body of its restore */
} qd_client_progress;

typedef struct {
    qd_run_context *context;
    qd_stage_view stage;
    qd_assignment deal;
    qd_experiment_request order;
    int *members; /* for each of the order's clients, its index in the pool */
    qd_client_progress *client_progress; /* one for each client that the pool had at the deal */
    int client_count;
    qd_mapping blobs[QD_BLOB_COUNT];
    int batch_size; /* the least that a client has chosen */
} qd_deployment;

/* Deals the cells to the chosen clients, to go on from the collector's checkpoint. Release the
 * deployment whether or not this succeeds, once none of its requests is open. */
bool qd_deployment_init(qd_deployment *deployment, qd_run_context *context,
                        qd_coordinator *coordinator, qd_error *err);
void qd_deployment_release(qd_deployment *deployment);

bool qd_deployment_send(qd_deployment *deployment, const qd_coordinator *coordinator,
                        qd_action action, qd_http *http, qd_error *err);
/* Passes what the reply brings to the collector. The event's reason lies in the reply or in `err`.
 */
qd_event qd_deployment_take(qd_deployment *deployment, const qd_coordinator *coordinator,
                            const qd_reply *reply, qd_error *err);

/* How many blobs each client needs. */
int qd_deployment_blob_count(const qd_run_context *context);
