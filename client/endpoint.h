/* Where a client listens. */
#pragma once

#include "kernels/error.h"

enum { QD_FIRST_FREE_PORT = -1 };

typedef struct {
    char host[16]; /* an IPv4 address */
    int port;      /* 0 is any; QD_FIRST_FREE_PORT the first from QD_FIRST_PORT up */
    bool loopback;
} qd_endpoint;

/* From HOST[:PORT], where the host is an IPv4 address or a name of this machine. */
bool qd_endpoint_parse(qd_endpoint *endpoint, const char *text, qd_error *err);
