/* A server on loopback that stands in front of a client, so that a test can cut its links. */
#pragma once

#include "tests/support/programs.h"

typedef enum {
    RELAY_ALL,
    RELAY_NOT_MASTER,     /* its requests get no answer */
    RELAY_NOT_NEIGHBOURS, /* theirs get none */
    RELAY_SLOWLY,         /* neighbours are told that their version is not ready */
    RELAY_LATE,           /* neighbours get each answer 1.2 s late */
    RELAY_AS_NEWER,       /* it claims another protocol */
    RELAY_AS_FREE,        /* it says that it is free, as it did just before another master came */
} relay_mode;

/* There is one at a time. Returns the client under the relay's address. */
program start_relay(const program *client);
void set_relay(relay_mode new_mode);
/* A cmocka tear-down, which also ends the programs. */
int end_relay(void **state);
