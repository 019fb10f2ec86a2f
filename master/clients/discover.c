#include "master/clients/discover.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "master/clients/plan.h"
#include "master/clients/probe.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_INTERFACES = 256,
    BLOCK_PROBES = 512,
    LONG_SCAN_PROBES = 8192, /* half a minute, where nothing answers */
    ROUND_PAUSE_MS = 500,
};

typedef struct {
    qd_subnet at[MAX_INTERFACES];
    int count;
} subnet_list;

typedef struct {
    uint32_t ip;
    bool named; /* DNS gave it, so a client should be there */
} host;

typedef struct {
    const char *name;
    int first_port, last_port, expected;
    const qd_probe_options *probe_options;
    bool silent;
    subnet_list own, scanned;
    const char *name_problem; /* from the latest round */
} search;

static int ports_per_host(const search *self)
{
    return self->last_port - self->first_port + 1;
}

static uint32_t ip_of(const struct sockaddr *address)
{
    struct sockaddr_in inet;
    memcpy(&inet, address, sizeof inet);
    return ntohl(inet.sin_addr.s_addr);
}

static void add_subnet(subnet_list *list, qd_subnet subnet)
{
    for (int i = 0; i < list->count; i++)
        if (list->at[i].base == subnet.base && list->at[i].prefix == subnet.prefix)
            return;
    if (list->count < MAX_INTERFACES)
        list->at[list->count++] = subnet;
}

static bool list_own_subnets(subnet_list *own, qd_error *err)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0)
        return qd_fail(err, "cannot list the network interfaces: %s", strerror(errno));
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_netmask && one->ifa_addr->sa_family == AF_INET &&
            (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
            add_subnet(own, qd_subnet_around(ip_of(one->ifa_addr),
                                             __builtin_popcount(ip_of(one->ifa_netmask))));
    freeifaddrs(all);
    return true;
}

#define SAY_WHERE "Set " QD_DISCOVERY_KEY "subnet or " QD_DISCOVERY_KEY "name"

static bool choose_subnets(search *self, const char *configured, qd_error *err)
{
    qd_subnet subnet;
    if (qd_subnet_parse(&subnet, configured))
        add_subnet(&self->scanned, subnet);
    if (*configured || *self->name)
        return true;
    if (!self->own.count)
        return qd_fail(err, "discovery: this machine has no IPv4 network but loopback. " SAY_WHERE
                            ", or train on this machine with --local");
    for (int i = 0; i < self->own.count; i++)
        if (self->own.at[i].prefix < QD_WIDEST_PREFIX)
            return qd_reject(err,
                             "discovery: this machine's subnet %s is too wide to scan; the limit "
                             "is /%d. " SAY_WHERE,
                             qd_subnet_format(self->own.at[i]).text, QD_WIDEST_PREFIX);
    self->scanned = self->own;
    return true;
}

static void announce(const search *self)
{
    qd_bytes places = {0};
    int64_t probes = 0;
    qd_bytes_printf(&places, "%s", self->name);
    for (int i = 0; i < self->scanned.count; i++) {
        qd_subnet subnet = self->scanned.at[i];
        qd_bytes_printf(&places, "%s%s", places.size ? ", " : "", qd_subnet_format(subnet).text);
        probes += qd_subnet_host_count(subnet) * ports_per_host(self);
    }
    if (self->last_port > self->first_port)
        qd_bytes_printf(&places, ", ports %d-%d", self->first_port, self->last_port);
    else
        qd_bytes_printf(&places, ", port %d", self->first_port);
    qd_info("Looking for clients at %s", qd_bytes_text(&places));
    if (probes > LONG_SCAN_PROBES)
        qd_warn("that is %lld probes, which can take minutes. Under " QD_DISTRIBUTION_KEY
                "discovery, a name, a narrower subnet or expected_clients makes it quicker",
                (long long)probes);
    qd_bytes_release(&places);
}

static void add_named_hosts(search *self, qd_bytes *hosts)
{
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *all = NULL;
    int result = getaddrinfo(self->name, NULL, &hints, &all);
    self->name_problem = result ? gai_strerror(result) : NULL;
    if (result)
        return;
    for (const struct addrinfo *one = all; one; one = one->ai_next)
        qd_bytes_append(hosts, &(host){ip_of(one->ai_addr), true}, sizeof(host));
    freeaddrinfo(all);
}

static int by_ip_named_first(const void *left, const void *right)
{
    const host *a = left, *b = right;
    return a->ip != b->ip ? (a->ip > b->ip) - (a->ip < b->ip) : b->named - a->named;
}

/* Fills `storage` with the hosts to probe, ascending and each once, and returns their number. */
static size_t list_hosts(search *self, qd_bytes *storage)
{
    if (*self->name)
        add_named_hosts(self, storage);
    for (int i = 0; i < self->scanned.count; i++) {
        qd_subnet subnet = self->scanned.at[i];
        for (uint32_t n = 0; n < qd_subnet_host_count(subnet); n++)
            qd_bytes_append(storage, &(host){qd_subnet_first_host(subnet) + n, false},
                            sizeof(host));
    }
    host *hosts = (host *)storage->data;
    size_t count = storage->size / sizeof *hosts, kept = 1;
    if (!count)
        return 0;
    qsort(hosts, count, sizeof *hosts, by_ip_named_first);
    for (size_t i = 1; i < count; i++)
        if (hosts[i].ip != hosts[kept - 1].ip)
            hosts[kept++] = hosts[i];
    return kept;
}

/* Keeps what answered on one host's ports. Silence is only news from a named host. */
static bool keep_answers(qd_probe_results *found, const qd_probe_result *ports, int port_count,
                         bool named, qd_error *err)
{
    int before = found->count;
    for (int i = 0; i < port_count; i++)
        if (ports[i].seen != QD_PROBED_UNREACHABLE && !qd_probe_results_add(found, &ports[i], err))
            return false;
    if (!named || found->count > before)
        return true;
    qd_probe_result silent = ports[0];
    silent.last_port = ports[port_count - 1].port;
    return qd_probe_results_add(found, &silent, err);
}

static bool probe_hosts(const search *self, const host *hosts, int count, qd_probe_results *found,
                        qd_error *err)
{
    qd_probe_results block = {0};
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        for (int port = self->first_port; ok && port <= self->last_port; port++) {
            qd_probe_result result = qd_probe_result_at(qd_ip_format(hosts[i].ip).text, port);
            ok = qd_probe_results_add(&block, &result, err);
        }
    }
    int timeout_ms = self->scanned.count ? QD_SCAN_TIMEOUT_MS : QD_PROBE_TIMEOUT_MS;
    ok = ok && qd_probe(&block, self->probe_options, timeout_ms, err);
    int port_count = ports_per_host(self);
    for (int i = 0; ok && block.at && i < count; i++)
        ok = keep_answers(found, &block.at[i * port_count], port_count, hosts[i].named, err);
    qd_probe_results_release(&block);
    return ok;
}

static bool has_enough(const search *self, const qd_probe_results *found)
{
    return self->expected && qd_probe_results_count(found, QD_PROBED_FREE) >= self->expected;
}

/* A long scan ends once the expected clients are there, but only between blocks, so that the
 * result does not depend on who answered first. */
static bool search_once(search *self, qd_probe_results *found, qd_error *err)
{
    qd_bytes storage = {0};
    size_t count = list_hosts(self, &storage);
    const host *hosts = (const host *)storage.data;
    size_t block = QD_MAX(1, BLOCK_PROBES / ports_per_host(self));
    bool ok = qd_bytes_check(&storage, err);
    bool is_long = count * ports_per_host(self) > LONG_SCAN_PROBES;
    found->count = 0;
    for (size_t done = 0; ok && done < count && !(is_long && has_enough(self, found));
         done += block) {
        char status[80];
        snprintf(status, sizeof status, "Discovery: %zu of %zu hosts asked, %d clients free", done,
                 count, qd_probe_results_count(found, QD_PROBED_FREE));
        if (!self->silent)
            qd_log_status(status);
        ok = probe_hosts(self, hosts + done, (int)QD_MIN(block, count - done), found, err) &&
             qd_probe_results_merge_aliases(found, self->own.at, self->own.count, err);
    }
    if (!self->silent)
        qd_log_status("");
    qd_bytes_release(&storage);
    return ok;
}

static bool search_until_enough(search *self, int wait_seconds, qd_probe_results *found,
                                qd_error *err)
{
    int64_t deadline_ms = qd_now_ms() + (int64_t)wait_seconds * 1000;
    for (int reported = -1;; qd_sleep_ms(ROUND_PAUSE_MS)) {
        if (!qd_interrupt_check(err) || !search_once(self, found, err))
            return false;
        int usable = qd_probe_results_count(found, QD_PROBED_FREE);
        if (usable >= self->expected)
            return true;
        int64_t left_ms = deadline_ms - qd_now_ms();
        if (left_ms <= 0) {
            qd_warn("only %d of the %d expected clients are free after %d s; " QD_DISCOVERY_KEY
                    "wait_seconds sets the wait",
                    usable, self->expected, wait_seconds);
            return true;
        }
        if (usable != reported)
            qd_info("Waiting up to %d s for clients: %d of %d are free",
                    (int)((left_ms + 999) / 1000), usable, self->expected);
        reported = usable;
    }
}

static bool prepare(search *self, const qd_discovery_settings *where,
                    const qd_probe_options *probe_options, qd_error *err)
{
    *self = (search){
        .name = where->name,
        .first_port = where->first_port,
        .last_port = where->last_port,
        .expected = where->expected_clients,
        .probe_options = probe_options,
    };
    return list_own_subnets(&self->own, err) && choose_subnets(self, where->subnet, err);
}

bool qd_discover_again(qd_probe_results *found, const qd_discovery_settings *where,
                       const qd_probe_options *probe_options, qd_error *err)
{
    search self;
    if (!prepare(&self, where, probe_options, err))
        return false;
    self.silent = true;
    return search_once(&self, found, err);
}

bool qd_discover(qd_probe_results *found, const qd_discovery_settings *where,
                 const qd_probe_options *probe_options, qd_error *err)
{
    search self;
    if (!prepare(&self, where, probe_options, err))
        return false;
    announce(&self);
    if (!search_until_enough(&self, where->wait_seconds, found, err))
        return false;
    if (!self.name_problem)
        return true;
    qd_error_set(err, QD_FAILED, QD_DISCOVERY_KEY "name: cannot resolve '%s': %s", self.name,
                 self.name_problem);
    if (found->count)
        qd_warn("%s", err->message);
    return found->count;
}
