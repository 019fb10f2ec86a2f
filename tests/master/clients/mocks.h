/* Stand-ins for clients, all behind one CivetWeb server, and a way to gather them. */
#pragma once

#include "tests/support/check.h"

#include "common/base/clock.h"
#include "common/protocol/http.h"
#include "common/protocol/protocol.h"
#include "master/launchers/pool.h"

#include <civetweb.h>
#include <pthread.h>

typedef struct {
    char host[32]; /* "*" is another client at every address */
    int port;
    int id;            /* mocks that share one are the same client */
    const char *token; /* NULL: it asks for none */
    int protocol;
    bool busy, foreign;
    const char *relays_to; /* it passes on the answers of the client at this address */
    int hellos_to_drop, hellos;
} mock;

static struct {
    struct mg_context *server;
    pthread_mutex_t lock;
    mock at[16];
    int count;
    char heard[8192]; /* queries and headers, until it is full */
} mocks = {.lock = PTHREAD_MUTEX_INITIALIZER};

static qd_config config;
static qd_client_pool_options options;
static qd_client_pool pool;
static const char *log_path;

static inline mock *mock_at(const char *host, int port)
{
    check(mocks.count < (int)QD_COUNT(mocks.at), "too many mocks");
    mock *added = &mocks.at[mocks.count++];
    *added = (mock){.port = port, .id = mocks.count, .protocol = QD_PROTOCOL};
    snprintf(added->host, sizeof added->host, "%s", host);
    return added;
}

static inline void mock_hear(const char *text)
{
    size_t used = strlen(mocks.heard);
    snprintf(mocks.heard + used, sizeof mocks.heard - used, "%s\n", text ? text : "");
}

static inline void mock_write_hello(const mock *self, const char *address, const char *query,
                                    qd_bytes *out)
{
    char id[33], nonce[40] = "";
    if (*self->host == '*')
        snprintf(id, sizeof id, "%.32s", qd_digest_of(address, strlen(address)).text);
    else
        snprintf(id, sizeof id, "%032x", self->id);
    qd_bytes_printf(out,
                    "{\"product\":\"quadrille\",\"protocol\":%d,\"version\":\"7.7.7\","
                    "\"id\":\"%s\",\"device\":\"mock\",\"threads\":1,\"busy\":%s,\"auth\":%s",
                    self->protocol, id, self->busy ? "true" : "false",
                    self->token ? "true" : "false");
    if (self->token) {
        qd_token token;
        snprintf(token.text, sizeof token.text, "%s", self->token);
        mg_get_var(query, strlen(query), "nonce", nonce, sizeof nonce);
        qd_bytes_printf(out, ",\"proof\":\"%s\"", qd_token_proof(&token, nonce, id).text);
        qd_bytes_printf(
            out, ",\"place_proof\":\"%s\"",
            qd_address_proof(&token, nonce, id, self->relays_to ? self->relays_to : address).text);
    }
    qd_bytes_printf(out, "}");
}

static inline mock *mock_find(const char *address, int port)
{
    for (int i = 0; i < mocks.count; i++) {
        char own[48];
        snprintf(own, sizeof own, "%s:%d", mocks.at[i].host, mocks.at[i].port);
        if (strcmp(own, address) == 0 || (*own == '*' && mocks.at[i].port == port))
            return &mocks.at[i];
    }
    return NULL;
}

/* Where there is no mock, it hangs up. */
static inline int mock_answer(struct mg_connection *connection, void *unused)
{
    const struct mg_request_info *request = mg_get_request_info(connection);
    const char *address = mg_get_header(connection, "Host");
    pthread_mutex_lock(&mocks.lock);
    mock_hear(request->query_string);
    for (int i = 0; i < request->num_headers; i++)
        mock_hear(request->http_headers[i].value);
    mock *self = mock_find(address, request->server_port);
    if (self && ++self->hellos > self->hellos_to_drop) {
        if (self->foreign || strcmp(request->local_uri, "/hello") != 0) {
            mg_send_http_error(connection, 404, "%s", "no such page");
        } else {
            qd_bytes hello = {0};
            mock_write_hello(self, address, request->query_string, &hello);
            mg_send_http_ok(connection, "application/json", (long long)hello.size);
            mg_write(connection, hello.data, hello.size);
            qd_bytes_release(&hello);
        }
    }
    pthread_mutex_unlock(&mocks.lock);
    return 1;
}

static inline void mocks_listen(const char *addresses)
{
    const char *settings[] = {"listening_ports", addresses, "num_threads", "4", NULL};
    mg_init_library(0);
    mocks.server = mg_start(&(struct mg_callbacks){0}, NULL, settings);
    check(mocks.server, "cannot listen on %s", addresses);
    mg_set_request_handler(mocks.server, "/", mock_answer, NULL);
    assert_ok(qd_http_setup(&err));
}

static inline int mocks_stop(void **state)
{
    mg_stop(mocks.server);
    mg_exit_library();
    return 0;
}

/* With DOCKER set, gathering would scan the network that the tests run in. */
static inline int start_afresh(void **state)
{
    static int logs;
    unsetenv("DOCKER");
    unsetenv(QD_TOKEN_VARIABLE);
    mocks.count = 0;
    *mocks.heard = '\0';
    config = (qd_config){0};
    options = (qd_client_pool_options){.device = "auto"};
    log_path = scratch("master-%d.log", logs++);
    return !qd_log_open_file(log_path, &err);
}

static inline int release_pool(void **state)
{
    qd_client_pool_release(&pool);
    return 0;
}

#define pool_test(test) cmocka_unit_test_setup_teardown(test, start_afresh, release_pool)

static inline bool gather(void)
{
    qd_client_pool_release(&pool);
    return qd_client_pool_gather(&pool, &config, &options, scratch("logs"), &err);
}

static inline void discover_at(const char *name, const char *subnet, int first_port, int last_port)
{
    snprintf(config.distribution.discovery.name, sizeof config.distribution.discovery.name, "%s",
             name);
    snprintf(config.distribution.discovery.subnet, sizeof config.distribution.discovery.subnet,
             "%s", subnet);
    config.distribution.discovery.first_port = first_port;
    config.distribution.discovery.last_port = last_port;
}

#define refresh_until(condition)                                                                   \
    repeat_until (condition)                                                                       \
    qd_client_pool_refresh(&pool)

#define assert_logged(part) assert_contains(file_text(log_path), part)
#define assert_not_logged(part) assert_null(strstr(file_text(log_path), part))
