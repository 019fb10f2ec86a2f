#include "master/clients/probe_results.h"

#include "common/base/json.h"
#include "common/protocol/protocol.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

qd_probe_result qd_probe_result_at(const char *host, int port)
{
    qd_probe_result result = {.port = port, .last_port = port, .seen = QD_PROBED_UNREACHABLE};
    snprintf(result.host, sizeof result.host, "%s", host);
    return result;
}

qd_address qd_probe_result_address(const qd_probe_result *result)
{
    qd_address address;
    snprintf(address.text, sizeof address.text, "%s:%d", result->host, result->port);
    return address;
}

bool qd_probe_result_is_loopback(const qd_probe_result *result)
{
    uint32_t ip = 0;
    if (qd_ip_parse(&ip, result->host))
        return ip >> 24 == 127;
    return strcasecmp(result->host, "localhost") == 0;
}

static bool is_client_id(const char *text)
{
    size_t length = sizeof(qd_id) - 1;
    return text && strlen(text) == length && strspn(text, "0123456789abcdef") == length;
}

static qd_probe_status judge_hello(qd_probe_result *result, const cJSON *hello,
                                   const qd_probe_options *probe_options, const char *nonce)
{
    const char *product = qd_json_text(hello, "product"), *id = qd_json_text(hello, "id");
    const cJSON *protocol = qd_json_item(hello, "protocol");
    if (!product || strcmp(product, "quadrille") != 0 || !qd_json_is_integer(protocol, 0, INT_MAX))
        return QD_PROBED_FOREIGN;
    if (protocol->valueint != QD_PROTOCOL) {
        const char *version = qd_json_text(hello, "version");
        snprintf(result->detail, sizeof result->detail, "protocol %d (version %.32s)",
                 protocol->valueint, version ? version : "unknown");
        return QD_PROBED_WRONG_PROTOCOL;
    }
    if (!is_client_id(id))
        return QD_PROBED_FOREIGN;
    const char *device = qd_json_text(hello, "device"), *proof = qd_json_text(hello, "proof");
    snprintf(result->id, sizeof result->id, "%s", id);
    snprintf(result->device, sizeof result->device, "%s", device ? device : "unknown device");
    if (qd_json_flag(hello, "auth")) {
        const qd_token *token = &probe_options->token;
        if (!*token->text)
            return QD_PROBED_NEEDS_TOKEN;
        if (!proof || !qd_secret_equal(proof, qd_token_proof(token, nonce, id).text))
            return QD_PROBED_WRONG_TOKEN;
        qd_digest bound = qd_address_proof(token, nonce, id, qd_probe_result_address(result).text);
        proof = qd_json_text(hello, "place_proof");
        if (probe_options->discovered && (!proof || !qd_secret_equal(proof, bound.text))) {
            *result->id = '\0'; /* or a relay could make an alias of the real client */
            return QD_PROBED_INDIRECT;
        }
        result->wants_token = true;
    }
    return qd_json_flag(hello, "busy") ? QD_PROBED_BUSY : QD_PROBED_FREE;
}

void qd_probe_result_read(qd_probe_result *result, const qd_reply *reply,
                          const qd_probe_options *probe_options, const char *nonce)
{
    *result = qd_probe_result_at(result->host, result->port);
    if (reply->status != 200) {
        result->seen = reply->status || reply->garbled ? QD_PROBED_FOREIGN : QD_PROBED_UNREACHABLE;
        snprintf(result->detail, sizeof result->detail, "%s", reply->problem);
        return;
    }
    qd_error ignored;
    cJSON *hello = qd_json_parse(qd_bytes_text(&reply->body), reply->body.size, &ignored);
    result->seen = judge_hello(result, hello, probe_options, nonce);
    cJSON_Delete(hello);
}

bool qd_probe_results_add(qd_probe_results *results, const qd_probe_result *result, qd_error *err)
{
    if (results->count == results->capacity) {
        int capacity = 2 * results->capacity + 16;
        qd_probe_result *longer = realloc(results->at, capacity * sizeof *longer);
        if (!longer)
            return qd_fail(err, "out of memory for %d addresses", capacity);
        results->at = longer;
        results->capacity = capacity;
    }
    results->at[results->count++] = *result;
    return true;
}

void qd_probe_results_release(qd_probe_results *results)
{
    free(results->at);
    *results = (qd_probe_results){0};
}

int qd_probe_results_count(const qd_probe_results *results, qd_probe_status seen)
{
    int count = 0;
    for (int i = 0; i < results->count; i++)
        count += results->at[i].seen == seen;
    return count;
}

/* One way to reach a client. */
typedef struct {
    qd_probe_result *result;
    uint32_t network; /* 0 for host names */
    int clients_on_network;
} route;

static uint32_t network_of(const qd_probe_result *result, const qd_subnet *subnets,
                           int subnet_count)
{
    uint32_t ip = 0;
    if (!qd_ip_parse(&ip, result->host))
        return 0;
    for (int i = 0; i < subnet_count; i++)
        if (qd_subnet_holds(subnets[i], ip))
            return subnets[i].base;
    return qd_subnet_around(ip, 24).base;
}

static int order(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_clients(const route *a, const route *b)
{
    return strcmp(a->result->id, b->result->id);
}

static int by_network_then_client(const void *left, const void *right)
{
    const route *a = left, *b = right;
    return a->network != b->network ? order(a->network, b->network) : compare_clients(a, b);
}

/* Ties between networks fall the same way for every client. */
static int by_client_then_merit(const void *left, const void *right)
{
    const route *a = left, *b = right;
    const int keys[] = {
        compare_clients(a, b),
        order(b->clients_on_network, a->clients_on_network),
        order(qd_probe_result_is_loopback(a->result), qd_probe_result_is_loopback(b->result)),
        order(a->network, b->network),
    };
    for (size_t i = 0; i < QD_COUNT(keys); i++)
        if (keys[i])
            return keys[i];
    return order(a->result - b->result, 0);
}

static void count_clients_on_networks(route *routes, int count)
{
    qsort(routes, count, sizeof *routes, by_network_then_client);
    for (int first = 0, end = 0; first < count; first = end) {
        int clients = 1;
        for (end = first + 1; end < count && routes[end].network == routes[first].network; end++)
            clients += compare_clients(&routes[end - 1], &routes[end]) != 0;
        for (int i = first; i < end; i++)
            routes[i].clients_on_network = clients;
    }
}

bool qd_probe_results_merge_aliases(qd_probe_results *results, const qd_subnet *subnets,
                                    int subnet_count, qd_error *err)
{
    route *routes = qd_alloc(results->count, sizeof *routes, err);
    if (!routes)
        return false;
    int count = 0;
    for (int i = 0; i < results->count; i++) {
        qd_probe_result *result = &results->at[i];
        if (result->seen == QD_PROBED_ALIAS) {
            result->seen = result->seen_before_alias;
            *result->detail = '\0';
        }
        if (*result->id)
            routes[count++] = (route){result, network_of(result, subnets, subnet_count), 0};
    }
    count_clients_on_networks(routes, count);
    qsort(routes, count, sizeof *routes, by_client_then_merit);
    for (int best = 0, i = 1; i < count; i++) {
        if (compare_clients(&routes[best], &routes[i]) != 0) {
            best = i;
            continue;
        }
        qd_probe_result *alias = routes[i].result;
        alias->seen_before_alias = alias->seen;
        alias->seen = QD_PROBED_ALIAS;
        snprintf(alias->detail, sizeof alias->detail, "%s",
                 qd_probe_result_address(routes[best].result).text);
    }
    free(routes);
    return true;
}
