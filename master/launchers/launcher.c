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

struct qd_launcher {
    qd_client_recipe recipe;
    qd_path program, logs, lifeline;
    const char *title;
    client *clients;
    qd_job *jobs;
    qd_remote *remotes; /* or else the batch is used */
    qd_job_array batch;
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

static bool init_batch(qd_launcher *launcher, qd_error *err)
{
    int threads = qd_client_threads(&launcher->recipe);
    snprintf(launcher->threads, sizeof launcher->threads, "%d", threads);
    const char *flags[] = {"--device", qd_client_device(&launcher->recipe),
                           threads ? "--threads" : NULL, launcher->threads, NULL};
    memcpy(launcher->flags, flags, sizeof flags);
    qd_client_script_write_job(&launcher->recipe, &launcher->body);
    const qd_job_spec spec = {.settings = launcher->recipe.settings,
                              .noun = "client",
                              .logs = launcher->logs,
                              .count = launcher->recipe.count,
                              .body = qd_bytes_text(&launcher->body),
                              .args = launcher->flags};
    if (!qd_bytes_check(&launcher->body, err) || !qd_job_array_init(&launcher->batch, &spec, err))
        return false;
    launcher->title = launcher->batch.scheduler->title;
    launcher->jobs = launcher->batch.jobs;
    return qd_path_format(&launcher->lifeline, err, "%s/lifeline", launcher->batch.folder.text);
}

static bool init_remotes(qd_launcher *launcher, qd_error *err)
{
    launcher->title = launcher->recipe.settings->type == QD_LAUNCHER_SSH ? "ssh" : "srun";
    launcher->remotes = qd_alloc(launcher->recipe.count, sizeof *launcher->remotes, err);
    launcher->jobs =
        launcher->remotes ? qd_alloc(launcher->recipe.count, sizeof *launcher->jobs, err) : NULL;
    return launcher->jobs;
}

qd_launcher *qd_launcher_new(const qd_client_recipe *recipe, const char *log_folder, qd_error *err)
{
    qd_launcher *launcher = qd_alloc(1, sizeof *launcher, err);
    if (!launcher)
        return NULL;
    const char *chosen = recipe->settings->client_program.text;
    qd_path own;
    launcher->recipe = *recipe;
    launcher->recipe.program = *chosen ? chosen : launcher->program.text;
    launcher->clients = qd_alloc(recipe->count, sizeof *launcher->clients, err);
    if (launcher->clients && qd_local_program(&own, err) &&
        qd_path_absolute(&launcher->program, own.text, err) &&
        qd_path_absolute(&launcher->logs, log_folder, err) &&
        (qd_launcher_is_remote(recipe->settings) ? init_remotes(launcher, err)
                                                 : init_batch(launcher, err)))
        return launcher;
    qd_launcher_free(launcher);
    return NULL;
}

bool qd_launcher_describe(const qd_launcher *launcher, qd_bytes *out, qd_error *err)
{
    if (!launcher->remotes)
        return qd_job_array_describe(&launcher->batch, out, err);
    for (int i = 0; i < launcher->recipe.count; i++) {
        qd_bytes_printf(out, "### client %d: ", i);
        qd_remote_write_command(launcher->recipe.settings, i, out);
        qd_bytes_printf(out, "\n");
        qd_client_script_write_remote(&launcher->recipe, i, "(made for each run)", out);
    }
    return qd_bytes_check(out, err);
}

static bool start_remotes(qd_launcher *launcher, const qd_token *token, qd_error *err)
{
    const qd_launcher_settings *settings = launcher->recipe.settings;
    int hosts = settings->type == QD_LAUNCHER_SSH ? qd_lines_count(&settings->hosts) : 0;
    bool ok = qd_folder_make(launcher->logs.text, err);
    for (int i = 0; ok && i < launcher->recipe.count; i++) {
        /* By default, sshd drops connections once ten are logging in. */
        if (hosts && i && i % hosts == 0)
            qd_sleep_ms(SSH_START_PAUSE_MS);
        qd_path log;
        qd_bytes script = {0};
        qd_client_script_write_remote(&launcher->recipe, i, token->text, &script);
        ok = qd_bytes_check(&script, err) &&
             qd_path_format(&log, err, "%s/client-%d.log", launcher->logs.text, i) &&
             qd_remote_start(&launcher->remotes[i], settings, i, script.data, log.text, err);
        qd_bytes_release(&script);
    }
    return ok;
}

static bool prepare_batch(qd_launcher *launcher, const qd_token *token, qd_error *err)
{
    const qd_client_recipe *recipe = &launcher->recipe;
    const qd_job_size job = {.cells = recipe->cells,
                             .clients = recipe->count,
                             .gpu = recipe->settings->gpus,
                             .threads = qd_client_threads(recipe)};
    bool sized = recipe->config && recipe->settings->type == QD_LAUNCHER_CONDOR;
    qd_path path;
    return (!sized ||
            qd_demand_raise_for_data(&launcher->batch.spec.demand, recipe->config, job, err)) &&
           qd_job_array_prepare(&launcher->batch, err) &&
           qd_path_format(&path, err, "%s/token", launcher->batch.folder.text) &&
           qd_file_write(path.text, token->text, strlen(token->text), err) &&
           qd_file_write(launcher->lifeline.text, "", 0, err);
}

static void tug_lifelines(qd_launcher *launcher)
{
    if (qd_now_ms() < launcher->next_tug_ms)
        return;
    launcher->next_tug_ms = qd_now_ms() + TUG_PAUSE_MS;
    if (!launcher->remotes)
        utimensat(AT_FDCWD, launcher->lifeline.text, NULL, 0);
    for (int i = 0; launcher->remotes && i < launcher->recipe.count; i++)
        qd_subprocess_tell(&launcher->remotes[i].child, "\n");
}

/* A job that is started again announces itself again. */
static void read_address(qd_launcher *launcher, int index)
{
    char text[1024] = "";
    qd_path path;
    qd_error ignored;
    if (!launcher->remotes &&
        qd_path_format(&path, &ignored, "%s/%d.address", launcher->batch.folder.text, index)) {
        FILE *file = fopen(path.text, "re");
        if (file) {
            text[fread(text, 1, sizeof text - 1, file)] = '\0';
            fclose(file);
        }
    }
    qd_address *address = &launcher->clients[index].address;
    if (launcher->jobs[index].phase == QD_JOB_ENDED ||
        !qd_announcement_parse(
            address, launcher->remotes ? qd_bytes_text(&launcher->remotes[index].printed) : text))
        *address->text = '\0';
}

static void mourn(const qd_launcher *launcher, int index)
{
    const qd_launcher_settings *settings = launcher->recipe.settings;
    char how[3072], host[256];
    if (!launcher->remotes) {
        qd_job_array_explain(&launcher->batch, index, how, sizeof how);
        qd_warn("%s job %d: %s", launcher->title, index, how);
        return;
    }
    const qd_remote *remote = &launcher->remotes[index];
    int hosts = settings->type == QD_LAUNCHER_SSH ? qd_lines_count(&settings->hosts) : 0;
    bool offline =
        hosts && !remote->printed.size && qd_subprocess_status(&remote->child) == SSH_FAILED;
    snprintf(how, sizeof how, "%s",
             offline ? "is skipped, since ssh cannot log in there" : launcher->jobs[index].state);
    qd_subprocess_quote_log(&remote->child, how, sizeof how);
    if (hosts && qd_lines_at(&settings->hosts, index % hosts, host, sizeof host))
        qd_warn("client %d on %s %s", index, host, how);
    else
        qd_warn("client %d %s", index, how);
}

bool qd_launcher_tend(qd_launcher *launcher, qd_error *err)
{
    tug_lifelines(launcher);
    if (!launcher->remotes && !qd_job_array_advance(&launcher->batch, err))
        return false;
    bool has_jobs = false;
    for (int i = 0; i < launcher->recipe.count; i++) {
        if (launcher->remotes)
            qd_remote_poll(&launcher->remotes[i], &launcher->jobs[i]);
        read_address(launcher, i);
        bool ended = launcher->jobs[i].phase == QD_JOB_ENDED;
        if (ended && !launcher->clients[i].mourned)
            mourn(launcher, i);
        launcher->clients[i].mourned = ended;
        has_jobs |= !ended;
    }
    launcher->has_jobs = has_jobs;
    return true;
}

typedef struct {
    int ready, coming;
} tally;

static tally count_clients(const qd_launcher *launcher)
{
    tally counted = {0};
    for (int i = 0; i < launcher->recipe.count; i++) {
        bool ready = *launcher->clients[i].address.text;
        counted.ready += ready;
        counted.coming += !ready && launcher->jobs[i].phase != QD_JOB_ENDED;
    }
    return counted;
}

static bool await_clients(qd_launcher *launcher, qd_bytes *states, qd_error *err)
{
    int wait_seconds = launcher->recipe.settings->wait_seconds;
    bool queues = !launcher->remotes && launcher->batch.scheduler->queues;
    int64_t deadline_ms = qd_now_ms() + (int64_t)1000 * wait_seconds;
    int64_t shown_ms = 0;
    /* Each look reads the shared folder, so a long wait takes longer steps. */
    for (int shown_ready = 0, step_ms = 20;; qd_sleep_ms(step_ms)) {
        step_ms = QD_MIN(step_ms + 5, LONGEST_STEP_MS);
        if (!qd_interrupt_check(err) || !qd_launcher_tend(launcher, err))
            return false;
        tally clients = count_clients(launcher);
        if (!clients.coming)
            return clients.ready ||
                   qd_fail(err, "%s: every client ended before it was ready", launcher->title);
        bool news = qd_jobs_summarise(launcher->jobs, launcher->recipe.count, states);
        /* With many clients, one line for each would bury the rest. */
        if (news || (clients.ready != shown_ready && qd_now_ms() > shown_ms + NEWS_PAUSE_MS)) {
            qd_info("%s: %s; %d of %d clients are ready", launcher->title, qd_bytes_text(states),
                    clients.ready, launcher->recipe.count);
            shown_ready = clients.ready;
            shown_ms = qd_now_ms();
        }
        if (qd_start_prompt_shown())
            return qd_start_prompt_ask(clients.ready, launcher->recipe.count, err);
        if (qd_now_ms() < deadline_ms || (queues && !clients.ready))
            continue;
        if (!clients.ready)
            return qd_fail(err, "%s: no client is ready after %d s (launcher.wait_seconds): %s",
                           launcher->title, wait_seconds, qd_bytes_text(states));
        qd_warn("starting with %d of %d clients after %d s (launcher.wait_seconds); the others "
                "join when they come",
                clients.ready, launcher->recipe.count, wait_seconds);
        return true;
    }
}

bool qd_launcher_start(qd_launcher *launcher, const qd_token *token, qd_error *err)
{
    qd_bytes text = {0};
    if (!launcher->remotes)
        qd_bytes_printf(&text, " as %s", launcher->batch.name);
    qd_resources_describe(launcher->recipe.settings, &text);
    qd_info("Starting %d client%s through %s%s", launcher->recipe.count,
            launcher->recipe.count == 1 ? "" : "s", launcher->title, qd_bytes_text(&text));
    qd_bytes_release(&text);
    if (!(launcher->remotes ? start_remotes(launcher, token, err)
                            : prepare_batch(launcher, token, err)))
        return false;
    qd_start_prompt_watch();
    bool ok = await_clients(launcher, &text, err);
    qd_start_prompt_stop_watching();
    qd_bytes_release(&text);
    return ok;
}

bool qd_launcher_list(const qd_launcher *launcher, qd_probe_results *results, qd_error *err)
{
    for (int i = 0; i < launcher->recipe.count; i++) {
        qd_address address = launcher->clients[i].address;
        char *colon = strchr(address.text, ':');
        if (!colon)
            continue;
        *colon = '\0';
        qd_probe_result result = qd_probe_result_at(address.text, (int)strtol(colon + 1, NULL, 10));
        if (!qd_probe_results_add(results, &result, err))
            return false;
    }
    return true;
}

bool qd_launcher_has_jobs(const qd_launcher *launcher)
{
    return launcher->has_jobs;
}

void qd_launcher_free(qd_launcher *launcher)
{
    if (!launcher)
        return;
    if (launcher->remotes) {
        qd_remotes_release(launcher->remotes, launcher->recipe.count);
        free(launcher->remotes);
        free(launcher->jobs);
    }
    qd_job_array_release(&launcher->batch);
    qd_bytes_release(&launcher->body);
    free(launcher->clients);
    free(launcher);
}
