#include "tests/support/relay.h"

#include "common/base/clock.h"

#include <civetweb.h>
#include <stdatomic.h>

enum { SILENCE_MS = 60000 };

static struct mg_context *server;
static qd_address target;
static _Atomic relay_mode mode;

static void forward(struct mg_connection *connection, qd_reply *reply)
{
    const struct mg_request_info *info = mg_get_request_info(connection);
    qd_bytes body = {0}, path = {0};
    qd_error failure;
    char buffer[4096];
    for (int got; (got = mg_read(connection, buffer, sizeof buffer)) > 0;)
        qd_bytes_append(&body, buffer, got);
    qd_bytes_printf(&path, "%s?%s", info->local_uri, info->query_string ? info->query_string : "");
    qd_request sent = {.method = info->request_method,
                       .address = target.text,
                       .path = path.data,
                       .body = body.data,
                       .body_size = body.size,
                       .reply_limit = 1 << 28,
                       .silence_ms = SILENCE_MS};
    qd_http *http = qd_http_new(&failure);
    if (http && qd_http_send(http, &sent, &failure))
        qd_http_next(http, SILENCE_MS, reply);
    qd_http_free(http);
    qd_bytes_release(&body);
    qd_bytes_release(&path);
}

/* The new text is as long as the old. */
static void rewrite(qd_reply *reply, const char *old, const char *new)
{
    char *place = reply->body.data ? strstr(reply->body.data, old) : NULL;
    for (size_t i = 0; place && new[i]; i++)
        place[i] = new[i];
}

/* A request that was held back arrives late, as on a network that mends. */
static int handle(struct mg_connection *connection)
{
    bool from_neighbour = strstr(mg_get_request_info(connection)->local_uri, "/versions/");
    relay_mode cut = from_neighbour ? RELAY_NOT_NEIGHBOURS : RELAY_NOT_MASTER;
    for (int64_t give_up_ms = qd_now_ms() + WAIT_LIMIT_MS; mode == cut && qd_now_ms() < give_up_ms;)
        qd_sleep_ms(10);
    if (from_neighbour && mode == RELAY_LATE)
        qd_sleep_ms(1200);
    qd_reply reply = {.status = from_neighbour && mode == RELAY_SLOWLY ? 202 : 0};
    if (!reply.status)
        forward(connection, &reply);
    if (mode == RELAY_AS_NEWER)
        rewrite(&reply, "\"protocol\":2", "\"protocol\":7");
    if (mode == RELAY_AS_FREE)
        rewrite(&reply, "\"busy\":true", "\"idle\":true");
    if (reply.status) {
        mg_printf(connection,
                  "HTTP/1.1 %d Relayed\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n",
                  reply.status, reply.body.size);
        mg_write(connection, qd_bytes_text(&reply.body), reply.body.size);
    }
    qd_bytes_release(&reply.body);
    return 1;
}

program start_relay(const program *client)
{
    const char *options[] = {"listening_ports", "127.0.0.1:0", "num_threads", "32", NULL};
    struct mg_server_port taken = {0};
    program relayed = *client;
    target = client->address;
    mode = RELAY_ALL;
    server = mg_start(&(struct mg_callbacks){.begin_request = handle}, NULL, options);
    check(server && mg_get_server_ports(server, 1, &taken) == 1, "the relay does not start");
    snprintf(relayed.address.text, sizeof relayed.address.text, "127.0.0.1:%d", taken.port);
    return relayed;
}

void set_relay(relay_mode new_mode)
{
    mode = new_mode;
}

int end_relay(void **state)
{
    mode = RELAY_ALL;
    end_programs(state);
    mg_stop(server);
    server = NULL;
    return 0;
}
