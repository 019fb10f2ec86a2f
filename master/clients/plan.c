#include "master/clients/plan.h"

#include "common/config/launcher.h"
#include "master/clients/diagnostics.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { DEFAULT_CELLS = 4 };

static const char *host_of(const qd_client_node *node)
{
    return *node->address ? node->address : "127.0.0.1";
}

static const char *canonical_host(const qd_client_node *node)
{
    return strcasecmp(node->address, "localhost") == 0 ? "127.0.0.1" : host_of(node);
}

static bool listed_before(const qd_client_node *nodes, int index, int port)
{
    for (int i = 0; i < index; i++)
        if (nodes[i].first_port <= port && port <= nodes[i].last_port &&
            strcasecmp(canonical_host(&nodes[i]), canonical_host(&nodes[index])) == 0)
            return true;
    return false;
}

static bool expand_nodes(const qd_client_node *nodes, int count, qd_probe_results *listed,
                         qd_error *err)
{
    for (int i = 0; i < count; i++) {
        for (int port = nodes[i].first_port; port <= nodes[i].last_port; port++) {
            if (listed_before(nodes, i, port))
                continue;
            qd_probe_result result = qd_probe_result_at(host_of(&nodes[i]), port);
            qd_address parsed;
            if (!qd_address_parse(&parsed, qd_probe_result_address(&result).text))
                return qd_reject(err, "'%s' is not a host name or IPv4 address", result.host);
            if (listed->count == QD_MAX_LISTED)
                return qd_reject(err, "more than %d addresses are listed", QD_MAX_LISTED);
            if (!qd_probe_results_add(listed, &result, err))
                return false;
        }
    }
    return true;
}

/* The grid.size that has exactly this many cells, or 0. */
static int size_with_cells(qd_topology topology, int cells)
{
    if (cells > QD_MAX_CELLS)
        return 0;
    if (topology == QD_RING)
        return cells;
    int side = (int)sqrt(cells);
    return side * side == cells ? side : 0;
}

/* For a positive count that makes no grid. */
static void explain_misfit(qd_topology topology, int clients, qd_code code, qd_error *err)
{
    if (clients > QD_MAX_CELLS) {
        qd_error_set(err, code,
                     "a grid has at most %d cells, which is %d fewer. Choose its size with --set "
                     "grid.size=%d",
                     QD_MAX_CELLS, clients - QD_MAX_CELLS, size_with_cells(topology, QD_MAX_CELLS));
        return;
    }
    int below = (int)sqrt(clients), above = below + 1;
    qd_error_set(err, code,
                 "one cell for each makes no square grid. Use %d more (%dx%d) or %d fewer (%dx%d), "
                 "or share a grid among them with --set grid.size=%d",
                 above * above - clients, above, above, clients - below * below, below, below,
                 above);
}

static bool starts_clients(const qd_grid_plan *plan)
{
    return plan->source == QD_FROM_LOCAL || plan->source == QD_FROM_LAUNCHER;
}

/* `key` promises this many clients. */
static bool imply_size(qd_grid_plan *plan, int clients, const char *key, qd_error *err)
{
    int size = size_with_cells(plan->topology, clients);
    if (!size) {
        explain_misfit(plan->topology, clients, QD_BAD_INPUT, err);
        return qd_wrap(err, "%s gives %d clients", key, clients);
    }
    if (starts_clients(plan))
        plan->grid_size = size;
    if (plan->source != QD_FROM_DISCOVERY)
        plan->size_origin = key;
    return true;
}

static bool check_subnet(const char *text, qd_error *err)
{
    qd_subnet subnet;
    if (!qd_subnet_parse(&subnet, text))
        return qd_reject(err, "'%s' is not a subnet such as 10.0.1.0/24", text);
    return subnet.prefix >= QD_WIDEST_PREFIX ||
           qd_reject(err, "%s is too wide to scan; the limit is /%d", text, QD_WIDEST_PREFIX);
}

static int launched_clients(const qd_launcher_settings *launcher, const char **key)
{
    *key = launcher->clients ? "launcher.clients" : "launcher.hosts";
    if (launcher->type == QD_LAUNCHER_NONE || launcher->type == QD_LAUNCHER_LOCAL)
        return 0;
    return launcher->clients || launcher->type != QD_LAUNCHER_SSH
               ? launcher->clients
               : qd_lines_count(&launcher->hosts);
}

static bool choose_size(qd_grid_plan *plan, int expected, const qd_grid_settings *grid,
                        qd_error *err)
{
    const char *key = NULL;
    int launched = launched_clients(&plan->launcher, &key);
    if (plan->grid_size)
        return true;
    if (launched)
        return imply_size(plan, launched, key, err);
    if (plan->listed.count)
        return imply_size(plan, plan->listed.count, QD_DISTRIBUTION_KEY "client_nodes", err);
    if (expected)
        return imply_size(plan, expected, QD_DISCOVERY_KEY "expected_clients", err);
    if (plan->source == QD_FROM_LOCAL && grid->local_cells) {
        plan->grid_size = size_with_cells(plan->topology, grid->local_cells);
        plan->sized_for_regions = true;
        plan->size_origin = "the data and the cores, as grid.size is not set";
    } else if (starts_clients(plan)) {
        plan->grid_size = size_with_cells(plan->topology, grid->default_cells ? grid->default_cells
                                                                              : DEFAULT_CELLS);
        plan->size_origin = "the default, as grid.size is not set";
    }
    return true;
}

bool qd_grid_plan_make(qd_grid_plan *plan, const qd_config *config, bool local, bool in_docker,
                       qd_error *err)
{
    *plan = (qd_grid_plan){
        .topology = config->grid.topology,
        .grid_size = config->grid.size,
        .size_origin = config->grid.size ? "grid.size" : "the number of free clients",
    };
    if (!qd_launcher_resolve(&plan->launcher, config, err))
        return false;
    local |= plan->launcher.type == QD_LAUNCHER_LOCAL;
    bool launches = !local && plan->launcher.type != QD_LAUNCHER_NONE;
    const char *subnet = config->distribution.discovery.subnet, *key = NULL;
    bool discovers = config->distribution.auto_discover || *config->distribution.discovery.name ||
                     *subnet || (in_docker && !local && !launches);
    if (*subnet && !check_subnet(subnet, err))
        return qd_wrap(err, QD_DISCOVERY_KEY "subnet");
    if (!discovers && !expand_nodes(config->distribution.client_nodes,
                                    config->distribution.client_node_count, &plan->listed, err))
        return qd_wrap(err, QD_DISTRIBUTION_KEY "client_nodes");

    if (launches)
        plan->source = QD_FROM_LAUNCHER;
    else if (local || (!discovers && !plan->listed.count))
        plan->source = QD_FROM_LOCAL;
    else
        plan->source = discovers ? QD_FROM_DISCOVERY : QD_FROM_LIST;

    if (!choose_size(plan, discovers ? config->distribution.discovery.expected_clients : 0,
                     &config->grid, err))
        return false;
    int launched = launched_clients(&plan->launcher, &key), cells = qd_grid_plan_cell_count(plan);
    /* A further host is a spare for one that is offline. */
    if (launches)
        plan->launcher.clients =
            plan->launcher.type == QD_LAUNCHER_SSH || (launched && launched < cells) ? launched
                                                                                     : cells;
    return true;
}

void qd_grid_plan_release(qd_grid_plan *plan)
{
    qd_probe_results_release(&plan->listed);
}

#define OR_LOCAL ", or train on this machine with --local"

static bool settle_size(qd_grid_plan *plan, const qd_probe_results *found, qd_error *err)
{
    int usable = qd_probe_results_count(found, QD_PROBED_FREE);
    if (!usable)
        return qd_fail(err, "no client can be used. Start or free one" OR_LOCAL);
    if (plan->grid_size)
        return true;
    int distinct = found->count - qd_probe_results_count(found, QD_PROBED_ALIAS);
    if (plan->source == QD_FROM_LIST && usable < distinct)
        return qd_fail(err,
                       "the grid has one cell for each of the %d. Fix the %d named above, or share "
                       "the same grid among the free with --set grid.size=%d" OR_LOCAL,
                       distinct, distinct - usable,
                       size_with_cells(plan->topology, plan->listed.count));
    plan->grid_size = size_with_cells(plan->topology, usable);
    if (plan->grid_size)
        return true;
    qd_error misfit;
    explain_misfit(plan->topology, usable, QD_FAILED, &misfit);
    return qd_fail(err, "%s" OR_LOCAL, misfit.message);
}

bool qd_grid_plan_settle(qd_grid_plan *plan, const qd_probe_results *found, qd_error *err)
{
    return settle_size(plan, found, err) ||
           qd_wrap(err, "clients %s (%s)",
                   plan->source == QD_FROM_LIST       ? "in client_nodes"
                   : plan->source == QD_FROM_LAUNCHER ? "that the launcher started"
                                                      : "found by discovery",
                   qd_tally_of(found).text);
}

int qd_grid_plan_cell_count(const qd_grid_plan *plan)
{
    return plan->topology == QD_RING ? plan->grid_size : plan->grid_size * plan->grid_size;
}
