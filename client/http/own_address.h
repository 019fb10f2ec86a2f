/* Whether an address leads straight to this client. */
#pragma once

#include <stdbool.h>

/* Whether a connection from `asker_ip` to `address`, an IP:PORT, can only have reached the socket
 * that listens on `host` and `port`. */
bool qd_address_is_own(const char *address, const char *host, int port, const char *asker_ip);
