/* What a cell publishes after an iteration. Immutable once published, and counted by reference. */
#pragma once

#include "client/train/context.h"
#include "common/score/best_generator.h"

typedef struct {
    uint64_t serial; /* no other snapshot of this process has it, or ever had */
    atomic_int references;
    int cell, iteration, population;
    qd_individual *members[QD_ROLE_COUNT][QD_MAX_POPULATION]; /* the fittest first */
    qd_moments
        *moments; /* of the fittest generator's averaged weights; NULL if it was not scored */
    bool has_region;
    int founder; /* with selection by score: the cell whose first networks these descend from */
    double cost; /* and qd_cost_of the moments, which outlasts them in a checkpoint; else NaN */
    qd_best_generator *best; /* on that region; only the cell's own client has it */
} qd_snapshot;

/* With no members yet. */
qd_snapshot *qd_snapshot_new(const qd_context *context, int cell, int iteration, qd_error *err);
/* Snapshot 0, which follows from the seed, so any client can make it for any cell. */
qd_snapshot *qd_snapshot_first(qd_context *context, int cell, qd_error *err);
/* Another cell's, with the same networks and moments. */
qd_snapshot *qd_snapshot_copy(const qd_context *context, const qd_snapshot *original, int cell,
                              qd_error *err);
/* Both accept NULL, and any thread. */
qd_snapshot *qd_snapshot_hold(qd_snapshot *snapshot);
void qd_snapshot_drop(qd_snapshot *snapshot);

/* For neighbours, or else for a checkpoint. From any thread. */
bool qd_snapshot_encode(const qd_snapshot *snapshot, bool for_neighbours, qd_bytes *out,
                        qd_error *err);
qd_snapshot *qd_snapshot_decode(qd_context *context, int cell, const qd_bytes *bytes,
                                qd_error *err);
/* From a checkpoint's encoding, or as snapshot 0 from the networks of an earlier run. Learning
 * rates are scaled by as much as the config's differs from `earlier_rate`. */
qd_snapshot *qd_snapshot_restore(qd_context *context, int cell, const qd_bytes *bytes,
                                 double earlier_rate, qd_error *err);
/* No encoding is longer. */
size_t qd_snapshot_size_limit(const qd_context *context);
