/* What was found at each address, and what that means. No I/O. */
#pragma once

#include "common/protocol/http.h"
#include "master/clients/subnet.h"

#include <stdatomic.h>

typedef enum {
    QD_PROBED_UNREACHABLE,
    QD_PROBED_FOREIGN, /* a server, but not Quadrille */
    QD_PROBED_WRONG_PROTOCOL,
    QD_PROBED_NEEDS_TOKEN, /* and the master has none */
    QD_PROBED_WRONG_TOKEN,
    QD_PROBED_INDIRECT, /* it has the token, but answers for another address */
    QD_PROBED_BUSY,
    QD_PROBED_FREE,
    QD_PROBED_ALIAS, /* a client that counts under another address */
    QD_PROBED_KINDS,
} qd_probe_status;

typedef struct {
    char host[256];
    int port, last_port; /* a range only for a host on which no port answered */
    qd_probe_status seen, seen_before_alias;
    /* By `seen`: what went wrong; the client's versions; or the address that counts instead. */
    char detail[272];
    char id[65]; /* empty unless the client speaks our protocol */
    char device[160];
    bool wants_token; /* it proved that it holds ours */
} qd_probe_result;

typedef struct {
    qd_probe_result *at;
    int count, capacity;
} qd_probe_results;

/* How addresses are asked who they are. */
typedef struct {
    qd_token token;          /* only checks proofs, and is never sent */
    qd_id run;               /* if not empty, a client that still works for this run is free */
    bool discovered;         /* nobody vouches for the addresses, so a proof must name them */
    const atomic_bool *stop; /* optional; fails the asking once it is set */
} qd_probe_options;

/* An address that has not answered yet. */
qd_probe_result qd_probe_result_at(const char *host, int port);
qd_address qd_probe_result_address(const qd_probe_result *result);
bool qd_probe_result_is_loopback(const qd_probe_result *result);

/* Takes in the reply to GET /hello?nonce=NONCE. */
void qd_probe_result_read(qd_probe_result *result, const qd_reply *reply,
                          const qd_probe_options *probe_options, const char *nonce);

bool qd_probe_results_add(qd_probe_results *results, const qd_probe_result *result, qd_error *err);
void qd_probe_results_release(qd_probe_results *results);

/* The number of results of that kind. */
int qd_probe_results_count(const qd_probe_results *results, qd_probe_status seen);

/* Leaves each client one address and marks its others as aliases. Clients fetch from each other,
 * so the network through which most of them answer wins. An address's network is the first of
 * `subnets` that holds it, or else its /24. May be repeated after more are added. */
bool qd_probe_results_merge_aliases(qd_probe_results *results, const qd_subnet *subnets,
                                    int subnet_count, qd_error *err);
