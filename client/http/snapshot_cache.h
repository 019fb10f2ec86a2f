/* A snapshot's encoding, shared by the neighbours that fetch it at the same time. Thread-safe. */
#pragma once

#include "client/train/snapshot.h"

typedef struct qd_encoded_snapshot qd_encoded_snapshot;

/* The encoding may outlive the snapshot and its experiment. */
qd_encoded_snapshot *qd_encoded_snapshot_hold(const qd_snapshot *snapshot, qd_error *err);
/* Accepts NULL. */
void qd_encoded_snapshot_drop(qd_encoded_snapshot *encoded);
const qd_bytes *qd_encoded_snapshot_bytes(const qd_encoded_snapshot *encoded);
