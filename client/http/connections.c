#include "client/http/connections.h"

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/base/file.h"

#include <arpa/inet.h>
#include <civetweb.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>

/* A new connection has this long to send its request, even in a crowd. */
enum { GRACE_MS = 250, PAUSE_MS = 5 };

/* The other end's address and port. */
typedef uint64_t peer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int open_count;
static peer spared[QD_SERVER_THREADS]; /* 0 where there is none */

static peer peer_at(struct in_addr address, int port)
{
    return (peer)address.s_addr << 16 | (peer)port;
}

/* 0 unless the descriptor is a connection to our port. */
static peer peer_of(int descriptor, int port)
{
    struct sockaddr_in own = {0}, other = {0};
    socklen_t own_size = sizeof own, other_size = sizeof other;
    bool ours = getsockname(descriptor, (struct sockaddr *)&own, &own_size) == 0 &&
                own.sin_family == AF_INET && ntohs(own.sin_port) == port &&
                getpeername(descriptor, (struct sockaddr *)&other, &other_size) == 0;
    return ours ? peer_at(other.sin_addr, ntohs(other.sin_port)) : 0;
}

static bool is_among(peer wanted, const peer *peers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (peers[i] == wanted)
            return true;
    return false;
}

/* Adds new connections to `seen`, and shuts down those that were there already, unless they hold
 * something that is yet to be read. CivetWeb does not show its sockets, so they are looked for. It
 * needs our lock before it closes one. */
static void cut_off_quiet(int port, qd_bytes *seen)
{
    qd_listing open;
    qd_error ignored; /* the request timeout still applies */
    qd_listing_init(&open, "/proc/self/fd", &ignored);
    for (int i = 0; i < open.count; i++) {
        int descriptor = (int)strtol(open.entries[i]->d_name, NULL, 10);
        peer other = peer_of(descriptor, port);
        int unread = 0;
        if (!other || is_among(other, spared, QD_SERVER_THREADS))
            continue;
        if (!is_among(other, (const peer *)seen->data, seen->size / sizeof other))
            qd_bytes_append(seen, &other, sizeof other);
        else if (ioctl(descriptor, FIONREAD, &unread) == 0 && !unread)
            shutdown(descriptor, SHUT_RDWR);
    }
    qd_listing_release(&open);
}

/* The last free thread makes room before it serves its own connection. */
int qd_connection_opened(const struct mg_connection *connection, void **data)
{
    struct mg_server_port own = {0};
    qd_bytes seen = {0};
    *data = NULL;
    pthread_mutex_lock(&lock);
    if (++open_count == QD_SERVER_THREADS) {
        mg_get_server_ports(mg_get_context(connection), 1, &own);
        cut_off_quiet(own.port, &seen);
        for (int ms = 0; ms < GRACE_MS && open_count == QD_SERVER_THREADS; ms += PAUSE_MS) {
            pthread_mutex_unlock(&lock);
            qd_sleep_ms(PAUSE_MS);
            pthread_mutex_lock(&lock);
        }
        if (open_count == QD_SERVER_THREADS)
            cut_off_quiet(own.port, &seen);
    }
    pthread_mutex_unlock(&lock);
    qd_bytes_release(&seen);
    return 0;
}

void qd_connection_closes(const struct mg_connection *connection)
{
    (void)connection;
    pthread_mutex_lock(&lock);
    open_count--;
    pthread_mutex_unlock(&lock);
}

void qd_connection_spare(const struct mg_connection *connection)
{
    const struct mg_request_info *info = mg_get_request_info(connection);
    struct in_addr address = {0};
    inet_pton(AF_INET, info->remote_addr, &address);
    pthread_mutex_lock(&lock);
    peer *place = spared;
    while (*place) /* there is one for each thread */
        place++;
    *place = peer_at(address, info->remote_port);
    pthread_mutex_unlock(&lock);
    mg_set_user_connection_data(connection, place);
}

void qd_connection_stop_sparing(const struct mg_connection *connection)
{
    peer *place = mg_get_user_connection_data(connection);
    pthread_mutex_lock(&lock);
    if (place)
        *place = 0;
    pthread_mutex_unlock(&lock);
    mg_set_user_connection_data(connection, NULL);
}
