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

/* Where members come from. The scout's thread only reads it, but for next_scan_ms and the fleet. */
struct qd_sources {
    qd_plan plan;
    qd_discovery_settings discovery;
    qd_inquiry inquiry;
    qd_local_clients *local;
    qd_fleet *fleet;
    int wanted; /* members that are not lost */
    int64_t next_scan_ms;
    qd_scout *scout;
};

static bool in_docker(void)
{
    const char *value = getenv("DOCKER");
    return value && strcasecmp(value, "True") == 0;
}

static const char *device_of(const qd_roster_options *options)
{
    return options->device ? options->device : "auto";
}

/* Everything that can be known without the network. Clients that the master starts get a token of
 * their own. */
static bool prepare(qd_plan *plan, qd_token *token, const qd_config *config,
                    const qd_roster_options *options, qd_error *err)
{
    if (!qd_plan_make(plan, config, options->local, in_docker(), err) ||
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

bool qd_roster_check(const qd_config *config, const qd_roster_options *options, qd_error *err)
{
    qd_plan plan;
    qd_token token;
    bool ok = prepare(&plan, &token, config, options, err);
    qd_plan_release(&plan);
    return ok;
}

static qd_fleet *fleet_for(const qd_plan *plan, const qd_config *loaded,
                           const qd_roster_options *options, const char *log_folder, qd_error *err)
{
    const qd_client_recipe recipe = {.settings = &plan->launcher,
                                     .device = device_of(options),
                                     .threads = options->threads,
                                     .count = plan->launcher.clients,
                                     .config = loaded,
                                     .cells = qd_plan_cell_count(plan)};
    return qd_fleet_new(&recipe, log_folder, err);
}

bool qd_roster_dry_run(const qd_config *config, const qd_roster_options *options,
                       const char *folder, FILE *out, qd_error *err)
{
    qd_plan plan;
    qd_token token;
    qd_path logs;
    qd_bytes text = {0};
    qd_fleet *fleet = NULL;
    bool ok = prepare(&plan, &token, config, options, err) &&
              qd_path_format(&logs, err, "%s/logs", folder ? folder : "RUN");
    if (ok && plan.source == QD_FROM_LAUNCHER) {
        fleet = fleet_for(&plan, NULL, options, logs.text, err);
        ok = fleet && qd_fleet_describe(fleet, &text, err);
    } else if (ok) {
        qd_info("No launcher is in use, so there are no scripts to show");
    }
    if (ok)
        fputs(qd_bytes_text(&text), out);
    qd_bytes_release(&text);
    qd_fleet_free(fleet);
    qd_plan_release(&plan);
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

static bool check_local_answers(const qd_local_clients *local, const qd_survey *found,
                                qd_error *err)
{
    for (int i = 0; i < found->count; i++) {
        if (found->at[i].seen == QD_SEEN_FREE)
            continue;
        qd_bytes problem = {0};
        qd_bytes_printf(&problem, "cannot be used: ");
        qd_advise_on_clients(&(qd_survey){.at = &found->at[i], .count = 1}, true, &problem);
        if (qd_bytes_check(&problem, err)) {
            problem.data[problem.size - 1] = '\0';
            qd_local_blame(local, i, problem.data, err);
        }
        qd_bytes_release(&problem);
        return false;
    }
    return true;
}

static bool copy_survey(const qd_survey *from, qd_survey *to, qd_error *err)
{
    for (int i = 0; i < from->count; i++)
        if (!qd_survey_add(to, &from->at[i], err))
            return false;
    return true;
}

static bool start_local(qd_sources *sources, const qd_config *config,
                        const qd_roster_options *options, const char *log_folder, qd_survey *found,
                        qd_error *err)
{
    qd_path program;
    if (!qd_local_program(&program, err))
        return false;
    const qd_launch how = {
        .program = program.text,
        .log_folder = log_folder,
        .token = &sources->inquiry.token,
        .devices =
            qd_devices_for(device_of(options), qd_plan_cell_count(&sources->plan), program.text),
        .threads = options->threads,
        .start_limit_ms = LOCAL_START_LIMIT_MS,
        .stop_limit_ms = LOCAL_STOP_LIMIT_MS,
        .most_restarts = config->general.exit_clients_on_disconnect ? 0 : LOCAL_RESTARTS,
    };
    sources->local = qd_local_start(&how, found, err);
    return sources->local && qd_probe(found, &sources->inquiry, QD_PROBE_TIMEOUT_MS, err) &&
           check_local_answers(sources->local, found, err);
}

/* A script that starts clients and then the master should not have to sleep in between. */
static bool probe_listed(qd_sources *sources, qd_survey *found, qd_error *err)
{
    if (!copy_survey(&sources->plan.listed, found, err))
        return false;
    int64_t deadline_ms = qd_now_ms() + LISTED_GRACE_MS;
    while (qd_probe(found, &sources->inquiry, QD_PROBE_TIMEOUT_MS, err)) {
        if (!qd_survey_count(found, QD_SEEN_UNREACHABLE) || qd_now_ms() >= deadline_ms)
            return qd_survey_merge_aliases(found, NULL, 0, err);
        qd_sleep_ms(LISTED_RETRY_MS);
    }
    return false;
}

static bool settle(qd_plan *plan, const qd_survey *found, qd_error *err)
{
    bool ok = qd_plan_settle(plan, found, err);
    qd_bytes advice = {0};
    qd_advise_on_clients(found, plan->source != QD_FROM_DISCOVERY, &advice);
    if (ok)
        qd_advise_on_members(found, qd_plan_cell_count(plan), &advice);
    log_lines(ok ? QD_LOG_WARNING : QD_LOG_ERROR, &advice);
    return ok;
}

static bool launch(qd_sources *sources, const qd_config *config, const qd_roster_options *options,
                   const char *log_folder, qd_survey *found, qd_error *err)
{
    sources->wanted = sources->plan.launcher.clients;
    sources->fleet = fleet_for(&sources->plan, config, options, log_folder, err);
    if (!sources->fleet || !qd_fleet_start(sources->fleet, &sources->inquiry.token, err) ||
        !qd_fleet_list(sources->fleet, found, err) ||
        !qd_probe(found, &sources->inquiry, QD_PROBE_TIMEOUT_MS, err))
        return false;
    if (qd_survey_count(found, QD_SEEN_UNREACHABLE))
        qd_warn("some clients run but cannot be reached. If the nodes go by other names here, add "
                "a line such as 'export QUADRILLE_HOST=$(hostname)-ib' to launcher.setup");
    return settle(&sources->plan, found, err);
}

static bool find_running(qd_sources *sources, const qd_config *config,
                         const qd_roster_options *options, qd_survey *found, qd_error *err)
{
    bool listed = sources->plan.source == QD_FROM_LIST;
    if (options->threads || strcmp(device_of(options), "auto") != 0)
        qd_warn("--device and --threads only apply to clients that the master starts. Give them "
                "to each client, or add --local");
    if (!listed && config->distribution.client_node_count)
        qd_info("Discovery is on%s, so client_nodes is not used",
                in_docker() ? " (DOCKER=True)" : "");
    if (!(listed ? probe_listed(sources, found, err)
                 : qd_discover(found, &sources->discovery, &sources->inquiry, err)))
        return false;
    sources->wanted = listed ? found->count - qd_survey_count(found, QD_SEEN_ALIAS)
                             : sources->discovery.expected_clients;
    return settle(&sources->plan, found, err);
}

static bool add_member(qd_roster *roster, const qd_sighting *client, qd_error *err)
{
    qd_member *members = realloc(roster->members, (roster->count + 1) * sizeof *members);
    if (!members)
        return qd_fail(err, "out of memory for %d clients", roster->count + 1);
    roster->members = members;
    qd_member *member = &members[roster->count++];
    *member = (qd_member){.address = qd_sighting_address(client),
                          .wants_token = client->wants_token,
                          .local_index = roster->local ? roster->count - 1 : -1};
    snprintf(member->id, sizeof member->id, "%s", client->id);
    snprintf(member->device, sizeof member->device, "%s", client->device);
    return true;
}

static bool enrol(qd_roster *roster, const qd_survey *found, qd_error *err)
{
    qd_sources *sources = roster->sources;
    int cells = qd_plan_cell_count(&sources->plan);
    roster->grid_size = sources->plan.grid_size;
    for (int i = 0; i < found->count && roster->count < cells; i++)
        if (found->at[i].seen == QD_SEEN_FREE && !add_member(roster, &found->at[i], err))
            return false;
    sources->wanted = QD_MAX(roster->count, QD_MIN(sources->wanted, cells));
    return true;
}

static void log_grid(const qd_roster *roster, const qd_plan *plan, int usable)
{
    char shape[48];
    if (plan->topology == QD_RING)
        snprintf(shape, sizeof shape, "ring of %d", plan->grid_size);
    else
        snprintf(shape, sizeof shape, "%dx%d", plan->grid_size, plan->grid_size);
    qd_info("Grid: %s on %d %sclient%s; the size comes from %s", shape, roster->count,
            roster->local ? "local " : "", roster->count == 1 ? "" : "s", plan->size_origin);
    if (usable > roster->count)
        qd_info("Free clients left over, with no cell to host: %d", usable - roster->count);
    for (int i = 0; i < roster->count; i++)
        qd_log(roster->count > MOST_MEMBERS_SHOWN ? QD_LOG_DEBUG : QD_LOG_INFO, "Client %s: %s",
               roster->members[i].address.text, roster->members[i].device);
}

static bool look_again(void *context, bool wanted, const atomic_bool *stop, qd_survey *found,
                       qd_error *err)
{
    qd_sources *sources = context;
    qd_inquiry inquiry = sources->inquiry;
    inquiry.stop = stop;
    if (sources->fleet && !qd_fleet_tend(sources->fleet, err))
        return false;
    if (!wanted || qd_now_ms() < sources->next_scan_ms)
        return true;
    if (sources->plan.source != QD_FROM_DISCOVERY)
        return (sources->fleet ? qd_fleet_list(sources->fleet, found, err)
                               : copy_survey(&sources->plan.listed, found, err)) &&
               qd_probe(found, &inquiry, QD_PROBE_TIMEOUT_MS, err) &&
               qd_survey_merge_aliases(found, NULL, 0, err);
    int64_t began_ms = qd_now_ms();
    bool ok = qd_discover_again(found, &sources->discovery, &inquiry, err);
    /* A scan troubles every host of a subnet, so it takes at most a tenth of the time. */
    if (*sources->discovery.subnet || !*sources->discovery.name)
        sources->next_scan_ms = qd_now_ms() + 9 * (qd_now_ms() - began_ms);
    return ok;
}

bool qd_roster_gather(qd_roster *roster, const qd_config *config, const qd_roster_options *options,
                      const char *log_folder, qd_error *err)
{
    qd_sources *sources = qd_alloc(1, sizeof *sources, err);
    *roster = (qd_roster){.sources = sources};
    if (!sources || !prepare(&sources->plan, &roster->token, config, options, err))
        return false;
    qd_source source = sources->plan.source;
    roster->local = source == QD_FROM_LOCAL;
    sources->discovery = config->distribution.discovery;
    sources->inquiry = (qd_inquiry){roster->token, .discovered = source == QD_FROM_DISCOVERY};
    snprintf(sources->inquiry.run.text, sizeof(qd_id), "%s", options->run ? options->run : "");
    qd_survey found = {0};
    bool ok =
        (source == QD_FROM_LOCAL ? start_local(sources, config, options, log_folder, &found, err)
         : source == QD_FROM_LAUNCHER ? launch(sources, config, options, log_folder, &found, err)
                                      : find_running(sources, config, options, &found, err)) &&
        enrol(roster, &found, err);
    if (ok)
        log_grid(roster, &sources->plan, qd_survey_count(&found, QD_SEEN_FREE));
    if (ok && !roster->local)
        sources->scout = qd_scout_start(look_again, sources, err);
    qd_survey_release(&found);
    return ok && (roster->local || sources->scout);
}

/* Whether the member is a process of ours. A lost one no longer is. */
static bool is_child(const qd_roster *roster, int member)
{
    return roster->sources->local && !roster->members[member].lost;
}

bool qd_roster_member_ended(qd_roster *roster, int member, char *how, size_t how_size)
{
    return is_child(roster, member) &&
           qd_local_ended(roster->sources->local, roster->members[member].local_index, how,
                          how_size);
}

void qd_roster_lose(qd_roster *roster, int member)
{
    if (is_child(roster, member))
        qd_local_restart(roster->sources->local, roster->members[member].local_index);
    roster->members[member].lost = true;
    roster->members[member].lost_ms = qd_now_ms();
}

void qd_roster_credit(qd_roster *roster, int member)
{
    if (is_child(roster, member))
        qd_local_credit(roster->sources->local, roster->members[member].local_index);
}

static bool is_short(const qd_roster *roster)
{
    int present = 0;
    for (int i = 0; i < roster->count; i++)
        present += !roster->members[i].lost;
    return present < roster->sources->wanted;
}

static qd_member *member_with_id(const qd_roster *roster, const char *id)
{
    for (int i = 0; i < roster->count; i++)
        if (strcmp(roster->members[i].id, id) == 0)
            return &roster->members[i];
    return NULL;
}

/* The address comes from our own child, so it needs no probe. The first members are the local
 * clients in their order. */
static void take_restarted(qd_roster *roster)
{
    for (int i = 0; i < roster->sources->wanted; i++) {
        qd_sighting client;
        qd_error problem;
        if (!qd_local_take_restarted(roster->sources->local, i, &client))
            continue;
        client.wants_token = roster->members[i].wants_token;
        snprintf(client.device, sizeof client.device, "%s", roster->members[i].device);
        if (add_member(roster, &client, &problem))
            roster->members[roster->count - 1].local_index = i;
        else
            qd_warn("%s", problem.message);
    }
}

void qd_roster_refresh(qd_roster *roster)
{
    qd_survey found;
    int64_t asked_ms = 0;
    if (roster->sources->local)
        take_restarted(roster);
    if (!roster->sources->scout ||
        !qd_scout_collect(roster->sources->scout, is_short(roster), &found, &asked_ms))
        return;
    for (const qd_sighting *client = found.at; client < found.at + found.count; client++) {
        if (client->seen != QD_SEEN_FREE)
            continue;
        qd_member *known = member_with_id(roster, client->id);
        qd_error problem;
        /* An answer from before the loss says nothing about now. */
        if (known && known->lost && asked_ms >= known->lost_ms) {
            known->lost = false;
            known->address = qd_sighting_address(client);
        } else if (!known && is_short(roster) && !add_member(roster, client, &problem)) {
            qd_warn("%s", problem.message);
        }
    }
    qd_survey_release(&found);
}

bool qd_roster_may_grow(const qd_roster *roster)
{
    const qd_sources *sources = roster->sources;
    if (sources->fleet)
        return qd_fleet_has_jobs(sources->fleet);
    return sources->local ? qd_local_is_restarting(sources->local) : sources->scout != NULL;
}

void qd_roster_dismiss(qd_roster *roster)
{
    qd_sources *sources = roster->sources;
    if (!sources)
        return;
    qd_scout_free(sources->scout);
    qd_local_free(sources->local);
    qd_fleet_free(sources->fleet);
    sources->fleet = NULL;
    sources->scout = NULL;
    sources->local = NULL;
}

void qd_roster_release(qd_roster *roster)
{
    qd_roster_dismiss(roster);
    if (roster->sources)
        qd_plan_release(&roster->sources->plan);
    free(roster->sources);
    free(roster->members);
    *roster = (qd_roster){0};
}
