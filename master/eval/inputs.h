/* Everything that a run needs before any client is involved: the data, the networks' shapes, and
 * what scores are measured with. All of it lives on the master's CPU. */
#pragma once

#include "common/formats/dataset.h"
#include "common/grid/regions.h"
#include "common/model/presets.h"
#include "common/protocol/experiment_request.h"
#include "common/score/extractor.h"
#include "common/score/frechet.h"

typedef struct {
    qd_backend *backend;
    qd_dataset data;
    qd_dataset test; /* the held-out rows or pictures, if there are any */
    qd_digest test_blob;
    qd_net nets[QD_ROLE_COUNT];
    qd_digest blobs[QD_BLOB_COUNT];
    qd_regions regions; /* these two only once a run has divided the data */
    qd_bytes regions_file;
    bool pretrained; /* whether ResNet-18 gives the final scores */
    bool scored;     /* whether the rest is there */
    qd_extractor extractor;
    qd_bytes extractor_file;
    qd_reference reference;
    char features[NAME_MAX + 32]; /* the extractor's name, as results give it */
} qd_inputs;

static inline bool qd_inputs_hold_out_pictures(const qd_inputs *inputs)
{
    return inputs->test.samples.count && !inputs->test.rows;
}

/* Also freezes the config's `auto` values, and its hashes. It must not move. Release
 * it whether or not this succeeds. */
bool qd_inputs_prepare(qd_inputs *inputs, qd_config *config, qd_error *err);
/* The same, with scores whatever the config says of them. */
bool qd_inputs_prepare_scoring(qd_inputs *inputs, qd_config *config, qd_error *err);
/* Puts back any of its blobs that has been removed or damaged since, if need be from the user's
 * files. */
bool qd_inputs_restore(qd_inputs *inputs, const qd_config *config, qd_error *err);
bool qd_inputs_are_intact(const qd_inputs *inputs);
void qd_inputs_release(qd_inputs *inputs);
