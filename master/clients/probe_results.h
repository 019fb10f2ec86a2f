/* What was found at each address, and what that means. No I/O. */
#pragma once

#include "common/protocol/http.h"
#include "master/clients/subnet.h"

#include <stdatomic.h>

typedef enum {
    QD_SEEN_UNREACHABLE,
    QD_SEEN_FOREIGN, /* a server, but not Quadrille */
    QD_SEEN_WRONG_PROTOCOL,
    QD_SEEN_NEEDS_TOKEN, /* and the master has none */
    QD_SEEN_WRONG_TOKEN,
    QD_SEEN_INDIRECT, /* it has the token, but answers for another address */
    QD_SEEN_BUSY,
    QD_SEEN_FREE,
    QD_SEEN_ALIAS, /* a client that counts under another address */
    QD_SEEN_KINDS,
} qd_seen;

typedef struct {
    char host[256];
    int port, last_port; /* a range only for a host on which no port answered */
    qd_seen seen, seen_before_alias;
    /* By `seen`: what went wrong; the client's versions; or the address that counts instead. */
    char detail[272];
    char id[65]; /* empty unless the client speaks our protocol */
    char device[160];
    bool wants_token; /* it proved that it holds ours */
} qd_sighting;

typedef struct {
    qd_sighting *at;
    int count, capacity;
} qd_survey;

/* How addresses are asked who they are. */
typedef struct {
    qd_token token;          /* only checks proofs, and is never sent */
    qd_id run;               /* if not empty, a client that still works for this run is free */
    bool discovered;         /* nobody vouches for the addresses, so a proof must name them */
    const atomic_bool *stop; /* optional; fails the asking once it is set */
} qd_inquiry;

/* An address that has not answered yet. */
qd_sighting qd_sighting_at(const char *host, int port);
qd_address qd_sighting_address(const qd_sighting *sighting);
bool qd_sighting_is_loopback(const qd_sighting *sighting);

/* Takes in the reply to GET /hello?nonce=NONCE. */
void qd_sighting_judge(qd_sighting *sighting, const qd_reply *reply, const qd_inquiry *inquiry,
                       const char *nonce);

bool qd_survey_add(qd_survey *survey, const qd_sighting *sighting, qd_error *err);
void qd_survey_release(qd_survey *survey);

/* The number of sightings of that kind. */
int qd_survey_count(const qd_survey *survey, qd_seen seen);

/* Leaves each client one address and marks its others as aliases. Clients fetch from each other,
 * so the network through which most of them answer wins. An address's network is the first of
 * `subnets` that holds it, or else its /24. May be repeated after more are added. */
bool qd_survey_merge_aliases(qd_survey *survey, const qd_subnet *subnets, int subnet_count,
                             qd_error *err);
