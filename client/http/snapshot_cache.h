/* A version's encoding, shared by the neighbours that fetch it at the same time. Thread-safe. */
#pragma once

#include "client/train/snapshot.h"

typedef struct qd_parcel qd_parcel;

/* The parcel may outlive the version and its experiment. */
qd_parcel *qd_parcel_hold(const qd_version *version, qd_error *err);
/* Accepts NULL. */
void qd_parcel_drop(qd_parcel *parcel);
const qd_bytes *qd_parcel_bytes(const qd_parcel *parcel);
