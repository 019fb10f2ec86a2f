/* What master and clients agree on; docs/development.md describes the routes. */
#pragma once

#include "common/base/crypto.h"

#include <stdio.h>

enum {
    QD_PROTOCOL = 2,
    QD_FIRST_PORT = 5000,
    QD_LAST_PORT = 5500,
    QD_MAX_JSON_BYTES = 4 << 20,
};

#define QD_TOKEN_VARIABLE "QUADRILLE_TOKEN"

/* The kinds of safetensors file that a cell's state travels in: all of it, or to start from an
 * earlier run, one network of each role. */
#define QD_VERSION_KIND "version"
#define QD_WARM_START_KIND "heirloom"

/* A client prints this, its HOST:PORT and a newline on standard output once it answers. */
#define QD_LISTENING_PREFIX "listening on "

/* HOST:PORT, where the host is a name or an IPv4 address. */
typedef struct {
    char text[264];
} qd_address;

enum { QD_NO_ITERATION = -1 };

/* How far a client may go. It comes with each of the master's polls. */
typedef struct {
    int turn;  /* rises with each change, so that a late copy is known for one */
    int until; /* the last iteration that it may begin; QD_NO_ITERATION is no further one */
    int keep;  /* the iteration whose versions it holds on to, for a checkpoint */
} qd_grant;

/* Empty when there is none. */
typedef struct {
    char text[257];
} qd_token;

/* False unless text is a host of letters, digits, dots, dashes and underscores, then a port. */
bool qd_address_parse(qd_address *address, const char *text);

/* From `file` if that is not NULL, else from the environment. Blanks around it are dropped. */
bool qd_token_load(qd_token *token, const char *file, qd_error *err);

/* What a client answers to GET /hello?nonce=NONCE, to show that it holds the token. */
qd_digest qd_token_proof(const qd_token *token, const char *nonce, const char *client_id);

static inline qd_digest qd_address_proof(const qd_token *token, const char *nonce,
                                         const char *client_id, const char *address)
{
    char claim[256];
    snprintf(claim, sizeof claim, "quadrille place %.64s %.64s %.64s", address, nonce, client_id);
    return qd_digest_keyed(token->text, claim);
}
