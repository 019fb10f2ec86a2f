#include "client/http/snapshot_cache.h"

#include <stdlib.h>

struct qd_parcel {
    qd_parcel *next;
    uint64_t serial;
    int references;
    pthread_mutex_t encoding;
    qd_bytes bytes; /* empty until they are whole */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static qd_parcel *parcels;

static qd_parcel *find_or_add(uint64_t serial, qd_error *err)
{
    pthread_mutex_lock(&lock);
    qd_parcel *parcel = parcels;
    while (parcel && parcel->serial != serial)
        parcel = parcel->next;
    if (!parcel && (parcel = qd_alloc(1, sizeof *parcel, err))) {
        *parcel = (qd_parcel){parcels, serial, .encoding = PTHREAD_MUTEX_INITIALIZER};
        parcels = parcel;
    }
    if (parcel)
        parcel->references++;
    pthread_mutex_unlock(&lock);
    return parcel;
}

qd_parcel *qd_parcel_hold(const qd_version *version, qd_error *err)
{
    qd_parcel *parcel = find_or_add(version->serial, err);
    if (!parcel)
        return NULL;
    pthread_mutex_lock(&parcel->encoding);
    bool ok = parcel->bytes.size || qd_version_encode(version, true, &parcel->bytes, err);
    if (!ok)
        qd_bytes_release(&parcel->bytes);
    pthread_mutex_unlock(&parcel->encoding);
    if (ok)
        return parcel;
    qd_parcel_drop(parcel);
    return NULL;
}

void qd_parcel_drop(qd_parcel *parcel)
{
    pthread_mutex_lock(&lock);
    if (parcel && --parcel->references == 0) {
        qd_parcel **link = &parcels;
        while (*link != parcel)
            link = &(*link)->next;
        *link = parcel->next;
        qd_bytes_release(&parcel->bytes);
        free(parcel);
    }
    pthread_mutex_unlock(&lock);
}

const qd_bytes *qd_parcel_bytes(const qd_parcel *parcel)
{
    return &parcel->bytes;
}
