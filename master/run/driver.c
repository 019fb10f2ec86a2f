#include "master/run/driver.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "master/run/deployment.h"
#include "master/run/scores_write.h"
#include "master/rundir/folder.h"

#include <stdlib.h>

enum { FORMAT = 1 };

static cJSON *describe_client(const qd_client_info *member, const qd_client *tracked)
{
    static const char *const words[] = {
        [QD_ABSENT] = "lost",      [QD_SPARE] = "spare",       [QD_SHIPPING] = "getting data",
        [QD_SHIPPED] = "ready",    [QD_STARTING] = "starting", [QD_RESTORING] = "restoring",
        [QD_WORKING] = "training", [QD_STOPPING] = "stopping",
    };
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "address", member->address.text);
    cJSON_AddStringToObject(json, "device", member->device);
    cJSON_AddStringToObject(json, "state", words[tracked->stands]);
    cJSON_AddNumberToObject(json, "cells", tracked->stands > QD_SPARE ? tracked->cells : 0);
    return json;
}

/* A failure is left for a write that matters to report. */
static void status_write(const qd_deployment *deployment, const qd_run_context *context,
                         const qd_coordinator *coordinator)
{
    const qd_collector *collector = &context->collector;
    qd_error ignored;
    qd_path path;
    char progress[160];
    if (!qd_path_format(&path, &ignored, "%s/logs/status.json", collector->folder))
        return;
    qd_progress_describe(&collector->progress, qd_now_ms(), progress, sizeof progress);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddNumberToObject(json, "iteration", collector->progress.done);
    cJSON_AddStringToObject(json, "progress", progress);
    cJSON_AddNumberToObject(json, "seconds_left",
                            qd_progress_left_ms(&collector->progress, qd_now_ms()) / 1e3);
    if (deployment->stage.number)
        cJSON_AddNumberToObject(json, "stage", deployment->stage.number);
    if (collector->saved.iteration != QD_NO_ITERATION)
        cJSON_AddNumberToObject(json, "checkpoint", collector->saved.iteration);
    cJSON *clients = cJSON_AddArrayToObject(json, "clients");
    for (int i = 0; i < coordinator->count; i++)
        cJSON_AddItemToArray(clients,
                             describe_client(&context->pool.members[i], &coordinator->clients[i]));
    qd_json_write_file(path.text, json, &ignored);
}

enum { TICK_MS = 10, LOOK_MS = 50, STATUS_MS = 500, IMPATIENT_STOP_MS = 500 };
enum { COLLECTED_BYTES = 512 << 20 };

typedef struct {
    qd_run_context *context;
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
                d->context->config->general.stage_count, start + 1, deployment->stage.end);
    else if (!first)
        qd_info("going on from iteration %d with %d client%s", start, clients,
                clients == 1 ? "" : "s");
    d->stage = deployment->stage.number;
}

static bool update_scores(driver *d, qd_error *err)
{
    const qd_run_context *context = d->context;
    d->warnings = qd_warning_count();
    return qd_scores_write(&(qd_run_state){&context->inputs, &context->pool, &context->collector},
                           err);
}

static bool deal(driver *d, qd_error *err)
{
    qd_run_context *context = d->context;
    bool first = !d->deployment.context || d->deployment.deal.measures;
    for (int i = 0; i < d->coordinator.count; i++)
        qd_http_cancel(d->http, i);
    qd_deployment_release(&d->deployment);
    if (!qd_collector_rewind(&context->collector, !first, err) ||
        !qd_inputs_restore(&context->inputs, context->config, err) ||
        !qd_run_id_advance(&context->identity, context->collector.folder, err) ||
        !qd_deployment_init(&d->deployment, context, &d->coordinator, err))
        return false;
    /* Only now is a batch size of `auto` sure to be settled. */
    d->coordinator.schedule.milestone_period = context->collector.milestone_period =
        qd_milestone_period(context->config, &context->inputs.data);
    announce(d, first);
    return true;
}

static bool seal(driver *d, qd_error *err)
{
    qd_run_context *context = d->context;
    int iteration = d->coordinator.schedule.grant.keep;
    if (d->deployment.deal.measures) {
        context->config->dataloader.batch_size = d->deployment.batch_size;
        qd_info("dataloader.batch_size: %d suits every client", d->deployment.batch_size);
        return qd_run_folder_save_config(context->collector.folder, context->config, err);
    }
    if (!qd_collector_seal(&context->collector, iteration, err) || !update_scores(d, err))
        return qd_wrap(err, "the checkpoint of iteration %d", iteration);
    for (int i = 0; i < d->coordinator.count; i++)
        if (d->coordinator.clients[i].chosen)
            qd_client_pool_credit(&context->pool, i);
    /* The checkpoint that a resumed table is read by is pruned in time. */
    qd_path *generators = &context->config->dataloader.generators;
    if (*generators->text && !qd_checkpoint_path(&context->collector.saved, context->collector.grid,
                                                 QD_GENERATOR, 0, generators, err))
        return false;
    qd_backup_start(context->collector.backup, iteration);
    qd_debug("checkpoint of iteration %d, in %.2f s", iteration,
             (double)(qd_now_ms() - d->coordinator.collecting_ms) / 1e3);
    return true;
}

static bool perform(driver *d, qd_action action, qd_error *err)
{
    if (action.command != QD_DROP)
        return qd_deployment_send(&d->deployment, &d->coordinator, action, d->http, err);
    qd_http_cancel(d->http, action.client);
    qd_client_pool_lose(&d->context->pool, action.client);
    return true;
}

static void step(driver *d, qd_event event)
{
    qd_coordinator *c = &d->coordinator;
    qd_error err;
    event.now_ms = qd_now_ms();
    c->may_grow = qd_client_pool_may_grow(&d->context->pool);
    c->best_owner = qd_collector_best_owner(&d->context->collector, c->schedule.grant.keep);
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
    } else if (c->pending == QD_DEAL) {
        bool dealt = deal(d, &err);
        step(d,
             dealt ? (qd_event){.kind = QD_DEALT, .deal = d->deployment.deal} : abort_with(&err));
    } else if (c->pending == QD_SEAL) {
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

static bool follow_new_members(driver *d, qd_client_state stands, qd_error *err)
{
    const qd_client_pool *pool = &d->context->pool;
    qd_coordinator *c = &d->coordinator;
    if (pool->count > c->count && !(grow(&c->clients, pool->count, sizeof *c->clients, err) &&
                                    grow(&c->actions, pool->count, sizeof *c->actions, err) &&
                                    grow(&d->mourned, pool->count, sizeof *d->mourned, err)))
        return false;
    for (; c->count < pool->count; c->count++) {
        qd_client *client = &c->clients[c->count];
        *client = (qd_client){.stands = stands};
        snprintf(client->name, sizeof client->name, "%s", pool->members[c->count].address.text);
        d->mourned[c->count] = false;
    }
    return true;
}

static void look_at_members(driver *d)
{
    qd_client_pool *pool = &d->context->pool;
    qd_coordinator *c = &d->coordinator;
    qd_error err;
    qd_client_pool_refresh(pool);
    if (!follow_new_members(d, QD_ABSENT, &err))
        step(d, abort_with(&err));
    for (int i = 0; i < c->count; i++) {
        char how[1536];
        bool absent = c->clients[i].stands == QD_ABSENT;
        if (absent && !pool->members[i].lost) {
            qd_info("client %s has joined", c->clients[i].name);
            step(d, (qd_event){.kind = QD_CLIENT_JOINED, .client = i});
        } else if (!d->mourned[i] && qd_client_pool_member_ended(pool, i, how, sizeof how)) {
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
    qd_progress_show(&d->context->collector.progress, now_ms);
    if (now_ms - d->status_ms >= STATUS_MS) {
        d->status_ms = now_ms;
        status_write(&d->deployment, d->context, &d->coordinator);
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
    for (int i = 0; !d->context->pool.local && i < c->count; i++)
        if (c->clients[i].maybe_busy)
            qd_info("client %s did not confirm the stop; it frees itself after %d s",
                    c->clients[i].name, (int)(qd_lease_ms(d->context->config) / 1000));
}

bool qd_drive(qd_run_context *context, qd_error *err)
{
    const qd_config *config = context->config;
    int64_t silence_ms = (int64_t)1000 * config->distribution.client_timeout_seconds;
    driver d = {.context = context, .http = qd_http_new(err)};
    qd_coordinator *c = &d.coordinator;
    *c = (qd_coordinator){
        .cells = context->collector.grid.cells,
        .parts = QD_PART_COUNT,
        .blobs = qd_deployment_blob_count(context),
        .iterations = config->trainer.n_iterations,
        .silence_limit_ms = silence_ms,
        .heartbeat_ms = QD_MIN(QD_MIN(3000, silence_ms / 3), 200 + 5 * context->pool.count),
        .heals = !config->general.exit_clients_on_disconnect,
        .schedule = {config->general.checkpoint_period},
        .restarts = context->pool.local,
        .best_parts = qd_best_part_count(context->collector.grid),
        .most_collecting = (int)QD_MAX(COLLECTED_BYTES / context->collector.part_size_limit, 2),
        .trained = context->collector.saved.iteration == config->trainer.n_iterations,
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
    status_write(&d.deployment, context, c);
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
