#include "master/sweep/runner.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "common/grid/grid.h"
#include "master/clients/local.h"
#include "master/data/load.h"
#include "master/launchers/client_script.h"
#include "master/launchers/demand.h"
#include "master/launchers/job_array.h"
#include "master/launchers/shell.h"
#include "master/run/prefetch.h"
#include "master/sweep/ranking.h"
#include "master/sweep/trial_folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `data` is loaded if it is empty. */
static bool size_trial(const qd_runner *runner, const qd_trial *trial, qd_digest *data,
                       qd_demand *demand, qd_error *err)
{
    const qd_client_recipe recipe = {runner->launcher, .threads = runner->options.threads};
    qd_path path;
    qd_config config = {0};
    bool ok = qd_path_format(&path, err, "%s/%s/" QD_TRIAL_CONFIG, runner->folder, trial->name) &&
              qd_config_load(&config, path.text, NULL, 0, err);
    if (ok)
        qd_config_follow_warm_start(&config);
    ok = ok && (*data->text || qd_data_load(&config, data, err));
    if (ok) {
        const qd_job_size job = {.cells = qd_grid_of(&config).cells,
                                 .clients = 1,
                                 .whole_run = true,
                                 .gpu = runner->launcher->gpus,
                                 .threads = qd_client_threads(&recipe)};
        config.dataloader.sha256 = *data;
        ok = qd_demand_raise_for_data(demand, &config, job, err);
    }
    qd_config_release(&config);
    return ok;
}

/* Raises `demand` to that of the largest trial, if the scheduler needs it. Their data must have
 * been fetched. Heeds qd_interrupted. */
static bool sweep_size_jobs(const qd_runner *runner, qd_demand *demand, qd_error *err)
{
    qd_digest data = {""};
    for (int i = 0; runner->launcher->type == QD_LAUNCHER_CONDOR && i < runner->count; i++) {
        const qd_trial *trial = runner->trials[i], *before = i ? runner->trials[i - 1] : NULL;
        if (before && strcmp(trial->inputs.text, before->inputs.text) != 0)
            *data.text = '\0';
        else if (before && trial->setting == before->setting)
            continue;
        /* A trial that cannot be sized will fail by itself, and say why. */
        if (!size_trial(runner, trial, &data, demand, err) && !qd_interrupt_check(err))
            return false;
    }
    return true;
}

/* A master that is asked to end takes up to 20 s for a checkpoint. */
enum { GRACE_SECONDS = 30, TIMEOUT_STATUS = 124, CHILD_POLL_MS = 20, BATCH_POLL_MS = 500 };

bool qd_launcher_places_trials(const qd_launcher_settings *launcher)
{
    const qd_scheduler *scheduler = qd_scheduler_for(launcher->type);
    return scheduler && scheduler->index;
}

static int trials_at_once(const qd_runner *runner)
{
    const qd_scheduler *scheduler = qd_scheduler_for(runner->launcher->type);
    int usual = scheduler && scheduler->queues ? runner->count : 1;
    return QD_MIN(runner->parallel ? runner->parallel : usual, runner->count);
}

static int share_of_cores(const qd_runner *runner)
{
    return QD_MAX(1, qd_core_count() / trials_at_once(runner));
}

/* Appends the command for the trial whose run folder is in $trial. */
static bool write_master(const qd_client_pool_options *options, qd_bytes *out, qd_error *err)
{
    qd_path master;
    if (!qd_path_of_self(&master, err))
        return false;
    qd_shell_quote(master.text, out);
    qd_bytes_printf(out, " --config \"$trial/" QD_TRIAL_CONFIG "\" --resume \"$trial\"");
    qd_job_options_write_flags(options, out);
    qd_bytes_printf(out, "\n");
    return qd_bytes_check(out, err);
}

static void conclude(const qd_runner *runner, qd_trial *trial, bool timed_out, const char *how,
                     int *ended)
{
    trial->state = timed_out ? QD_TRIAL_TIMED_OUT : QD_TRIAL_FAILED;
    qd_trial_read(trial, runner->folder);
    char score[48] = "";
    if (isfinite(trial->score))
        snprintf(score, sizeof score, ", %s %.4g", trial->higher_wins ? "inception score" : "FID",
                 trial->score);
    qd_log(trial->state == QD_TRIAL_FINISHED ? QD_LOG_INFO : QD_LOG_WARNING, "[%d/%d] %s %s%s%s%s",
           ++*ended, runner->count, trial->name, qd_trial_state_name(trial->state), score,
           trial->state == QD_TRIAL_FAILED ? ": " : "", trial->state == QD_TRIAL_FAILED ? how : "");
}

typedef struct {
    qd_subprocess master;
    qd_trial *trial; /* NULL while the slot is free */
    int64_t started_ms, asked_ms;
} slot;

/* Trials that run side by side split the machine's cores and GPUs. A lone one chooses for itself.
 */
static qd_devices devices_of(const qd_runner *runner, const char *client)
{
    bool local = false;
    for (int i = 0; i < runner->count; i++)
        local |= runner->trials[i]->local;
    int places = trials_at_once(runner);
    return local && places > 1 ? qd_devices_for(runner->options.device, places, client)
                               : (qd_devices){0};
}

static bool write_child(const qd_runner *runner, const qd_trial *trial, const qd_devices *devices,
                        int place, qd_bytes *out, qd_error *err)
{
    qd_client_pool_options options = runner->options;
    /* A trial that is resumed still names the launcher that it began with. */
    options.local = trial->local;
    if (trial->local && devices->count) {
        options.device = devices->names[place % devices->count];
        options.threads = options.threads ? options.threads : share_of_cores(runner);
    }
    qd_bytes_printf(out, "trial=");
    qd_shell_quote(runner->folder, out);
    qd_bytes_printf(out, "/%s\nexec >&2 ", trial->name);
    return write_master(&options, out, err);
}

static bool start_child(const qd_runner *runner, slot *free_slot, const qd_devices *devices,
                        int place, qd_trial *trial, qd_error *err)
{
    qd_bytes script = {0};
    qd_path log;
    bool ok = write_child(runner, trial, devices, place, &script, err) &&
              qd_path_format(&log, err, "%s/%s/logs/trial.log", runner->folder, trial->name) &&
              qd_subprocess_start(&free_slot->master,
                                  (const char *[]){"/bin/sh", "-c", script.data, NULL},
                                  (const char *const *)environ, log.text, err);
    qd_bytes_release(&script);
    if (ok) {
        qd_info("Started %s", trial->name);
        *free_slot = (slot){free_slot->master, trial, qd_now_ms(), 0};
    }
    return ok;
}

/* Whether the slot's master has ended. */
static bool watch_child(const qd_runner *runner, slot *busy, bool stopping, char *how, size_t size)
{
    int64_t now_ms = qd_now_ms(), limit_ms = (int64_t)1000 * runner->timeout_seconds;
    if (!busy->asked_ms && (stopping || (limit_ms && now_ms - busy->started_ms > limit_ms))) {
        qd_subprocess_ask_to_end(&busy->master);
        busy->asked_ms = now_ms;
    }
    bool overdue = busy->asked_ms && now_ms - busy->asked_ms > 1000 * GRACE_SECONDS;
    if (!qd_subprocess_ended(&busy->master, how, size) && !overdue && !qd_interrupted_again())
        return false;
    qd_subprocess_quote_log(&busy->master, how, size);
    qd_subprocess_release(&busy->master);
    return true;
}

static bool run_children(const qd_runner *runner, qd_error *err)
{
    qd_path client;
    if (!qd_local_program(&client, err))
        return false;
    const qd_devices devices = devices_of(runner, client.text);
    int places = trials_at_once(runner), started = 0, ended = 0, running = 0;
    slot *slots = qd_alloc(places, sizeof *slots, err);
    bool ok = slots;
    for (; running || (ok && started < runner->count); qd_sleep_ms(CHILD_POLL_MS)) {
        ok = ok && qd_interrupt_check(err);
        running = 0;
        for (slot *s = slots; s < slots + places; s++) {
            char how[3072] = "";
            if (s->trial && watch_child(runner, s, !ok, how, sizeof how)) {
                if (ok)
                    conclude(runner, s->trial, s->asked_ms, how, &ended);
                s->trial = NULL;
            }
            if (ok && !s->trial && started < runner->count)
                ok = start_child(runner, s, &devices, (int)(s - slots), runner->trials[started++],
                                 err);
            running += s->trial != NULL;
        }
    }
    free(slots);
    return ok;
}

static bool init_batch(const qd_runner *runner, qd_job_array *batch, qd_bytes *body, qd_error *err)
{
    const qd_client_recipe recipe = {runner->launcher, .device = runner->options.device,
                                     .threads = runner->options.threads};
    int threads = qd_client_threads(&recipe);
    const qd_client_pool_options options = {.local = true,
                                            .device = qd_client_device(&recipe),
                                            .threads = threads ? threads : share_of_cores(runner)};
    qd_bytes_printf(body, "trials=(\n");
    for (int i = 0; i < runner->count; i++)
        qd_bytes_printf(body, "    %s\n", runner->trials[i]->name);
    /* A scheduler that warns this script alone gets the master to take a checkpoint. */
    qd_bytes_printf(body,
                    ")\ntrial=$logs/../${trials[index]}\necho \"trial ${trials[index]}\"\n"
                    "trap 'kill $!; wait $!; exit 143' TERM HUP\n"
                    "{\nexec timeout --foreground --kill-after=%d %d ",
                    GRACE_SECONDS, runner->timeout_seconds);
    if (!write_master(&options, body, err))
        return false;
    qd_bytes_printf(body, "} &\nwait $!\n");
    qd_job_spec spec = {.settings = runner->launcher,
                        .noun = "trial",
                        .count = runner->count,
                        .at_once = trials_at_once(runner),
                        .body = qd_bytes_text(body)};
    return qd_bytes_check(body, err) &&
           qd_path_format(&spec.logs, err, "%s/logs", runner->folder) &&
           qd_job_array_init(batch, &spec, err);
}

static bool watch_batch(const qd_runner *runner, qd_job_array *batch, qd_error *err)
{
    qd_bytes shown = {0};
    int ended = 0;
    while (ended < runner->count && qd_interrupt_check(err) && qd_job_array_advance(batch, err)) {
        for (int i = 0; i < runner->count; i++) {
            char how[3072];
            if (batch->jobs[i].phase != QD_JOB_ENDED || runner->trials[i]->state)
                continue;
            qd_job_array_explain(batch, i, how, sizeof how);
            conclude(runner, runner->trials[i],
                     qd_job_array_status(batch, i) == TIMEOUT_STATUS ||
                         strncmp(how, "timeout", strlen("timeout")) == 0,
                     how, &ended);
        }
        if (qd_jobs_summarise(batch->jobs, runner->count, &shown))
            qd_info("%s: %s", batch->scheduler->title, qd_bytes_text(&shown));
        qd_sleep_ms(BATCH_POLL_MS);
    }
    qd_bytes_release(&shown);
    return ended == runner->count;
}

/* Describes the batch if there is an `out`, and otherwise runs it. */
static bool use_batch(const qd_runner *runner, qd_bytes *out, qd_error *err)
{
    qd_job_array batch = {0};
    qd_bytes body = {0}, resources = {0};
    bool ok = init_batch(runner, &batch, &body, err);
    qd_resources_describe(runner->launcher, &resources);
    if (ok && !out)
        qd_info("Starting the trials through %s as %s%s", batch.scheduler->title, batch.name,
                qd_bytes_text(&resources));
    ok = ok && (out ? qd_job_array_describe(&batch, out, err)
                    : sweep_size_jobs(runner, &batch.spec.demand, err) &&
                          qd_job_array_prepare(&batch, err) && watch_batch(runner, &batch, err));
    qd_job_array_release(&batch);
    qd_bytes_release(&body);
    qd_bytes_release(&resources);
    return ok;
}

bool qd_runner_describe(const qd_runner *runner, qd_bytes *out, qd_error *err)
{
    if (runner->count && qd_launcher_places_trials(runner->launcher))
        return use_batch(runner, out, err);
    const qd_devices devices = devices_of(runner, NULL);
    for (int i = 0; i < runner->count; i++)
        if (!write_child(runner, runner->trials[i], &devices, i, out, err))
            return false;
    return true;
}

bool qd_runner_run(const qd_runner *runner, qd_error *err)
{
    return !runner->count ||
           (qd_launcher_places_trials(runner->launcher) ? use_batch(runner, NULL, err)
                                                        : run_children(runner, err));
}
