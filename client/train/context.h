/* What all the cells of one client share during an experiment. */
#pragma once

#include "client/train/individual.h"
#include "client/train/sample_list.h"
#include "common/formats/dataset.h"
#include "common/grid/grid.h"
#include "common/grid/workload.h"
#include "common/model/presets.h"
#include "common/protocol/experiment_request.h"
#include "common/score/extractor.h"
#include "common/score/frechet.h"

typedef struct {
    qd_backend *backend;
    const qd_config *config;
    const atomic_bool *stop; /* set by another thread, to end long work early */
    atomic_uint *progress;   /* optional: rises with each small piece of work */
    qd_grid grid;
    qd_dataset data;
    qd_samples samples; /* the data's, which training picks from the list if there is one */
    /* If either network takes a class: each sample's, as a sample of one value. */
    qd_samples labels;
    float *host_labels;
    qd_regions regions;
    qd_sample_list list;
    qd_workload workload;
    int population; /* the individuals of each role that a cell owns */
    qd_net nets[QD_ROLE_COUNT];
    qd_span resnet; /* the weights behind the features, if the discriminator reads any */
    qd_individual_pool pool[QD_ROLE_COUNT];
    qd_extractor extractor; /* these two only if scores are enabled */
    qd_reference reference;
    qd_reference *region_references; /* one a cell; only those of the client's own are filled */
} qd_context;

/* Borrows its arguments, and must not move. Release it whether or not this succeeds. */
bool qd_context_init(qd_context *context, qd_backend *backend, const qd_config *config,
                     const qd_digest blobs[QD_BLOB_COUNT], const cJSON *class_names,
                     const atomic_bool *stop, qd_error *err);
/* The same without scores, on data and regions that it takes over. The regions may be empty. */
bool qd_context_init_with(qd_context *context, const qd_config *config, qd_dataset data,
                          qd_regions regions, const atomic_bool *stop, qd_error *err);
void qd_context_release(qd_context *context);

/* A network file, as the run folder holds it. From any thread. */
bool qd_context_encode_network(const qd_context *context, qd_role role, qd_span parameters,
                               qd_bytes *out, qd_error *err);

/* Counts as progress. Fails with QD_INTERRUPTED once `stop` is set. It takes a qd_context,
 * untyped so that it serves as a callback. */
bool qd_context_may_continue(const void *untyped, qd_error *err);
