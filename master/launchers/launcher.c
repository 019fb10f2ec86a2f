#include "master/launchers/launcher.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "master/clients/local.h"
#include "master/launchers/job_array.h"
#include "master/launchers/remote.h"
#include "master/launchers/shell.h"
#include "master/launchers/start_prompt.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    TUG_PAUSE_MS = 5000,
    LONGEST_STEP_MS = 2000,
    NEWS_PAUSE_MS = 1000,
    SSH_START_PAUSE_MS = 100,
    SSH_FAILED = 255
};

typedef struct {
    qd_address address; /* empty until it is announced */
    bool mourned;       /* its end has been logged */
} client;

struct qd_fleet {
    qd_client_recipe recipe;
    qd_path program, logs, lifeline;
    const char *title;
    client *clients;
    qd_job *jobs;
    qd_remote *remotes; /* or else the batch is used */
    qd_batch batch;
    qd_bytes body;
    char threads[16];
    const char *flags[5];
    int64_t next_tug_ms;
    atomic_bool has_jobs;
};

bool qd_launcher_check(const qd_launcher_settings *settings, qd_error *err)
{
    bool swarm = settings->type == QD_LAUNCHER_SWARM;
    if (settings->type == QD_LAUNCHER_SSH && !*settings->hosts.text)
        return qd_reject(err, "launcher.hosts: list the machines that ssh should reach");
    if (swarm && (!*settings->image || strpbrk(settings->image, " \t\n")))
        return qd_reject(err, "launcher.image: name the image that Swarm should run");
    if (swarm && *settings->setup.text)
        return qd_reject(err, "launcher.setup: Swarm runs the image as it is; build them into it");
    if (strpbrk(settings->partition, " \t\n\"'\\#"))
        return qd_reject(err, "launcher.partition: expected a name, or several with commas");
    return true;
}

static bool init_batch(qd_fleet *fleet, qd_error *err)
{
    int threads = qd_client_threads(&fleet->recipe);
    snprintf(fleet->threads, sizeof fleet->threads, "%d", threads);
    const char *flags[] = {"--device", qd_client_device(&fleet->recipe),
                           threads ? "--threads" : NULL, fleet->threads, NULL};
    memcpy(fleet->flags, flags, sizeof flags);
    qd_client_script_write_job(&fleet->recipe, &fleet->body);
    const qd_job_spec spec = {.settings = fleet->recipe.settings,
                              .noun = "client",
                              .logs = fleet->logs,
                              .count = fleet->recipe.count,
                              .body = qd_bytes_text(&fleet->body),
                              .args = fleet->flags};
    if (!qd_bytes_check(&fleet->body, err) || !qd_batch_init(&fleet->batch, &spec, err))
        return false;
    fleet->title = fleet->batch.scheduler->title;
    fleet->jobs = fleet->batch.jobs;
    return qd_path_format(&fleet->lifeline, err, "%s/lifeline", fleet->batch.folder.text);
}

static bool init_remotes(qd_fleet *fleet, qd_error *err)
{
    fleet->title = fleet->recipe.settings->type == QD_LAUNCHER_SSH ? "ssh" : "srun";
    fleet->remotes = qd_alloc(fleet->recipe.count, sizeof *fleet->remotes, err);
    fleet->jobs = fleet->remotes ? qd_alloc(fleet->recipe.count, sizeof *fleet->jobs, err) : NULL;
    return fleet->jobs;
}

qd_fleet *qd_fleet_new(const qd_client_recipe *recipe, const char *log_folder, qd_error *err)
{
    qd_fleet *fleet = qd_alloc(1, sizeof *fleet, err);
    if (!fleet)
        return NULL;
    const char *chosen = recipe->settings->client_program.text;
    qd_path own;
    fleet->recipe = *recipe;
    fleet->recipe.program = *chosen ? chosen : fleet->program.text;
    fleet->clients = qd_alloc(recipe->count, sizeof *fleet->clients, err);
    if (fleet->clients && qd_local_program(&own, err) &&
        qd_path_absolute(&fleet->program, own.text, err) &&
        qd_path_absolute(&fleet->logs, log_folder, err) &&
        (qd_launcher_is_remote(recipe->settings) ? init_remotes(fleet, err)
                                                 : init_batch(fleet, err)))
        return fleet;
    qd_fleet_free(fleet);
    return NULL;
}

bool qd_fleet_describe(const qd_fleet *fleet, qd_bytes *out, qd_error *err)
{
    if (!fleet->remotes)
        return qd_batch_describe(&fleet->batch, out, err);
    for (int i = 0; i < fleet->recipe.count; i++) {
        qd_bytes_printf(out, "### client %d: ", i);
        qd_remote_write_command(fleet->recipe.settings, i, out);
        qd_bytes_printf(out, "\n");
        qd_client_script_write_remote(&fleet->recipe, i, "(made for each run)", out);
    }
    return qd_bytes_check(out, err);
}

static bool start_remotes(qd_fleet *fleet, const qd_token *token, qd_error *err)
{
    const qd_launcher_settings *settings = fleet->recipe.settings;
    int hosts = settings->type == QD_LAUNCHER_SSH ? qd_lines_count(&settings->hosts) : 0;
    bool ok = qd_folder_make(fleet->logs.text, err);
    for (int i = 0; ok && i < fleet->recipe.count; i++) {
        /* By default, sshd drops connections once ten are logging in. */
        if (hosts && i && i % hosts == 0)
            qd_sleep_ms(SSH_START_PAUSE_MS);
        qd_path log;
        qd_bytes script = {0};
        qd_client_script_write_remote(&fleet->recipe, i, token->text, &script);
        ok = qd_bytes_check(&script, err) &&
             qd_path_format(&log, err, "%s/client-%d.log", fleet->logs.text, i) &&
             qd_remote_start(&fleet->remotes[i], settings, i, script.data, log.text, err);
        qd_bytes_release(&script);
    }
    return ok;
}

static bool prepare_batch(qd_fleet *fleet, const qd_token *token, qd_error *err)
{
    const qd_client_recipe *recipe = &fleet->recipe;
    const qd_job_size job = {.cells = recipe->cells,
                             .clients = recipe->count,
                             .gpu = recipe->settings->gpus,
                             .threads = qd_client_threads(recipe)};
    bool sized = recipe->config && recipe->settings->type == QD_LAUNCHER_CONDOR;
    qd_path path;
    return (!sized ||
            qd_demand_raise_for_data(&fleet->batch.spec.demand, recipe->config, job, err)) &&
           qd_batch_prepare(&fleet->batch, err) &&
           qd_path_format(&path, err, "%s/token", fleet->batch.folder.text) &&
           qd_file_write(path.text, token->text, strlen(token->text), err) &&
           qd_file_write(fleet->lifeline.text, "", 0, err);
}

static void tug_lifelines(qd_fleet *fleet)
{
    if (qd_now_ms() < fleet->next_tug_ms)
        return;
    fleet->next_tug_ms = qd_now_ms() + TUG_PAUSE_MS;
    if (!fleet->remotes)
        utimensat(AT_FDCWD, fleet->lifeline.text, NULL, 0);
    for (int i = 0; fleet->remotes && i < fleet->recipe.count; i++)
        qd_child_tell(&fleet->remotes[i].child, "\n");
}

/* A job that is started again announces itself again. */
static void read_address(qd_fleet *fleet, int index)
{
    char text[1024] = "";
    qd_path path;
    qd_error ignored;
    if (!fleet->remotes &&
        qd_path_format(&path, &ignored, "%s/%d.address", fleet->batch.folder.text, index)) {
        FILE *file = fopen(path.text, "re");
        if (file) {
            text[fread(text, 1, sizeof text - 1, file)] = '\0';
            fclose(file);
        }
    }
    qd_address *address = &fleet->clients[index].address;
    if (fleet->jobs[index].phase == QD_JOB_ENDED ||
        !qd_announcement_parse(
            address, fleet->remotes ? qd_bytes_text(&fleet->remotes[index].printed) : text))
        *address->text = '\0';
}

static void mourn(const qd_fleet *fleet, int index)
{
    const qd_launcher_settings *settings = fleet->recipe.settings;
    char how[3072], host[256];
    if (!fleet->remotes) {
        qd_batch_explain(&fleet->batch, index, how, sizeof how);
        qd_warn("%s job %d: %s", fleet->title, index, how);
        return;
    }
    const qd_remote *remote = &fleet->remotes[index];
    int hosts = settings->type == QD_LAUNCHER_SSH ? qd_lines_count(&settings->hosts) : 0;
    bool offline = hosts && !remote->printed.size && qd_child_status(&remote->child) == SSH_FAILED;
    snprintf(how, sizeof how, "%s",
             offline ? "is skipped, since ssh cannot log in there" : fleet->jobs[index].state);
    qd_child_quote_log(&remote->child, how, sizeof how);
    if (hosts && qd_lines_at(&settings->hosts, index % hosts, host, sizeof host))
        qd_warn("client %d on %s %s", index, host, how);
    else
        qd_warn("client %d %s", index, how);
}

bool qd_fleet_tend(qd_fleet *fleet, qd_error *err)
{
    tug_lifelines(fleet);
    if (!fleet->remotes && !qd_batch_advance(&fleet->batch, err))
        return false;
    bool has_jobs = false;
    for (int i = 0; i < fleet->recipe.count; i++) {
        if (fleet->remotes)
            qd_remote_poll(&fleet->remotes[i], &fleet->jobs[i]);
        read_address(fleet, i);
        bool ended = fleet->jobs[i].phase == QD_JOB_ENDED;
        if (ended && !fleet->clients[i].mourned)
            mourn(fleet, i);
        fleet->clients[i].mourned = ended;
        has_jobs |= !ended;
    }
    fleet->has_jobs = has_jobs;
    return true;
}

typedef struct {
    int ready, coming;
} tally;

static tally count_clients(const qd_fleet *fleet)
{
    tally counted = {0};
    for (int i = 0; i < fleet->recipe.count; i++) {
        bool ready = *fleet->clients[i].address.text;
        counted.ready += ready;
        counted.coming += !ready && fleet->jobs[i].phase != QD_JOB_ENDED;
    }
    return counted;
}

static bool await_clients(qd_fleet *fleet, qd_bytes *states, qd_error *err)
{
    int wait_seconds = fleet->recipe.settings->wait_seconds;
    bool queues = !fleet->remotes && fleet->batch.scheduler->queues;
    int64_t deadline_ms = qd_now_ms() + (int64_t)1000 * wait_seconds;
    int64_t shown_ms = 0;
    /* Each look reads the shared folder, so a long wait takes longer steps. */
    for (int shown_ready = 0, step_ms = 20;; qd_sleep_ms(step_ms)) {
        step_ms = QD_MIN(step_ms + 5, LONGEST_STEP_MS);
        if (!qd_interrupt_check(err) || !qd_fleet_tend(fleet, err))
            return false;
        tally clients = count_clients(fleet);
        if (!clients.coming)
            return clients.ready ||
                   qd_fail(err, "%s: every client ended before it was ready", fleet->title);
        bool news = qd_jobs_summarise(fleet->jobs, fleet->recipe.count, states);
        /* With many clients, one line for each would bury the rest. */
        if (news || (clients.ready != shown_ready && qd_now_ms() > shown_ms + NEWS_PAUSE_MS)) {
            qd_info("%s: %s; %d of %d clients are ready", fleet->title, qd_bytes_text(states),
                    clients.ready, fleet->recipe.count);
            shown_ready = clients.ready;
            shown_ms = qd_now_ms();
        }
        if (qd_impatience_shown())
            return qd_impatience_ask(clients.ready, fleet->recipe.count, err);
        if (qd_now_ms() < deadline_ms || (queues && !clients.ready))
            continue;
        if (!clients.ready)
            return qd_fail(err, "%s: no client is ready after %d s (launcher.wait_seconds): %s",
                           fleet->title, wait_seconds, qd_bytes_text(states));
        qd_warn("starting with %d of %d clients after %d s (launcher.wait_seconds); the others "
                "join when they come",
                clients.ready, fleet->recipe.count, wait_seconds);
        return true;
    }
}

bool qd_fleet_start(qd_fleet *fleet, const qd_token *token, qd_error *err)
{
    qd_bytes text = {0};
    if (!fleet->remotes)
        qd_bytes_printf(&text, " as %s", fleet->batch.name);
    qd_resources_describe(fleet->recipe.settings, &text);
    qd_info("Starting %d client%s through %s%s", fleet->recipe.count,
            fleet->recipe.count == 1 ? "" : "s", fleet->title, qd_bytes_text(&text));
    qd_bytes_release(&text);
    if (!(fleet->remotes ? start_remotes(fleet, token, err) : prepare_batch(fleet, token, err)))
        return false;
    qd_impatience_watch();
    bool ok = await_clients(fleet, &text, err);
    qd_impatience_stop_watching();
    qd_bytes_release(&text);
    return ok;
}

bool qd_fleet_list(const qd_fleet *fleet, qd_survey *survey, qd_error *err)
{
    for (int i = 0; i < fleet->recipe.count; i++) {
        qd_address address = fleet->clients[i].address;
        char *colon = strchr(address.text, ':');
        if (!colon)
            continue;
        *colon = '\0';
        qd_sighting sighting = qd_sighting_at(address.text, (int)strtol(colon + 1, NULL, 10));
        if (!qd_survey_add(survey, &sighting, err))
            return false;
    }
    return true;
}

bool qd_fleet_has_jobs(const qd_fleet *fleet)
{
    return fleet->has_jobs;
}

void qd_fleet_free(qd_fleet *fleet)
{
    if (!fleet)
        return;
    if (fleet->remotes) {
        qd_remotes_release(fleet->remotes, fleet->recipe.count);
        free(fleet->remotes);
        free(fleet->jobs);
    }
    qd_batch_release(&fleet->batch);
    qd_bytes_release(&fleet->body);
    free(fleet->clients);
    free(fleet);
}
