#include "master/launchers/pool.h"

#include "common/base/clock.h"
#include "kernels/device/device.h"
#include "master/clients/diagnostics.h"
#include "master/clients/discover.h"
#include "master/clients/local.h"
#include "master/clients/plan.h"
#include "master/clients/rescan.h"
#include "master/launchers/launcher.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LOCAL_START_LIMIT_MS = 120000, /* for CUDA's libraries to load, and a GPU's first-use check */
    LOCAL_STOP_LIMIT_MS = 5000,
    LOCAL_RESTARTS = 3,
    LISTED_GRACE_MS = 2000,
    LISTED_RETRY_MS = 200,
    MOST_MEMBERS_SHOWN = 16,
};

/* Where members come from. The rescan's thread only reads it, but for next_scan_ms and the
 * launcher. */
struct qd_sources {
    qd_grid_plan plan;
    qd_discovery_settings discovery;
    qd_probe_options probe_options;
    qd_local_clients *local;
    qd_launcher *launcher;
    int wanted; /* members that are not lost */
    int64_t next_scan_ms;
    qd_rescan *rescan;
};

static bool in_docker(void)
{
    const char *value = getenv("DOCKER");
    return value && strcasecmp(value, "True") == 0;
}

static const char *device_of(const qd_client_pool_options *options)
{
    return options->device ? options->device : "auto";
}

/* Everything that can be known without the network. Clients that the master starts get a token of
 * their own. */
static bool prepare(qd_grid_plan *plan, qd_token *token, const qd_config *config,
                    const qd_client_pool_options *options, qd_error *err)
{
    if (!qd_grid_plan_make(plan, config, options->local, in_docker(), err) ||
        (plan->source == QD_FROM_LAUNCHER && !qd_launcher_check(&plan->launcher, err)) ||
        !qd_device_check_name(device_of(options), err))
        return false;
    if (plan->source == QD_FROM_LIST || plan->source == QD_FROM_DISCOVERY)
        return qd_token_load(token, options->token_file, err);
    qd_id secret;
    if (!qd_id_make(&secret, err))
        return false;
    snprintf(token->text, sizeof token->text, "%s", secret.text);
    return true;
}

bool qd_client_pool_check(const qd_config *config, const qd_client_pool_options *options,
                          qd_error *err)
{
    qd_grid_plan plan;
    qd_token token;
    bool ok = prepare(&plan, &token, config, options, err);
    qd_grid_plan_release(&plan);
    return ok;
}

static qd_launcher *launcher_for(const qd_grid_plan *plan, const qd_config *loaded,
                                 const qd_client_pool_options *options, const char *log_folder,
                                 qd_error *err)
{
    const qd_client_recipe recipe = {.settings = &plan->launcher,
                                     .device = device_of(options),
                                     .threads = options->threads,
                                     .count = plan->launcher.clients,
                                     .config = loaded,
                                     .cells = qd_grid_plan_cell_count(plan)};
    return qd_launcher_new(&recipe, log_folder, err);
}

bool qd_client_pool_dry_run(const qd_config *config, const qd_client_pool_options *options,
                            const char *folder, FILE *out, qd_error *err)
{
    qd_grid_plan plan;
    qd_token token;
    qd_path logs;
    qd_bytes text = {0};
    qd_launcher *launcher = NULL;
    bool ok = prepare(&plan, &token, config, options, err) &&
              qd_path_format(&logs, err, "%s/logs", folder ? folder : "RUN");
    if (ok && plan.source == QD_FROM_LAUNCHER) {
        launcher = launcher_for(&plan, NULL, options, logs.text, err);
        ok = launcher && qd_launcher_describe(launcher, &text, err);
    } else if (ok) {
        qd_info("No launcher is in use, so there are no scripts to show");
    }
    if (ok)
        fputs(qd_bytes_text(&text), out);
    qd_bytes_release(&text);
    qd_launcher_free(launcher);
    qd_grid_plan_release(&plan);
    return ok;
}

static void log_lines(qd_log_level level, qd_bytes *lines)
{
    for (const char *line = qd_bytes_text(lines); *line;) {
        int length = (int)strcspn(line, "\n");
        qd_log(level, "%.*s", length, line);
        line += length + (line[length] == '\n');
    }
    qd_bytes_release(lines);
}

static bool check_local_answers(const qd_local_clients *local, const qd_probe_results *found,
                                qd_error *err)
{
    for (int i = 0; i < found->count; i++) {
        if (found->at[i].seen == QD_PROBED_FREE)
            continue;
        qd_bytes problem = {0};
        qd_bytes_printf(&problem, "cannot be used: ");
        qd_advise_on_clients(&(qd_probe_results){.at = &found->at[i], .count = 1}, true, &problem);
        if (qd_bytes_check(&problem, err)) {
            problem.data[problem.size - 1] = '\0';
            qd_local_blame(local, i, problem.data, err);
        }
        qd_bytes_release(&problem);
        return false;
    }
    return true;
}

static bool copy_survey(const qd_probe_results *from, qd_probe_results *to, qd_error *err)
{
    for (int i = 0; i < from->count; i++)
        if (!qd_probe_results_add(to, &from->at[i], err))
            return false;
    return true;
}

static bool start_local(qd_sources *sources, const qd_config *config,
                        const qd_client_pool_options *options, const char *log_folder,
                        qd_probe_results *found, qd_error *err)
{
    qd_path program;
    if (!qd_local_program(&program, err))
        return false;
    const qd_launch how = {
        .program = program.text,
        .log_folder = log_folder,
        .token = &sources->probe_options.token,
        .devices = qd_devices_for(device_of(options), qd_grid_plan_cell_count(&sources->plan),
                                  program.text),
        .threads = options->threads,
        .start_limit_ms = LOCAL_START_LIMIT_MS,
        .stop_limit_ms = LOCAL_STOP_LIMIT_MS,
        .most_restarts = config->general.exit_clients_on_disconnect ? 0 : LOCAL_RESTARTS,
    };
    sources->local = qd_local_start(&how, found, err);
    return sources->local && qd_probe(found, &sources->probe_options, QD_PROBE_TIMEOUT_MS, err) &&
           check_local_answers(sources->local, found, err);
}

/* A script that starts clients and then the master should not have to sleep in between. */
static bool probe_listed(qd_sources *sources, qd_probe_results *found, qd_error *err)
{
    if (!copy_survey(&sources->plan.listed, found, err))
        return false;
    int64_t deadline_ms = qd_now_ms() + LISTED_GRACE_MS;
    while (qd_probe(found, &sources->probe_options, QD_PROBE_TIMEOUT_MS, err)) {
        if (!qd_probe_results_count(found, QD_PROBED_UNREACHABLE) || qd_now_ms() >= deadline_ms)
            return qd_probe_results_merge_aliases(found, NULL, 0, err);
        qd_sleep_ms(LISTED_RETRY_MS);
    }
    return false;
}

static bool settle(qd_grid_plan *plan, const qd_probe_results *found, qd_error *err)
{
    bool ok = qd_grid_plan_settle(plan, found, err);
    qd_bytes advice = {0};
    qd_advise_on_clients(found, plan->source != QD_FROM_DISCOVERY, &advice);
    if (ok)
        qd_advise_on_members(found, qd_grid_plan_cell_count(plan), &advice);
    log_lines(ok ? QD_LOG_WARNING : QD_LOG_ERROR, &advice);
    return ok;
}

static bool launch(qd_sources *sources, const qd_config *config,
                   const qd_client_pool_options *options, const char *log_folder,
                   qd_probe_results *found, qd_error *err)
{
    sources->wanted = sources->plan.launcher.clients;
    sources->launcher = launcher_for(&sources->plan, config, options, log_folder, err);
    if (!sources->launcher ||
        !qd_launcher_start(sources->launcher, &sources->probe_options.token, err) ||
        !qd_launcher_list(sources->launcher, found, err) ||
        !qd_probe(found, &sources->probe_options, QD_PROBE_TIMEOUT_MS, err))
        return false;
    if (qd_probe_results_count(found, QD_PROBED_UNREACHABLE))
        qd_warn("some clients run but cannot be reached. If the nodes go by other names here, add "
                "a line such as 'export QUADRILLE_HOST=$(hostname)-ib' to launcher.setup");
    return settle(&sources->plan, found, err);
}

static bool find_running(qd_sources *sources, const qd_config *config,
                         const qd_client_pool_options *options, qd_probe_results *found,
                         qd_error *err)
{
    bool listed = sources->plan.source == QD_FROM_LIST;
    if (options->threads || strcmp(device_of(options), "auto") != 0)
        qd_warn("--device and --threads only apply to clients that the master starts. Give them "
                "to each client, or add --local");
    if (!listed && config->distribution.client_node_count)
        qd_info("Discovery is on%s, so client_nodes is not used",
                in_docker() ? " (DOCKER=True)" : "");
    if (!(listed ? probe_listed(sources, found, err)
                 : qd_discover(found, &sources->discovery, &sources->probe_options, err)))
        return false;
    sources->wanted = listed ? found->count - qd_probe_results_count(found, QD_PROBED_ALIAS)
                             : sources->discovery.expected_clients;
    return settle(&sources->plan, found, err);
}

static bool add_member(qd_client_pool *pool, const qd_probe_result *client, qd_error *err)
{
    qd_client_info *members = realloc(pool->members, (pool->count + 1) * sizeof *members);
    if (!members)
        return qd_fail(err, "out of memory for %d clients", pool->count + 1);
    pool->members = members;
    qd_client_info *member = &members[pool->count++];
    *member = (qd_client_info){.address = qd_probe_result_address(client),
                               .wants_token = client->wants_token,
                               .local_index = pool->local ? pool->count - 1 : -1};
    snprintf(member->id, sizeof member->id, "%s", client->id);
    snprintf(member->device, sizeof member->device, "%s", client->device);
    return true;
}

static bool enrol(qd_client_pool *pool, const qd_probe_results *found, qd_error *err)
{
    qd_sources *sources = pool->sources;
    int cells = qd_grid_plan_cell_count(&sources->plan);
    pool->grid_size = sources->plan.grid_size;
    pool->sized_for_regions = sources->plan.sized_for_regions;
    for (int i = 0; i < found->count && pool->count < cells; i++)
        if (found->at[i].seen == QD_PROBED_FREE && !add_member(pool, &found->at[i], err))
            return false;
    sources->wanted = QD_MAX(pool->count, QD_MIN(sources->wanted, cells));
    return true;
}

static void log_grid(const qd_client_pool *pool, const qd_grid_plan *plan, int usable)
{
    char shape[48];
    if (plan->topology == QD_RING)
        snprintf(shape, sizeof shape, "ring of %d", plan->grid_size);
    else
        snprintf(shape, sizeof shape, "%dx%d", plan->grid_size, plan->grid_size);
    qd_info("Grid: %s on %d %sclient%s; the size comes from %s", shape, pool->count,
            pool->local ? "local " : "", pool->count == 1 ? "" : "s", plan->size_origin);
    if (usable > pool->count)
        qd_info("Free clients left over, with no cell to host: %d", usable - pool->count);
    for (int i = 0; i < pool->count; i++)
        qd_log(pool->count > MOST_MEMBERS_SHOWN ? QD_LOG_DEBUG : QD_LOG_INFO, "Client %s: %s",
               pool->members[i].address.text, pool->members[i].device);
}

static bool look_again(void *context, bool wanted, const atomic_bool *stop, qd_probe_results *found,
                       qd_error *err)
{
    qd_sources *sources = context;
    qd_probe_options probe_options = sources->probe_options;
    probe_options.stop = stop;
    if (sources->launcher && !qd_launcher_tend(sources->launcher, err))
        return false;
    if (!wanted || qd_now_ms() < sources->next_scan_ms)
        return true;
    if (sources->plan.source != QD_FROM_DISCOVERY)
        return (sources->launcher ? qd_launcher_list(sources->launcher, found, err)
                                  : copy_survey(&sources->plan.listed, found, err)) &&
               qd_probe(found, &probe_options, QD_PROBE_TIMEOUT_MS, err) &&
               qd_probe_results_merge_aliases(found, NULL, 0, err);
    int64_t began_ms = qd_now_ms();
    bool ok = qd_discover_again(found, &sources->discovery, &probe_options, err);
    /* A scan troubles every host of a subnet, so it takes at most a tenth of the time. */
    if (*sources->discovery.subnet || !*sources->discovery.name)
        sources->next_scan_ms = qd_now_ms() + 9 * (qd_now_ms() - began_ms);
    return ok;
}

bool qd_client_pool_gather(qd_client_pool *pool, const qd_config *config,
                           const qd_client_pool_options *options, const char *log_folder,
                           qd_error *err)
{
    qd_sources *sources = qd_alloc(1, sizeof *sources, err);
    *pool = (qd_client_pool){.sources = sources};
    if (!sources || !prepare(&sources->plan, &pool->token, config, options, err))
        return false;
    qd_client_source source = sources->plan.source;
    pool->local = source == QD_FROM_LOCAL;
    sources->discovery = config->distribution.discovery;
    sources->probe_options =
        (qd_probe_options){pool->token, .discovered = source == QD_FROM_DISCOVERY};
    snprintf(sources->probe_options.run.text, sizeof(qd_id), "%s",
             options->run ? options->run : "");
    qd_probe_results found = {0};
    bool ok =
        (source == QD_FROM_LOCAL ? start_local(sources, config, options, log_folder, &found, err)
         : source == QD_FROM_LAUNCHER ? launch(sources, config, options, log_folder, &found, err)
                                      : find_running(sources, config, options, &found, err)) &&
        enrol(pool, &found, err);
    if (ok)
        log_grid(pool, &sources->plan, qd_probe_results_count(&found, QD_PROBED_FREE));
    if (ok && !pool->local)
        sources->rescan = qd_rescan_start(look_again, sources, err);
    qd_probe_results_release(&found);
    return ok && (pool->local || sources->rescan);
}

/* Whether the member is a process of ours. A lost one no longer is. */
static bool is_child(const qd_client_pool *pool, int member)
{
    return pool->sources->local && !pool->members[member].lost;
}

bool qd_client_pool_member_ended(qd_client_pool *pool, int member, char *how, size_t how_size)
{
    return is_child(pool, member) &&
           qd_local_ended(pool->sources->local, pool->members[member].local_index, how, how_size);
}

void qd_client_pool_lose(qd_client_pool *pool, int member)
{
    if (is_child(pool, member))
        qd_local_restart(pool->sources->local, pool->members[member].local_index);
    pool->members[member].lost = true;
    pool->members[member].lost_ms = qd_now_ms();
}

void qd_client_pool_credit(qd_client_pool *pool, int member)
{
    if (is_child(pool, member))
        qd_local_credit(pool->sources->local, pool->members[member].local_index);
}

static bool is_short(const qd_client_pool *pool)
{
    int present = 0;
    for (int i = 0; i < pool->count; i++)
        present += !pool->members[i].lost;
    return present < pool->sources->wanted;
}

static qd_client_info *member_with_id(const qd_client_pool *pool, const char *id)
{
    for (int i = 0; i < pool->count; i++)
        if (strcmp(pool->members[i].id, id) == 0)
            return &pool->members[i];
    return NULL;
}

/* The address comes from our own child, so it needs no probe. The first members are the local
 * clients in their order. */
static void take_restarted(qd_client_pool *pool)
{
    for (int i = 0; i < pool->sources->wanted; i++) {
        qd_probe_result client;
        qd_error problem;
        if (!qd_local_take_restarted(pool->sources->local, i, &client))
            continue;
        client.wants_token = pool->members[i].wants_token;
        snprintf(client.device, sizeof client.device, "%s", pool->members[i].device);
        if (add_member(pool, &client, &problem))
            pool->members[pool->count - 1].local_index = i;
        else
            qd_warn("%s", problem.message);
    }
}

void qd_client_pool_refresh(qd_client_pool *pool)
{
    qd_probe_results found;
    int64_t asked_ms = 0;
    if (pool->sources->local)
        take_restarted(pool);
    if (!pool->sources->rescan ||
        !qd_rescan_collect(pool->sources->rescan, is_short(pool), &found, &asked_ms))
        return;
    for (const qd_probe_result *client = found.at; client < found.at + found.count; client++) {
        if (client->seen != QD_PROBED_FREE)
            continue;
        qd_client_info *known = member_with_id(pool, client->id);
        qd_error problem;
        /* An answer from before the loss says nothing about now. */
        if (known && known->lost && asked_ms >= known->lost_ms) {
            known->lost = false;
            known->address = qd_probe_result_address(client);
        } else if (!known && is_short(pool) && !add_member(pool, client, &problem)) {
            qd_warn("%s", problem.message);
        }
    }
    qd_probe_results_release(&found);
}

bool qd_client_pool_may_grow(const qd_client_pool *pool)
{
    const qd_sources *sources = pool->sources;
    if (sources->launcher)
        return qd_launcher_has_jobs(sources->launcher);
    return sources->local ? qd_local_is_restarting(sources->local) : sources->rescan != NULL;
}

void qd_client_pool_dismiss(qd_client_pool *pool)
{
    qd_sources *sources = pool->sources;
    if (!sources)
        return;
    qd_rescan_free(sources->rescan);
    qd_local_free(sources->local);
    qd_launcher_free(sources->launcher);
    sources->launcher = NULL;
    sources->rescan = NULL;
    sources->local = NULL;
}

void qd_client_pool_release(qd_client_pool *pool)
{
    qd_client_pool_dismiss(pool);
    if (pool->sources)
        qd_grid_plan_release(&pool->sources->plan);
    free(pool->sources);
    free(pool->members);
    *pool = (qd_client_pool){0};
}
