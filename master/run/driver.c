#include "master/run/driver.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "master/run/scores_write.h"
#include "master/run/status.h"
#include "master/rundir/folder.h"

#include <stdlib.h>

enum { TICK_MS = 10, LOOK_MS = 50, STATUS_MS = 500, IMPATIENT_STOP_MS = 500 };
enum { COLLECTED_BYTES = 512 << 20 };

typedef struct {
    qd_campaign *campaign;
    qd_coordinator coordinator;
    qd_deployment deployment;
    qd_http *http;
    bool *mourned; /* for each member: its process's end has been reported */
    int stage;     /* the last that was announced */
    int warnings;  /* that scores.json has */
    int64_t looked_ms, status_ms, give_up_ms;
} driver;

/* Mid-run, even a file that cannot be read is no fault of the user's input. */
static qd_event abort_with(const qd_error *err)
{
    return (qd_event){.kind = QD_ABORT, .code = QD_FAILED, .reason = err->message};
}

static void announce(driver *d, bool first)
{
    const qd_deployment *deployment = &d->deployment;
    int clients = deployment->order.client_count, start = deployment->order.start;
    if (deployment->deal.measures)
        return;
    if (deployment->stage.number != d->stage)
        qd_info("stage %d of %d: iterations %d to %d", deployment->stage.number,
                d->campaign->config->general.stage_count, start + 1, deployment->stage.end);
    else if (!first)
        qd_info("going on from iteration %d with %d client%s", start, clients,
                clients == 1 ? "" : "s");
    d->stage = deployment->stage.number;
}

static bool update_scores(driver *d, qd_error *err)
{
    const qd_campaign *campaign = d->campaign;
    d->warnings = qd_warning_count();
    return qd_scores_write(&(qd_standing){&campaign->inputs, &campaign->roster, &campaign->harvest},
                           err);
}

static bool deal(driver *d, qd_error *err)
{
    qd_campaign *campaign = d->campaign;
    bool first = !d->deployment.campaign || d->deployment.deal.measures;
    for (int i = 0; i < d->coordinator.count; i++)
        qd_http_cancel(d->http, i);
    qd_deployment_release(&d->deployment);
    if (!qd_harvest_rewind(&campaign->harvest, !first, err) ||
        !qd_inputs_restore(&campaign->inputs, campaign->config, err) ||
        !qd_identity_advance(&campaign->identity, campaign->harvest.folder, err) ||
        !qd_deployment_init(&d->deployment, campaign, &d->coordinator, err))
        return false;
    announce(d, first);
    return true;
}

static bool seal(driver *d, qd_error *err)
{
    qd_campaign *campaign = d->campaign;
    int iteration = d->coordinator.schedule.grant.keep;
    if (d->deployment.deal.measures) {
        campaign->config->dataloader.batch_size = d->deployment.batch_size;
        qd_info("dataloader.batch_size: %d suits every client", d->deployment.batch_size);
        return qd_run_folder_save_config(campaign->harvest.folder, campaign->config, err);
    }
    if (!qd_harvest_seal(&campaign->harvest, iteration, err) || !update_scores(d, err))
        return qd_wrap(err, "the checkpoint of iteration %d", iteration);
    for (int i = 0; i < d->coordinator.count; i++)
        if (d->coordinator.clients[i].chosen)
            qd_roster_credit(&campaign->roster, i);
    /* The checkpoint that a resumed table is read by is pruned in time. */
    qd_path *generators = &campaign->config->dataloader.generators;
    if (*generators->text && !qd_checkpoint_path(&campaign->harvest.saved, campaign->harvest.grid,
                                                 QD_GENERATOR, 0, generators, err))
        return false;
    qd_backup_start(campaign->harvest.backup, iteration);
    qd_debug("checkpoint of iteration %d, in %.2f s", iteration,
             (double)(qd_now_ms() - d->coordinator.collecting_ms) / 1e3);
    return true;
}

static bool perform(driver *d, qd_action action, qd_error *err)
{
    if (action.command != QD_DROP)
        return qd_deployment_send(&d->deployment, &d->coordinator, action, d->http, err);
    qd_http_cancel(d->http, action.client);
    qd_roster_lose(&d->campaign->roster, action.client);
    return true;
}

static void step(driver *d, qd_event event)
{
    qd_coordinator *c = &d->coordinator;
    qd_error err;
    event.now_ms = qd_now_ms();
    c->may_grow = qd_roster_may_grow(&d->campaign->roster);
    c->best_owner = qd_harvest_best_owner(&d->campaign->harvest, c->schedule.grant.keep);
    qd_coordinator_step(c, event);
    if (c->lost_one && c->outcome.code != QD_FAILED)
        qd_warn("%s", c->loss.message);
    bool sent = true;
    for (int i = 0; i < c->action_count; i++)
        sent &= perform(d, c->actions[i], &err);
    if (!sent) {
        /* The stops may fail to go out too, so they are not waited for. */
        d->give_up_ms = event.now_ms + IMPATIENT_STOP_MS;
        step(d, abort_with(&err));
    } else if (c->chore == QD_DEAL) {
        bool dealt = deal(d, &err);
        step(d,
             dealt ? (qd_event){.kind = QD_DEALT, .deal = d->deployment.deal} : abort_with(&err));
    } else if (c->chore == QD_SEAL) {
        step(d, seal(d, &err) ? (qd_event){.kind = QD_SEALED} : abort_with(&err));
    }
}

static bool grow(void *array, int count, size_t size, qd_error *err)
{
    void *longer = reallocarray(*(void **)array, count, size);
    if (longer)
        *(void **)array = longer;
    return longer || qd_fail(err, "out of memory for %d clients", count);
}

static bool follow_new_members(driver *d, qd_standpoint stands, qd_error *err)
{
    const qd_roster *roster = &d->campaign->roster;
    qd_coordinator *c = &d->coordinator;
    if (roster->count > c->count && !(grow(&c->clients, roster->count, sizeof *c->clients, err) &&
                                      grow(&c->actions, roster->count, sizeof *c->actions, err) &&
                                      grow(&d->mourned, roster->count, sizeof *d->mourned, err)))
        return false;
    for (; c->count < roster->count; c->count++) {
        qd_follower *client = &c->clients[c->count];
        *client = (qd_follower){.stands = stands};
        snprintf(client->name, sizeof client->name, "%s", roster->members[c->count].address.text);
        d->mourned[c->count] = false;
    }
    return true;
}

static void look_at_members(driver *d)
{
    qd_roster *roster = &d->campaign->roster;
    qd_coordinator *c = &d->coordinator;
    qd_error err;
    qd_roster_refresh(roster);
    if (!follow_new_members(d, QD_ABSENT, &err))
        step(d, abort_with(&err));
    for (int i = 0; i < c->count; i++) {
        char how[1536];
        bool absent = c->clients[i].stands == QD_ABSENT;
        if (absent && !roster->members[i].lost) {
            qd_info("client %s has joined", c->clients[i].name);
            step(d, (qd_event){.kind = QD_CLIENT_JOINED, .client = i});
        } else if (!d->mourned[i] && qd_roster_member_ended(roster, i, how, sizeof how)) {
            d->mourned[i] = true;
            if (absent)
                qd_warn("client %s: %s", c->clients[i].name, how);
            step(d, (qd_event){.kind = QD_CLIENT_GONE, .client = i, .reason = how});
        }
    }
}

static void heed_the_user(driver *d)
{
    qd_coordinator *c = &d->coordinator;
    if (qd_interrupted() && !c->outcome.code && !c->trained) {
        qd_info("stopping, with a checkpoint if one can be had within %d s; Ctrl-C stops at once",
                QD_INTERRUPT_PATIENCE_MS / 1000);
        step(d, (qd_event){.kind = QD_INTERRUPT});
    }
    if (qd_interrupted_again() && !d->give_up_ms) {
        qd_info("stopping at once");
        d->give_up_ms = qd_now_ms() + IMPATIENT_STOP_MS;
        step(d, (qd_event){.kind = QD_ABORT, .code = QD_INTERRUPTED, .reason = "interrupted"});
    }
}

static void look_around(driver *d)
{
    int64_t now_ms = qd_now_ms();
    if (now_ms - d->looked_ms < LOOK_MS)
        return;
    d->looked_ms = now_ms;
    heed_the_user(d);
    look_at_members(d);
    qd_progress_show(&d->campaign->harvest.progress, now_ms);
    if (now_ms - d->status_ms >= STATUS_MS) {
        d->status_ms = now_ms;
        qd_status_write(&d->deployment, d->campaign, &d->coordinator);
        qd_error left_for_a_checkpoint;
        if (d->warnings != qd_warning_count())
            update_scores(d, &left_for_a_checkpoint);
    }
}

static void take_next_reply(driver *d)
{
    qd_reply reply;
    qd_error err;
    if (!qd_http_next(d->http, TICK_MS, &reply)) {
        step(d, (qd_event){.kind = QD_TICK});
        return;
    }
    /* A deployment that ends leaves the requests of clients that it never started. */
    if (d->coordinator.clients[reply.tag].asked)
        step(d, qd_deployment_take(&d->deployment, &d->coordinator, &reply, &err));
    qd_bytes_release(&reply.body);
}

static void warn_of_busy_clients(const driver *d)
{
    const qd_coordinator *c = &d->coordinator;
    for (int i = 0; !d->campaign->roster.local && i < c->count; i++)
        if (c->clients[i].maybe_busy)
            qd_info("client %s did not confirm the stop; it frees itself after %d s",
                    c->clients[i].name, (int)(qd_lease_ms(d->campaign->config) / 1000));
}

bool qd_drive(qd_campaign *campaign, qd_error *err)
{
    const qd_config *config = campaign->config;
    int64_t silence_ms = (int64_t)1000 * config->distribution.client_timeout_seconds;
    driver d = {.campaign = campaign, .http = qd_http_new(err)};
    qd_coordinator *c = &d.coordinator;
    *c = (qd_coordinator){
        .cells = campaign->harvest.grid.cells,
        .parts = QD_PART_COUNT,
        .blobs = config->score.enabled ? QD_BLOB_COUNT : 1,
        .iterations = config->trainer.n_iterations,
        .silence_limit_ms = silence_ms,
        .heartbeat_ms = QD_MIN(QD_MIN(3000, silence_ms / 3), 200 + 5 * campaign->roster.count),
        .heals = !config->general.exit_clients_on_disconnect,
        .schedule = {config->general.checkpoint_period},
        .restarts = campaign->roster.local,
        .best_parts = qd_best_part_count(campaign->harvest.grid),
        .most_collecting = (int)QD_MAX(COLLECTED_BYTES / campaign->harvest.part_size_limit, 2),
        .trained = campaign->harvest.saved.iteration == config->trainer.n_iterations,
    };
    bool ok = d.http && follow_new_members(&d, QD_SPARE, err);
    if (ok)
        step(&d, (qd_event){.kind = QD_TICK});
    while (ok && c->phase != QD_OVER && (!d.give_up_ms || qd_now_ms() < d.give_up_ms)) {
        look_around(&d);
        take_next_reply(&d);
    }
    qd_log_status("");
    warn_of_busy_clients(&d);
    qd_status_write(&d.deployment, campaign, c);
    if (ok && c->outcome.code) {
        *err = c->outcome;
        ok = false;
    }
    qd_http_free(d.http);
    qd_deployment_release(&d.deployment);
    free(c->clients);
    free(c->actions);
    free(d.mourned);
    return ok;
}
