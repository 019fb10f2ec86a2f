#include "client/http/server.h"

#include "client/http/connections.h"
#include "client/http/routes.h"
#include "common/base/clock.h"

#include <arpa/inet.h>
#include <civetweb.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const struct route {
    const char *method, *pattern; /* a star stands for one part of the path */
    void (*handle)(qd_server_request *call);
    bool for_master; /* with the run's run reference, it shows that the master is alive */
} routes[] = {
    {"GET", "/hello", qd_route_hello},
    {"GET", "/status", qd_route_status},
    {"GET", "/progress", qd_route_progress, true},
    {"POST", "/experiments", qd_route_start},
    {"DELETE", "/experiments", qd_route_delete},
    {"GET", "/experiments", qd_route_results},
    {"GET", "/parameters/*", qd_route_parameters},
    {"GET", "/parameters/*/*", qd_route_parameters},
    {"GET", "/blobs/*", qd_route_find_blob},
    {"PUT", "/blobs/*", qd_route_put_blob},
    {"GET", "/cells/*/*", qd_route_cell_part, true},
    {"PUT", "/cells/*/state", qd_route_put_state, true},
    {"GET", "/cells/*/versions/*", qd_route_snapshot},
};

static bool matches(const char *pattern, const char *path, qd_server_request *call)
{
    memset(call->captures, 0, sizeof call->captures);
    for (int captured = 0; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0 || length >= sizeof *call->captures)
            return false;
        if (*pattern == '*')
            memcpy(call->captures[captured++], path, length);
        path += length;
    }
    return !*path;
}

static bool authorised(const qd_server_request *call)
{
    static const char scheme[] = "Bearer ";
    const char *token = call->service->host.token.text;
    const char *given = mg_get_header(call->connection, "Authorization");
    return !*token || (given && strncasecmp(given, scheme, strlen(scheme)) == 0 &&
                       qd_secret_equal(given + strlen(scheme), token));
}

static bool read_run_ref(qd_server_request *call)
{
    char run[128];
    call->run_ref = (qd_run_ref){.deployment = 1};
    /* A mistyped id must never mean "whichever run is there". */
    if (qd_server_request_query(call, "run", run, sizeof run))
        snprintf(call->run_ref.run.text, sizeof call->run_ref.run.text, "%s",
                 strlen(run) == sizeof call->run_ref.run.text - 1 ? run : "unknown");
    return qd_server_request_query_number(call, "epoch", &call->run_ref.deployment);
}

/* A page on a domain whose owner points it at 127.0.0.1 sends no Origin, but does name the domain.
 * Addresses, bare names and this machine's own name belong to no such owner. */
static bool names_foreign_domain(const char *host)
{
    char name[256], own[256] = "";
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host, ":"), host);
    gethostname(own, sizeof own - 1);
    return strchr(name, '.') && name[strspn(name, "0123456789.")] && strcasecmp(name, own) != 0;
}

static bool from_web_page(const qd_server_request *call)
{
    const char *site = mg_get_header(call->connection, "Sec-Fetch-Site");
    const char *host = mg_get_header(call->connection, "Host");
    if (mg_get_header(call->connection, "Origin") || (site && strcmp(site, "none") != 0))
        return true;
    return host && !*call->service->host.token.text &&
           qd_service_endpoint(call->service).loopback && names_foreign_domain(host);
}

static void dispatch(qd_server_request *call)
{
    const struct mg_request_info *request = mg_get_request_info(call->connection);
    const char *path = request->local_uri ? request->local_uri : "";
    if (from_web_page(call)) {
        qd_server_request_refuse(call, 403, "web pages may not use a client");
        return;
    }
    call->keeps_alive = authorised(call);
    if (call->keeps_alive) {
        qd_connection_spare(call->connection);
    } else if (strcmp(path, "/hello") != 0) {
        qd_server_request_refuse(call, 401,
                                 "this client needs its token, as 'Authorization: Bearer TOKEN'");
        return;
    }
    bool path_known = false;
    for (const struct route *route = routes; route < routes + QD_COUNT(routes); route++) {
        if (!matches(route->pattern, path, call))
            continue;
        path_known = true;
        if (strcmp(route->method, request->request_method) == 0) {
            if (!read_run_ref(call))
                return;
            call->from_master =
                route->for_master && qd_service_greet_master(call->service, call->run_ref);
            route->handle(call);
            return;
        }
    }
    qd_server_request_refuse(call, path_known ? 405 : 404, "there is no such %s",
                             path_known ? "method for this route" : "route");
}

/* CivetWeb's own routing matches by prefix and ignores case and method, so this sees everything. */
static int handle_request(struct mg_connection *connection)
{
    qd_server_request call = {.connection = connection,
                              .service = mg_get_request_info(connection)->user_data,
                              .status = 200};
    dispatch(&call);
    qd_server_request_send(&call);
    qd_connection_stop_sparing(connection);
    if (call.from_master)
        qd_service_farewell_master(call.service);
    qd_bytes_release(&call.body);
    qd_encoded_snapshot_drop(call.encoded);
    return call.status;
}

static _Thread_local char last_complaint[256];

static int note_complaint(const struct mg_connection *connection, const char *message)
{
    (void)connection;
    if (!*last_complaint)
        snprintf(last_complaint, sizeof last_complaint, "%s", message);
    return 1;
}

static qd_server *listen_on(qd_service *service, const char *host, int port)
{
    char address[32], threads[16];
    snprintf(address, sizeof address, "%s:%d", host, port);
    snprintf(threads, sizeof threads, "%d", QD_SERVER_THREADS);
    /* clang-format off */
    const char *options[] = {
        "listening_ports", address,
        "num_threads", threads,
        "request_timeout_ms", "5000",
        "max_request_size", "16384",
        "enable_keep_alive", "yes",
        "tcp_nodelay", "1",
        "access_control_allow_origin", "",
        NULL,
    };
    /* clang-format on */
    struct mg_callbacks callbacks = {.begin_request = handle_request,
                                     .init_connection = qd_connection_opened,
                                     .connection_close = qd_connection_closes,
                                     .log_message = note_complaint};
    *last_complaint = '\0';
    return mg_start(&callbacks, service, options);
}

qd_server *qd_server_start(qd_service *service, qd_endpoint *endpoint, qd_error *err)
{
    bool search = endpoint->port == QD_FIRST_FREE_PORT;
    int first = search ? QD_FIRST_PORT : endpoint->port, last = search ? QD_LAST_PORT : first;
    if (!qd_service_open(service, err))
        return NULL;
    mg_init_library(0);
    for (int port = first; port <= last; port++) {
        /* The first request may come before the port is known here. */
        pthread_mutex_lock(&service->lock);
        qd_server *server = listen_on(service, endpoint->host, port);
        struct mg_server_port taken = {0};
        if (server && mg_get_server_ports(server, 1, &taken) == 1)
            endpoint->port = taken.port;
        service->endpoint = *endpoint;
        pthread_mutex_unlock(&service->lock);
        if (server)
            return server;
    }
    mg_exit_library();
    qd_service_close(service);
    qd_error_set(err, QD_FAILED, "cannot listen on %s%s: %s", endpoint->host,
                 search ? " at any of the usual ports" : "", last_complaint);
    return NULL;
}

static void *stop(void *server)
{
    mg_stop(server);
    return NULL;
}

/* CivetWeb's listener sees that it is to stop only when a connection comes, or after 2 s. */
void qd_server_stop(qd_server *server)
{
    qd_service *service = mg_get_user_data(server);
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(service->endpoint.port)};
    inet_pton(AF_INET, service->endpoint.host, &own.sin_addr);
    pthread_t stopper;
    bool waking = pthread_create(&stopper, NULL, stop, server) == 0;
    if (!waking)
        mg_stop(server);
    for (; waking && pthread_tryjoin_np(stopper, NULL) != 0; qd_sleep_ms(5)) {
        int knock = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        (void)connect(knock, (struct sockaddr *)&own, sizeof own);
        close(knock);
    }
    mg_exit_library();
    qd_service_close(service);
}
