/* The body of POST /experiments: what one client is to do. */
#pragma once

#include "common/config/config.h"
#include "common/protocol/protocol.h"

typedef enum {
    QD_BLOB_DATA,
    QD_BLOB_EXTRACTOR,
    QD_BLOB_REFERENCE,
    QD_BLOB_PRETRAINED,
    QD_BLOB_REGIONS,
    QD_BLOB_COUNT
} qd_blob_role;

typedef struct {
    qd_address address;
    bool wants_token;
} qd_peer;

typedef struct {
    qd_id run;
    int deployment;
    qd_id client; /* the one that it is meant for; empty is any */
    /* It waits for grants, and gives up if they stop coming. Else it runs to the end unasked. */
    bool managed;
    /* It goes on from states of iteration `start`, which will be sent. Else from the seed. */
    bool restored;
    int start;
    double earlier_rate;            /* default_adam_learning_rate as those states knew it */
    qd_digest blobs[QD_BLOB_COUNT]; /* empty where the run needs none */
    cJSON *class_names;             /* of the data, if a network takes a class; else NULL */
    qd_peer *clients;
    int client_count, self;
    int *owners; /* for each cell of the grid, an index into clients */
} qd_experiment_request;

/* How long a managed client outlasts its master's silence. */
static inline int64_t qd_lease_ms(const qd_config *config)
{
    return (int64_t)2000 * config->distribution.client_timeout_seconds;
}

cJSON *qd_experiment_request_to_json(const qd_experiment_request *order, const qd_config *config);
/* Faults are bad input. Release the order and the config whether or not this succeeds. */
bool qd_experiment_request_from_json(qd_experiment_request *order, qd_config *config,
                                     const cJSON *json, qd_error *err);
void qd_experiment_request_release(qd_experiment_request *order);
