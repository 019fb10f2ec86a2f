#include "master/clients/roster.h"

#include "common/base/clock.h"
#include "kernels/device.h"
#include "master/clients/advice.h"
#include "master/clients/discover.h"
#include "master/clients/local.h"
#include "master/clients/plan.h"
#include "master/clients/probe.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LOCAL_START_LIMIT_MS = 120000, /* CUDA's libraries can load slowly from a network disk */
    LOCAL_STOP_LIMIT_MS = 5000,
    LISTED_GRACE_MS = 2000,
    LISTED_RETRY_MS = 200,
    MOST_MEMBERS_SHOWN = 16,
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

/* Everything that can be known without the network. Local clients get a token of their own. */
static bool prepare(qd_plan *plan, qd_token *token, const qd_config *config,
                    const qd_roster_options *options, qd_error *err)
{
    bool local = options->local || config->launcher.local;
    return qd_plan_make(plan, config, local, in_docker(), err) &&
           qd_device_check_name(device_of(options), err) &&
           (plan->source == QD_FROM_LOCAL || qd_token_load(token, options->token_file, err));
}

bool qd_roster_check(const qd_config *config, const qd_roster_options *options, qd_error *err)
{
    qd_plan plan;
    qd_token token;
    bool ok = prepare(&plan, &token, config, options, err);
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

static bool start_local(qd_roster *roster, const qd_plan *plan, const qd_roster_options *options,
                        const char *log_folder, qd_survey *found, qd_error *err)
{
    qd_path program;
    qd_id secret;
    if (!qd_local_program(&program, err) || !qd_id_make(&secret, err))
        return false;
    snprintf(roster->token.text, sizeof roster->token.text, "%s", secret.text);
    const char *device = device_of(options);
    const qd_launch launch = {
        .program = program.text,
        .log_folder = log_folder,
        .token = &roster->token,
        .device = device,
        .count = qd_local_client_count(device, qd_device_count_gpus, qd_plan_cell_count(plan)),
        .threads = options->threads,
        .start_limit_ms = LOCAL_START_LIMIT_MS,
        .stop_limit_ms = LOCAL_STOP_LIMIT_MS,
    };
    roster->local = qd_local_start(&launch, found, err);
    return roster->local && qd_probe(found, &roster->token, QD_PROBE_TIMEOUT_MS, err) &&
           check_local_answers(roster->local, found, err);
}

/* A script that starts clients and then the master should not have to sleep in between. */
static bool probe_listed(const qd_survey *listed, const qd_token *token, qd_survey *found,
                         qd_error *err)
{
    for (int i = 0; i < listed->count; i++)
        if (!qd_survey_add(found, &listed->at[i], err))
            return false;
    int64_t deadline_ms = qd_now_ms() + LISTED_GRACE_MS;
    while (qd_probe(found, token, QD_PROBE_TIMEOUT_MS, err)) {
        if (!qd_survey_count(found, QD_SEEN_UNREACHABLE) || qd_now_ms() >= deadline_ms)
            return qd_survey_merge_aliases(found, NULL, 0, err);
        qd_sleep_ms(LISTED_RETRY_MS);
    }
    return false;
}

static bool find_running(qd_plan *plan, const qd_config *config, const qd_roster_options *options,
                         const qd_token *token, qd_survey *found, qd_error *err)
{
    bool listed = plan->source == QD_FROM_LIST;
    if (options->threads || strcmp(device_of(options), "auto") != 0)
        qd_warn("--device and --threads only apply to clients that the master starts. Give them "
                "to each client, or add --local");
    if (!listed && config->distribution.client_node_count)
        qd_info("Discovery is on%s, so client_nodes is not used",
                in_docker() ? " (DOCKER=True)" : "");
    if (!(listed ? probe_listed(&plan->listed, token, found, err)
                 : qd_discover(found, config, token, err)))
        return false;
    bool ok = qd_plan_settle(plan, found, err);
    qd_bytes advice = {0};
    qd_advise_on_clients(found, listed, &advice);
    if (ok)
        qd_advise_on_members(found, qd_plan_cell_count(plan), &advice);
    log_lines(ok ? QD_LOG_WARNING : QD_LOG_ERROR, &advice);
    return ok;
}

static bool enrol(qd_roster *roster, const qd_plan *plan, const qd_survey *found, qd_error *err)
{
    int wanted = QD_MIN(qd_survey_count(found, QD_SEEN_FREE), qd_plan_cell_count(plan));
    roster->grid_size = plan->grid_size;
    roster->members = qd_alloc(wanted, sizeof *roster->members, err);
    if (!roster->members)
        return false;
    for (int i = 0; i < found->count && roster->count < wanted; i++) {
        const qd_sighting *client = &found->at[i];
        if (client->seen != QD_SEEN_FREE)
            continue;
        qd_member *member = &roster->members[roster->count++];
        member->address = qd_sighting_address(client);
        member->wants_token = client->wants_token;
        snprintf(member->id, sizeof member->id, "%s", client->id);
        snprintf(member->device, sizeof member->device, "%s", client->device);
    }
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

bool qd_roster_gather(qd_roster *roster, const qd_config *config, const qd_roster_options *options,
                      const char *log_folder, qd_error *err)
{
    *roster = (qd_roster){0};
    qd_plan plan;
    qd_survey found = {0};
    bool ok = prepare(&plan, &roster->token, config, options, err) &&
              (plan.source == QD_FROM_LOCAL
                   ? start_local(roster, &plan, options, log_folder, &found, err)
                   : find_running(&plan, config, options, &roster->token, &found, err)) &&
              enrol(roster, &plan, &found, err);
    if (ok)
        log_grid(roster, &plan, qd_survey_count(&found, QD_SEEN_FREE));
    qd_survey_release(&found);
    qd_plan_release(&plan);
    return ok;
}

bool qd_roster_member_ended(qd_roster *roster, int member, char *how, size_t how_size)
{
    return roster->local && qd_local_ended(roster->local, member, how, how_size);
}

void qd_roster_release(qd_roster *roster)
{
    qd_local_free(roster->local);
    free(roster->members);
    *roster = (qd_roster){0};
}
