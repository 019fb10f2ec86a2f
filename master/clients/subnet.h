/* IPv4 addresses and subnets, as numbers in the host's byte order. */
#pragma once

#include "kernels/error.h"

#include <stdint.h>

/* The shortest prefix that discovery scans. */
enum { QD_WIDEST_PREFIX = 16 };

typedef struct {
    uint32_t base; /* its host bits are 0 */
    int prefix;
} qd_subnet;

typedef struct {
    char text[20];
} qd_ip_text;

bool qd_ip_parse(uint32_t *ip, const char *text);
qd_ip_text qd_ip_format(uint32_t ip);

qd_subnet qd_subnet_around(uint32_t ip, int prefix);
/* ADDRESS/PREFIX, or a lone address. */
bool qd_subnet_parse(qd_subnet *subnet, const char *text);
qd_ip_text qd_subnet_format(qd_subnet subnet);
bool qd_subnet_holds(qd_subnet subnet, uint32_t ip);

/* The addresses that hosts can have: all but the first and last, unless those are all there is. */
uint32_t qd_subnet_first_host(qd_subnet subnet);
int64_t qd_subnet_host_count(qd_subnet subnet);
