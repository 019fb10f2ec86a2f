/* The answer to GET /hello?nonce=NONCE&at=IP:PORT, which discovery asks. A client gives it only for
 * an address of its own, so a host that passes the question on to a real client gains nothing. */
#pragma once

#include "common/protocol/protocol.h"

#include <stdio.h>

static inline qd_digest qd_address_proof(const qd_token *token, const char *nonce,
                                         const char *client_id, const char *address)
{
    char claim[256];
    snprintf(claim, sizeof claim, "quadrille place %.64s %.64s %.64s", address, nonce, client_id);
    return qd_digest_keyed(token->text, claim);
}
