#include "master/clients/diagnostics.h"

#include <stdio.h>
#include <string.h>

static bool continues_range(const qd_probe_result *before, const qd_probe_result *next)
{
    return next->port == before->last_port + 1 && next->seen == before->seen &&
           next->wants_token == before->wants_token && strcmp(next->host, before->host) == 0 &&
           strcmp(next->detail, before->detail) == 0;
}

static void append_stop_command(const qd_probe_result *first, int last_port, qd_bytes *out)
{
    qd_bytes_printf(out, "curl -X DELETE ");
    if (first->wants_token)
        qd_bytes_printf(out, "-H \"Authorization: Bearer $" QD_TOKEN_VARIABLE "\" ");
    if (last_port > first->port) /* curl expands the brackets itself */
        qd_bytes_printf(out, "'http://%s:[%d-%d]/experiments'", first->host, first->port,
                        last_port);
    else
        qd_bytes_printf(out, "http://%s/experiments", qd_probe_result_address(first).text);
}

static void append_trouble(const qd_probe_result *first, int last_port, qd_bytes *out)
{
    switch (first->seen) {
    case QD_PROBED_UNREACHABLE:
        qd_bytes_printf(out, "unreachable (%s). Start a client there%s", first->detail,
                        qd_probe_result_is_loopback(first)
                            ? ", or correct the address"
                            : " with --listen 0.0.0.0:PORT, and check the address and firewall");
        break;
    case QD_PROBED_FOREIGN:
        qd_bytes_printf(out,
                        "not a Quadrille client (%s). Correct the port, or run a Quadrille client "
                        "in that server's place",
                        *first->detail ? first->detail : "another kind of answer");
        break;
    case QD_PROBED_WRONG_PROTOCOL:
        qd_bytes_printf(out,
                        "speaks %s, and this master protocol %d (version " QD_VERSION "). Install "
                        "the same version on both",
                        first->detail, QD_PROTOCOL);
        break;
    case QD_PROBED_NEEDS_TOKEN:
        qd_bytes_printf(out, "needs a token, and the master has none. Give it the client's, "
                             "through " QD_TOKEN_VARIABLE " or --token-file");
        break;
    case QD_PROBED_WRONG_TOKEN:
        qd_bytes_printf(out, "holds a different token. Give master and client the same one, "
                             "through " QD_TOKEN_VARIABLE " or --token-file");
        break;
    case QD_PROBED_INDIRECT:
        qd_bytes_printf(out, "passes requests on to a client at another address, so it is not "
                             "sent the token. If it is your own tunnel or published port, list "
                             "it in client_nodes");
        break;
    case QD_PROBED_BUSY:
        qd_bytes_printf(out, "busy with another run. Wait for that, or end it with: ");
        append_stop_command(first, last_port, out);
        break;
    case QD_PROBED_ALIAS:
        qd_bytes_printf(out, "the same client as %s, so it counts once", first->detail);
        break;
    case QD_PROBED_FREE:
    case QD_PROBED_KINDS:
        break;
    }
}

void qd_advise_on_clients(const qd_probe_results *results, bool with_aliases, qd_bytes *lines)
{
    for (int i = 0; i < results->count; i++) {
        const qd_probe_result *first = &results->at[i];
        if (first->seen == QD_PROBED_FREE || (first->seen == QD_PROBED_ALIAS && !with_aliases))
            continue;
        while (i + 1 < results->count && continues_range(&results->at[i], &results->at[i + 1]))
            i++;
        int last_port = results->at[i].last_port;
        qd_bytes_printf(lines, "%s", qd_probe_result_address(first).text);
        if (last_port > first->port)
            qd_bytes_printf(lines, "-%d", last_port);
        qd_bytes_printf(lines, ": ");
        append_trouble(first, last_port, lines);
        qd_bytes_printf(lines, "\n");
    }
}

void qd_advise_on_members(const qd_probe_results *results, int count, qd_bytes *lines)
{
    const qd_probe_result *loopback = NULL, *remote = NULL, *guarded = NULL, *unguarded = NULL;
    for (int i = 0; i < results->count && count > 0; i++) {
        const qd_probe_result *member = &results->at[i];
        if (member->seen != QD_PROBED_FREE)
            continue;
        count--;
        *(qd_probe_result_is_loopback(member) ? &loopback : &remote) = member;
        *(member->wants_token ? &guarded : &unguarded) = member;
    }
    if (loopback && remote)
        qd_bytes_printf(lines,
                        "%s is a loopback address and %s is not. Clients fetch from each other by "
                        "these addresses, so use ones that every machine can reach\n",
                        qd_probe_result_address(loopback).text,
                        qd_probe_result_address(remote).text);
    if (guarded && unguarded)
        qd_bytes_printf(lines,
                        "%s has no token, so it cannot fetch from %s, which asks for one. Give "
                        "every client the same token\n",
                        qd_probe_result_address(unguarded).text,
                        qd_probe_result_address(guarded).text);
}

qd_tally qd_tally_of(const qd_probe_results *results)
{
    static const char *const names[QD_PROBED_KINDS] = {
        [QD_PROBED_UNREACHABLE] = "unreachable",
        [QD_PROBED_FOREIGN] = "not Quadrille",
        [QD_PROBED_WRONG_PROTOCOL] = "of another version",
        [QD_PROBED_NEEDS_TOKEN] = "asking for a token",
        [QD_PROBED_WRONG_TOKEN] = "with another token",
        [QD_PROBED_INDIRECT] = "relayed",
        [QD_PROBED_BUSY] = "busy",
        [QD_PROBED_ALIAS] = "reached twice",
    };
    qd_tally tally;
    snprintf(tally.text, sizeof tally.text, "%d free",
             qd_probe_results_count(results, QD_PROBED_FREE));
    for (qd_probe_status seen = 0; seen < QD_PROBED_KINDS; seen++) {
        int count = qd_probe_results_count(results, seen);
        size_t used = strlen(tally.text);
        if (count && names[seen])
            snprintf(tally.text + used, sizeof tally.text - used, ", %d %s", count, names[seen]);
    }
    return tally;
}
