#include "client/exchange.h"

#include "common/base/clock.h"
#include "common/protocol/http.h"

#include <stdlib.h>

enum {
    MAX_OPEN_REQUESTS = 2, /* each holds a whole snapshot in memory */
    FIRST_PAUSE_MS = 2,
    LONGEST_PAUSE_MS = 50,
    REFRESH_SILENCE_MS = 1000,
};

typedef struct {
    int cell;
    int held;                 /* the iteration last fetched, or -1 */
    int64_t failing_since_ms; /* 0 while its client answers */
    enum { DUE, ASKED, SETTLED } state;
    int64_t due_ms;
    int pause_ms;
} neighbour;

struct qd_exchange {
    qd_context *context;
    const qd_experiment_request *order;
    const qd_token *token;
    qd_snapshot_store *store;
    qd_http *http;
    int unreachable, count;
    neighbour neighbours[];
};

static bool borders_own_cell(const qd_experiment_request *order, qd_grid grid, int cell)
{
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    for (int i = 0; i < near.count; i++)
        if (order->owners[near.cells[i]] == order->self)
            return true;
    return false;
}

qd_exchange *qd_exchange_new(qd_context *context, const qd_experiment_request *order,
                             const qd_token *token, qd_snapshot_store *store, qd_error *err)
{
    qd_exchange *exchange =
        qd_alloc(1, sizeof *exchange + context->grid.cells * sizeof(neighbour), err);
    if (!exchange)
        return NULL;
    *exchange = (qd_exchange){context, order, token, store, qd_http_new(err), -1, 0};
    bool ok = exchange->http;
    for (int cell = 0; ok && cell < context->grid.cells; cell++) {
        if (order->owners[cell] == order->self || !borders_own_cell(order, context->grid, cell))
            continue;
        exchange->neighbours[exchange->count++] = (neighbour){.cell = cell, .held = -1};
        if (order->restored)
            continue;
        qd_snapshot *first = qd_snapshot_first(context, cell, err);
        ok = first && context->backend->ops->finish(context->backend, err);
        if (first)
            qd_snapshot_store_post(store, first, false);
    }
    if (ok)
        return exchange;
    qd_exchange_free(exchange);
    return NULL;
}

void qd_exchange_free(qd_exchange *exchange)
{
    if (exchange)
        qd_http_free(exchange->http);
    free(exchange);
}

static const qd_peer *host_of(const qd_exchange *exchange, const neighbour *n)
{
    return &exchange->order->clients[exchange->order->owners[n->cell]];
}

static int patience_ms(const qd_exchange *exchange)
{
    return 1000 * exchange->context->config->distribution.client_timeout_seconds;
}

static bool is_on_store(const qd_exchange *exchange, const neighbour *n)
{
    return n->held >= 0 || !exchange->order->restored;
}

/* An asynchronous run does not wait for a neighbour, but before it gives one up it does once. */
static int silence_ms(const qd_exchange *exchange, const neighbour *n, bool optional)
{
    int patience = patience_ms(exchange);
    bool last_chance = n->failing_since_ms && qd_now_ms() - n->failing_since_ms >= patience / 2;
    return optional && !last_chance ? QD_MIN(REFRESH_SILENCE_MS, patience / 2) : patience;
}

static bool ask(qd_exchange *exchange, int index, int iteration, qd_error *err)
{
    neighbour *n = &exchange->neighbours[index];
    const qd_experiment_request *order = exchange->order;
    char which[48], path[160];
    bool optional = iteration == QD_LATEST && is_on_store(exchange, n);
    if (iteration == QD_LATEST && !optional)
        snprintf(which, sizeof which, "latest?");
    else if (optional)
        snprintf(which, sizeof which, "latest?after=%d&", QD_MAX(n->held, 0));
    else
        snprintf(which, sizeof which, "%d?", iteration);
    snprintf(path, sizeof path, "/cells/%d/versions/%srun=%s&epoch=%d", n->cell, which,
             order->run.text, order->deployment);
    qd_request request = {
        .tag = index,
        .address = host_of(exchange, n)->address.text,
        .path = path,
        .token = host_of(exchange, n)->wants_token ? exchange->token : NULL,
        .reply_limit = qd_snapshot_size_limit(exchange->context),
        .silence_ms = silence_ms(exchange, n, optional),
    };
    n->state = ASKED;
    return qd_http_send(exchange->http, &request, err);
}

static bool take_snapshot(qd_exchange *exchange, neighbour *n, const qd_reply *reply, int iteration,
                          qd_error *err)
{
    qd_backend *backend = exchange->context->backend;
    qd_snapshot *snapshot = qd_snapshot_decode(exchange->context, n->cell, &reply->body, err);
    if (snapshot && backend->ops->finish(backend, err) &&
        (iteration == QD_LATEST || snapshot->iteration == iteration ||
         qd_fail(err, "it sent version %d, not %d", snapshot->iteration, iteration))) {
        n->held = snapshot->iteration;
        qd_snapshot_store_post(exchange->store, snapshot, false);
        return true;
    }
    qd_snapshot_drop(snapshot);
    return false;
}

static bool take_reply(qd_exchange *exchange, const qd_reply *reply, int iteration, qd_error *err)
{
    neighbour *n = &exchange->neighbours[reply->tag];
    int64_t now_ms = qd_now_ms();
    n->state = reply->status == 200 || (iteration == QD_LATEST && is_on_store(exchange, n))
                   ? SETTLED
                   : DUE;
    n->due_ms = now_ms + n->pause_ms;
    n->pause_ms = QD_MIN(2 * n->pause_ms, LONGEST_PAUSE_MS);
    if (reply->status == 200 || reply->status == 202) {
        n->failing_since_ms = 0;
        return reply->status == 202 || take_snapshot(exchange, n, reply, iteration, err);
    }
    /* No answer may be a passing fault, and 404 or 409 a client that has yet to get this order. */
    if (!n->failing_since_ms)
        n->failing_since_ms = now_ms - reply->silent_ms;
    bool may_pass = reply->status == 0 || reply->status == 404 || reply->status == 409;
    if (may_pass && now_ms - n->failing_since_ms < patience_ms(exchange))
        return true;
    exchange->unreachable = exchange->order->owners[n->cell];
    return qd_fail(err, "%s", reply->problem);
}

static bool fetch(qd_exchange *exchange, int iteration, qd_error *err)
{
    qd_context *context = exchange->context;
    int last = iteration == QD_LATEST ? context->config->trainer.n_iterations : iteration;
    for (neighbour *n = exchange->neighbours; n < exchange->neighbours + exchange->count; n++) {
        n->state = n->held >= last ? SETTLED : DUE;
        n->due_ms = 0;
        n->pause_ms = FIRST_PAUSE_MS;
    }
    while (qd_context_may_continue(context, err)) {
        int unsettled = 0;
        int64_t now_ms = qd_now_ms(), wait_ms = LONGEST_PAUSE_MS;
        for (int i = 0; i < exchange->count; i++) {
            const neighbour *n = &exchange->neighbours[i];
            unsettled += n->state != SETTLED;
            if (n->state != DUE || qd_http_open_count(exchange->http) == MAX_OPEN_REQUESTS)
                continue;
            if (n->due_ms > now_ms)
                wait_ms = QD_MIN(wait_ms, n->due_ms - now_ms);
            else if (!ask(exchange, i, iteration, err))
                return false;
        }
        if (!unsettled)
            return true;
        qd_reply reply;
        if (!qd_http_next(exchange->http, (int)wait_ms, &reply))
            continue;
        const neighbour *n = &exchange->neighbours[reply.tag];
        bool ok = take_reply(exchange, &reply, iteration, err);
        qd_bytes_release(&reply.body);
        if (!ok)
            return qd_wrap(err, "cannot fetch its neighbour %s from %s",
                           qd_grid_label(context->grid, "cell", n->cell).text,
                           host_of(exchange, n)->address.text);
    }
    return false;
}

bool qd_exchange_await(qd_exchange *exchange, int iteration, qd_error *err)
{
    return fetch(exchange, iteration, err);
}

bool qd_exchange_refresh(qd_exchange *exchange, qd_error *err)
{
    return fetch(exchange, QD_LATEST, err);
}

int qd_exchange_unreachable(const qd_exchange *exchange)
{
    return exchange->unreachable;
}
