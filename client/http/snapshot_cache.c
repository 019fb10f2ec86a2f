#include "client/http/snapshot_cache.h"

#include <stdlib.h>

struct qd_encoded_snapshot {
    qd_encoded_snapshot *next;
    uint64_t serial;
    int references;
    pthread_mutex_t encoding;
    qd_bytes bytes; /* empty until they are whole */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static qd_encoded_snapshot *parcels;

static qd_encoded_snapshot *find_or_add(uint64_t serial, qd_error *err)
{
    pthread_mutex_lock(&lock);
    qd_encoded_snapshot *encoded = parcels;
    while (encoded && encoded->serial != serial)
        encoded = encoded->next;
    if (!encoded && (encoded = qd_alloc(1, sizeof *encoded, err))) {
        *encoded = (qd_encoded_snapshot){parcels, serial, .encoding = PTHREAD_MUTEX_INITIALIZER};
        parcels = encoded;
    }
    if (encoded)
        encoded->references++;
    pthread_mutex_unlock(&lock);
    return encoded;
}

qd_encoded_snapshot *qd_encoded_snapshot_hold(const qd_snapshot *snapshot, qd_error *err)
{
    qd_encoded_snapshot *encoded = find_or_add(snapshot->serial, err);
    if (!encoded)
        return NULL;
    pthread_mutex_lock(&encoded->encoding);
    bool ok = encoded->bytes.size || qd_snapshot_encode(snapshot, true, &encoded->bytes, err);
    if (!ok)
        qd_bytes_release(&encoded->bytes);
    pthread_mutex_unlock(&encoded->encoding);
    if (ok)
        return encoded;
    qd_encoded_snapshot_drop(encoded);
    return NULL;
}

void qd_encoded_snapshot_drop(qd_encoded_snapshot *encoded)
{
    pthread_mutex_lock(&lock);
    if (encoded && --encoded->references == 0) {
        qd_encoded_snapshot **link = &parcels;
        while (*link != encoded)
            link = &(*link)->next;
        *link = encoded->next;
        qd_bytes_release(&encoded->bytes);
        free(encoded);
    }
    pthread_mutex_unlock(&lock);
}

const qd_bytes *qd_encoded_snapshot_bytes(const qd_encoded_snapshot *encoded)
{
    return &encoded->bytes;
}
