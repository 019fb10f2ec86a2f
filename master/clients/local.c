#include "master/clients/local.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/text.h"
#include "master/clients/child.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MS = 10 };

struct qd_local_clients {
    /* A child dies with the thread that forked it. So a thread of our own does that, and stays
     * until the end, whichever thread asked for the clients. */
    pthread_t keeper;
    sem_t forked, dismissed;
    int count, stop_limit_ms;
    qd_child children[];
};

typedef struct {
    qd_local_clients *local;
    const qd_launch *launch;
    qd_error *err;
    bool ok;
} keeper_task;

int qd_local_client_count(const char *device, int (*count_gpus)(void), int cells)
{
    if (cells == 1 || (strcmp(device, "auto") != 0 && strcmp(device, "cuda") != 0))
        return 1;
    int gpus = count_gpus();
    return QD_MAX(1, QD_MIN(gpus, cells));
}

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

static bool start_one(qd_child *child, const qd_launch *launch, int index,
                      const char *const *environment, qd_error *err)
{
    char gpu[24], threads[16];
    snprintf(gpu, sizeof gpu, "cuda:%d", index);
    snprintf(threads, sizeof threads, "%d", launch->threads);
    const char *device = launch->count > 1 ? gpu : launch->device;
    const char *arguments[8] = {launch->program, "--listen", "127.0.0.1:0", "--device", device};
    if (launch->threads) {
        arguments[5] = "--threads";
        arguments[6] = threads;
    }
    qd_path log;
    return qd_path_format(&log, err, "%s/client-%d.log", launch->log_folder, index) &&
           qd_child_start(child, arguments, environment, log.text, err);
}

static bool start_all(qd_local_clients *local, const qd_launch *launch, qd_error *err)
{
    char token_entry[sizeof QD_TOKEN_VARIABLE + sizeof launch->token->text];
    snprintf(token_entry, sizeof token_entry, QD_TOKEN_VARIABLE "=%s", launch->token->text);
    const char **environment = environment_with(token_entry, err);
    bool ok = environment;
    for (int i = 0; ok && i < local->count; i++)
        ok = start_one(&local->children[i], launch, i, environment, err);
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
    keeper_task *task = context;
    qd_local_clients *local = task->local;
    /* Signals are for the threads whose waits they should cut short. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    task->ok = start_all(local, task->launch, task->err);
    sem_post(&local->forked); /* the task is gone after this */
    await(&local->dismissed);
    return NULL;
}

bool qd_local_blame(const qd_local_clients *local, int index, const char *problem, qd_error *err)
{
    qd_error_set(err, QD_FAILED, "local client %d %s", index, problem);
    qd_child_quote_log(&local->children[index], err->message, sizeof err->message);
    return false;
}

/* Reads up to the newline, byte by byte: it is one short line. */
static bool await_line(const qd_local_clients *local, int index, int64_t deadline_ms, char *line,
                       size_t line_size, qd_error *err)
{
    const qd_child *child = &local->children[index];
    for (size_t used = 0; qd_interrupt_check(err);) {
        struct pollfd watched = {.fd = child->output, .events = POLLIN};
        if (poll(&watched, 1, 0) > 0 && read(child->output, &line[used], 1) == 1) {
            if (line[used] != '\n' && ++used < line_size - 1)
                continue;
            line[used] = '\0';
            return true;
        }
        char how[96], problem[128];
        if (qd_child_ended(child, how, sizeof how)) {
            snprintf(problem, sizeof problem, "%s while starting", how);
            return qd_local_blame(local, index, problem, err);
        }
        if (qd_now_ms() > deadline_ms)
            return qd_local_blame(local, index, "did not start to listen in time", err);
        qd_sleep_ms(POLL_MS);
    }
    return false;
}

static bool await_address(const qd_local_clients *local, int index, int64_t deadline_ms,
                          qd_survey *survey, qd_error *err)
{
    static const char expected[] = QD_LISTENING_PREFIX "127.0.0.1:";
    char line[128], problem[192];
    int64_t port = 0;
    if (!await_line(local, index, deadline_ms, line, sizeof line, err))
        return false;
    if (strncmp(line, expected, strlen(expected)) != 0 ||
        !qd_parse_integer(line + strlen(expected), 1, 65535, &port)) {
        snprintf(problem, sizeof problem, "printed '%s' instead of its address", line);
        return qd_local_blame(local, index, problem, err);
    }
    qd_sighting sighting = qd_sighting_at("127.0.0.1", (int)port);
    return qd_survey_add(survey, &sighting, err);
}

static void free_without_keeper(qd_local_clients *local)
{
    sem_destroy(&local->forked);
    sem_destroy(&local->dismissed);
    free(local);
}

qd_local_clients *qd_local_start(const qd_launch *launch, qd_survey *survey, qd_error *err)
{
    if (!qd_folder_make(launch->log_folder, err))
        return NULL;
    qd_local_clients *local = qd_alloc(1, sizeof *local + launch->count * sizeof(qd_child), err);
    if (!local)
        return NULL;
    local->count = launch->count;
    local->stop_limit_ms = launch->stop_limit_ms;
    sem_init(&local->forked, 0, 0);
    sem_init(&local->dismissed, 0, 0);
    keeper_task task = {.local = local, .launch = launch, .err = err};
    int problem = pthread_create(&local->keeper, NULL, keep, &task);
    if (problem) {
        free_without_keeper(local);
        qd_error_set(err, QD_FAILED, "cannot start a thread: %s", strerror(problem));
        return NULL;
    }
    await(&local->forked);

    bool ok = task.ok;
    int64_t deadline_ms = qd_now_ms() + launch->start_limit_ms;
    for (int i = 0; ok && i < local->count; i++)
        ok = await_address(local, i, deadline_ms, survey, err);
    if (ok)
        return local;
    qd_local_free(local);
    return NULL;
}

bool qd_local_ended(const qd_local_clients *local, int index, char *how, size_t how_size)
{
    if (!qd_child_ended(&local->children[index], how, how_size))
        return false;
    qd_child_quote_log(&local->children[index], how, how_size);
    return true;
}

void qd_local_free(qd_local_clients *local)
{
    if (!local)
        return;
    for (int i = 0; i < local->count; i++)
        qd_child_ask_to_end(&local->children[i]);
    int64_t deadline_ms = qd_now_ms() + local->stop_limit_ms;
    for (int i = 0; i < local->count; i++) {
        char how[96];
        while (!qd_child_ended(&local->children[i], how, sizeof how) && qd_now_ms() < deadline_ms)
            qd_sleep_ms(POLL_MS);
        qd_child_release(&local->children[i]);
    }
    sem_post(&local->dismissed);
    pthread_join(local->keeper, NULL);
    free_without_keeper(local);
}
