#include "master/clients/subnet.h"

#include "common/base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

bool qd_ip_parse(uint32_t *ip, const char *text)
{
    struct in_addr parsed;
    if (inet_pton(AF_INET, text, &parsed) != 1)
        return false;
    *ip = ntohl(parsed.s_addr);
    return true;
}

qd_ip_text qd_ip_format(uint32_t ip)
{
    qd_ip_text out;
    inet_ntop(AF_INET, &(struct in_addr){htonl(ip)}, out.text, sizeof out.text);
    return out;
}

qd_subnet qd_subnet_around(uint32_t ip, int prefix)
{
    return (qd_subnet){.base = prefix ? ip & UINT32_MAX << (32 - prefix) : 0, .prefix = prefix};
}

bool qd_subnet_parse(qd_subnet *subnet, const char *text)
{
    qd_ip_text address;
    size_t length = strcspn(text, "/");
    if (length >= sizeof address.text)
        return false;
    snprintf(address.text, sizeof address.text, "%.*s", (int)length, text);
    uint32_t ip = 0;
    int64_t prefix = 32;
    if (!qd_ip_parse(&ip, address.text) ||
        (text[length] && !qd_parse_integer(text + length + 1, 0, 32, &prefix)))
        return false;
    *subnet = qd_subnet_around(ip, (int)prefix);
    return true;
}

qd_ip_text qd_subnet_format(qd_subnet subnet)
{
    qd_ip_text out;
    snprintf(out.text, sizeof out.text, "%s/%d", qd_ip_format(subnet.base).text, subnet.prefix);
    return out;
}

bool qd_subnet_holds(qd_subnet subnet, uint32_t ip)
{
    return qd_subnet_around(ip, subnet.prefix).base == subnet.base;
}

static bool has_broadcast(qd_subnet subnet)
{
    return subnet.prefix <= 30;
}

uint32_t qd_subnet_first_host(qd_subnet subnet)
{
    return subnet.base + has_broadcast(subnet);
}

int64_t qd_subnet_host_count(qd_subnet subnet)
{
    return ((int64_t)1 << (32 - subnet.prefix)) - (has_broadcast(subnet) ? 2 : 0);
}
