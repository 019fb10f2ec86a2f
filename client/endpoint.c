#include "client/endpoint.h"

#include "common/base/text.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

bool qd_endpoint_parse(qd_endpoint *endpoint, const char *text, qd_error *err)
{
    char host[256];
    const char *colon = strchrnul(text, ':');
    int64_t port = QD_FIRST_FREE_PORT;
    snprintf(host, sizeof host, "%.*s", (int)(colon - text), text);
    /* The resolver would take a bare port such as 5000 for the address 0.0.19.136. */
    if (!host[strspn(host, "0123456789")] ||
        (*colon && !qd_parse_integer(colon + 1, 0, 65535, &port)))
        return qd_reject(err, "'%s' is not HOST[:PORT], such as 0.0.0.0:5000 (IPv4 only)", text);
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found = NULL;
    int status = getaddrinfo(host, NULL, &hints, &found);
    if (status != 0)
        return qd_reject(err, "'%s': %s", host, gai_strerror(status));
    struct in_addr address = ((const struct sockaddr_in *)found->ai_addr)->sin_addr;
    freeaddrinfo(found);
    *endpoint = (qd_endpoint){.port = (int)port, .loopback = ntohl(address.s_addr) >> 24 == 127};
    inet_ntop(AF_INET, &address, endpoint->host, sizeof endpoint->host);
    return true;
}
