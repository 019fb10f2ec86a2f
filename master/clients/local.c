#include "master/clients/local.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "master/clients/subprocess.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MS = 10 };

typedef struct {
    qd_subprocess process;
    enum { STARTING, LISTENING, ENDING, GIVEN_UP } phase;
    int64_t deadline_ms; /* for starting or ending */
    char line[128];      /* the first that it prints, as far as it has come */
    int port;
    int restarts; /* since it was last credited */
} client;

struct qd_local_clients {
    qd_launch launch; /* which points to the two below */
    qd_path program, log_folder;
    char token_entry[sizeof QD_TOKEN_VARIABLE + sizeof(qd_token)];
    /* A child dies with the thread that forked it. So a thread of our own does that, and stays
     * until the end, whichever thread asked for the clients. */
    pthread_t keeper;
    sem_t asked, forked;
    struct {
        int index; /* of the client to start; -1 dismisses the keeper */
        qd_error *err;
        bool ok;
    } task;
    client clients[];
};

bool qd_local_program_beside(qd_path *program, const char *master, qd_error *err)
{
    const char *slash = strrchr(master, '/'), *name = slash ? slash + 1 : master;
    /* Linux adds " (deleted)" to the name of a program that was replaced while it ran. */
    bool installed =
        strcmp(name, "quadrille-master") == 0 || strcmp(name, "quadrille-master (deleted)") == 0;
    return qd_path_format(program, err, "%.*s%s", (int)(name - master), master,
                          installed ? "quadrille-client" : "client");
}

bool qd_local_program(qd_path *program, qd_error *err)
{
    const char *chosen = getenv(QD_CLIENT_PROGRAM_VARIABLE);
    if (chosen && *chosen)
        return qd_path_format(program, err, "%s", chosen);
    qd_path master;
    return qd_path_of_self(&master, err) && qd_local_program_beside(program, master.text, err);
}

/* Ours, with `token_entry` in place of any token. The caller frees the list alone. */
static const char **environment_with(const char *token_entry, qd_error *err)
{
    static const char prefix[] = QD_TOKEN_VARIABLE "=";
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    const char **entries = qd_alloc(count + 2, sizeof *entries, err);
    if (!entries)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], prefix, strlen(prefix)) != 0)
            entries[kept++] = environ[i];
    entries[kept] = token_entry;
    return entries;
}

static bool fork_client(qd_local_clients *local, int index, qd_error *err)
{
    const qd_launch *launch = &local->launch;
    char threads[16];
    snprintf(threads, sizeof threads, "%d", launch->threads);
    const char *device = launch->devices.names[index];
    const char *arguments[8] = {launch->program, "--listen", "127.0.0.1:0", "--device", device};
    if (launch->threads) {
        arguments[5] = "--threads";
        arguments[6] = threads;
    }
    qd_path log;
    const char **environment = environment_with(local->token_entry, err);
    bool ok =
        environment && qd_path_format(&log, err, "%s/client-%d.log", launch->log_folder, index) &&
        qd_subprocess_start(&local->clients[index].process, arguments, environment, log.text, err);
    free(environment);
    return ok;
}

static void await(sem_t *event)
{
    while (sem_wait(event) != 0)
        continue;
}

static void *keep(void *context)
{
    qd_local_clients *local = context;
    /* Signals are for the threads whose waits they should cut short. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (await(&local->asked); local->task.index >= 0; await(&local->asked)) {
        local->task.ok = fork_client(local, local->task.index, local->task.err);
        sem_post(&local->forked);
    }
    return NULL;
}

static bool start_client(qd_local_clients *local, int index, qd_error *err)
{
    client *c = &local->clients[index];
    *c = (client){.phase = STARTING,
                  .deadline_ms = qd_now_ms() + local->launch.start_limit_ms,
                  .restarts = c->restarts};
    local->task.index = index;
    local->task.err = err;
    sem_post(&local->asked);
    await(&local->forked);
    return local->task.ok;
}

bool qd_local_blame(const qd_local_clients *local, int index, const char *problem, qd_error *err)
{
    qd_error_set(err, QD_FAILED, "local client %d %s", index, problem);
    qd_subprocess_quote_log(&local->clients[index].process, err->message, sizeof err->message);
    return false;
}

/* Whether the line is whole. It is read byte by byte, being short. */
static bool read_line(client *c)
{
    struct pollfd watched = {.fd = c->process.output, .events = POLLIN};
    for (size_t used = strlen(c->line); used < sizeof c->line - 1; used++) {
        char next = 0;
        if (poll(&watched, 1, 0) <= 0 || read(watched.fd, &next, 1) != 1)
            return false;
        if (next == '\n')
            break;
        c->line[used] = next;
    }
    return true;
}

/* Moves a starting client on to LISTENING once it has printed its address. Never waits. */
static bool follow_start(qd_local_clients *local, int index, qd_error *err)
{
    static const char expected[] = QD_LISTENING_PREFIX "127.0.0.1:";
    client *c = &local->clients[index];
    char how[96], problem[192];
    int64_t port = 0;
    if (!read_line(c)) {
        if (qd_subprocess_ended(&c->process, how, sizeof how)) {
            snprintf(problem, sizeof problem, "%s while starting", how);
            return qd_local_blame(local, index, problem, err);
        }
        return qd_now_ms() <= c->deadline_ms ||
               qd_local_blame(local, index, "did not start to listen in time", err);
    }
    if (strncmp(c->line, expected, strlen(expected)) != 0 ||
        !qd_parse_integer(c->line + strlen(expected), 1, 65535, &port)) {
        snprintf(problem, sizeof problem, "printed '%s' instead of its address", c->line);
        return qd_local_blame(local, index, problem, err);
    }
    c->port = (int)port;
    c->phase = LISTENING;
    return true;
}

static bool await_address(qd_local_clients *local, int index, qd_probe_results *results,
                          qd_error *err)
{
    const client *c = &local->clients[index];
    for (; qd_interrupt_check(err) && follow_start(local, index, err); qd_sleep_ms(POLL_MS)) {
        qd_probe_result result = qd_probe_result_at("127.0.0.1", c->port);
        if (c->phase == LISTENING)
            return qd_probe_results_add(results, &result, err);
    }
    return false;
}

static void free_without_keeper(qd_local_clients *local)
{
    sem_destroy(&local->asked);
    sem_destroy(&local->forked);
    free(local);
}

static bool copy_launch(qd_local_clients *local, const qd_launch *launch, qd_error *err)
{
    local->launch = *launch;
    local->launch.program = local->program.text;
    local->launch.log_folder = local->log_folder.text;
    snprintf(local->token_entry, sizeof local->token_entry, QD_TOKEN_VARIABLE "=%s",
             launch->token->text);
    return qd_path_format(&local->program, err, "%s", launch->program) &&
           qd_path_format(&local->log_folder, err, "%s", launch->log_folder);
}

qd_local_clients *qd_local_start(const qd_launch *launch, qd_probe_results *results, qd_error *err)
{
    if (!qd_folder_make(launch->log_folder, err))
        return NULL;
    qd_local_clients *local =
        qd_alloc(1, sizeof *local + launch->devices.count * sizeof(client), err);
    if (!local)
        return NULL;
    sem_init(&local->asked, 0, 0);
    sem_init(&local->forked, 0, 0);
    int problem = pthread_create(&local->keeper, NULL, keep, local);
    if (problem) {
        free_without_keeper(local);
        qd_error_set(err, QD_FAILED, "cannot start a thread: %s", strerror(problem));
        return NULL;
    }
    bool ok = copy_launch(local, launch, err);
    for (int i = 0; ok && i < launch->devices.count; i++)
        ok = start_client(local, i, err);
    for (int i = 0; ok && i < launch->devices.count; i++)
        ok = await_address(local, i, results, err);
    if (ok)
        return local;
    qd_local_free(local);
    return NULL;
}

bool qd_local_ended(const qd_local_clients *local, int index, char *how, size_t how_size)
{
    if (!qd_subprocess_ended(&local->clients[index].process, how, how_size))
        return false;
    qd_subprocess_quote_log(&local->clients[index].process, how, how_size);
    return true;
}

void qd_local_restart(qd_local_clients *local, int index)
{
    client *c = &local->clients[index];
    qd_subprocess_kill(&c->process);
    c->phase = c->restarts < local->launch.most_restarts ? ENDING : GIVEN_UP;
    c->deadline_ms = qd_now_ms() + local->launch.start_limit_ms;
    if (c->phase == GIVEN_UP && c->restarts)
        qd_warn("local client %d is given up, after %d restarts without a checkpoint", index,
                c->restarts);
}

/* The new process waits for the old one's end, which frees its memory and its GPU. */
static bool follow_end(qd_local_clients *local, int index, qd_error *err)
{
    client *c = &local->clients[index];
    if (qd_subprocess_status(&c->process) < 0) {
        if (qd_now_ms() > c->deadline_ms) {
            qd_warn("local client %d is given up, since it does not end when it is killed", index);
            c->phase = GIVEN_UP;
        }
        return true;
    }
    qd_subprocess_release(&c->process);
    qd_info("starting local client %d again (%d of %d)", index, ++c->restarts,
            local->launch.most_restarts);
    return start_client(local, index, err);
}

bool qd_local_take_restarted(qd_local_clients *local, int index, qd_probe_result *address)
{
    const client *c = &local->clients[index];
    qd_error problem;
    if (c->phase == LISTENING || c->phase == GIVEN_UP)
        return false;
    if (!(c->phase == ENDING ? follow_end : follow_start)(local, index, &problem)) {
        qd_warn("%s", problem.message);
        qd_local_restart(local, index);
    }
    *address = qd_probe_result_at("127.0.0.1", c->port);
    return c->phase == LISTENING;
}

bool qd_local_is_restarting(const qd_local_clients *local)
{
    for (const client *c = local->clients; c < local->clients + local->launch.devices.count; c++)
        if (c->phase == ENDING || c->phase == STARTING)
            return true;
    return false;
}

void qd_local_credit(qd_local_clients *local, int index)
{
    local->clients[index].restarts = 0;
}

void qd_local_free(qd_local_clients *local)
{
    if (!local)
        return;
    client *end = local->clients + local->launch.devices.count;
    for (client *c = local->clients; c < end; c++)
        qd_subprocess_ask_to_end(&c->process);
    int64_t deadline_ms = qd_now_ms() + local->launch.stop_limit_ms;
    for (client *c = local->clients; c < end; c++) {
        while (qd_subprocess_status(&c->process) < 0 && qd_now_ms() < deadline_ms)
            qd_sleep_ms(POLL_MS);
        /* One that is stuck in a driver would be waited for without end. */
        if (c->phase != GIVEN_UP || qd_subprocess_status(&c->process) >= 0)
            qd_subprocess_release(&c->process);
    }
    local->task.index = -1;
    sem_post(&local->asked);
    pthread_join(local->keeper, NULL);
    free_without_keeper(local);
}
