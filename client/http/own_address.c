#include "client/http/own_address.h"

#include "common/base/text.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

static bool is_loopback(const char *ip)
{
    return strncmp(ip, "127.", 4) == 0;
}

static bool is_on_an_interface(struct in_addr ip)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next) {
        struct sockaddr_in inet;
        if (!one->ifa_addr || one->ifa_addr->sa_family != AF_INET)
            continue;
        memcpy(&inet, one->ifa_addr, sizeof inet);
        found = inet.sin_addr.s_addr == ip.s_addr;
    }
    freeifaddrs(all);
    return found;
}

bool qd_address_is_own(const char *address, const char *host, int port, const char *asker_ip)
{
    char text[INET_ADDRSTRLEN + 1];
    const char *colon = strchr(address, ':');
    struct in_addr ip;
    int64_t same_port = 0;
    if (!colon || !qd_parse_integer(colon + 1, port, port, &same_port))
        return false;
    snprintf(text, sizeof text, "%.*s", (int)(colon - address), address);
    if (inet_pton(AF_INET, text, &ip) != 1)
        return false;
    if (strcmp(host, "0.0.0.0") != 0)
        return strcmp(host, text) == 0;
    /* Every machine has a loopback of its own. */
    return is_loopback(text) ? is_loopback(asker_ip) : is_on_an_interface(ip);
}
