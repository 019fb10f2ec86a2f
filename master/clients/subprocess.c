#include "master/clients/subprocess.h"

#include "common/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3, QUOTED_LINES = 5, QUOTED_BYTES = 800, MOST_PRINTED = 1 << 20 };

/* From here to exec, only async-signal-safe calls: the master has other threads. */
static bool take_streams(const int streams[STREAMS])
{
    /* If the master's own streams were closed, ours may sit at each other's numbers. */
    int moved[STREAMS];
    for (int i = 0; i < STREAMS; i++)
        moved[i] = fcntl(streams[i], F_DUPFD_CLOEXEC, STREAMS);
    for (int i = 0; i < STREAMS; i++)
        if (dup2(moved[i], i) < 0)
            return false;
#ifdef SYS_close_range
    /* Libraries may hold descriptors that would be inherited. Before Linux 5.11 they still are. */
    const unsigned close_on_exec = 1U << 2;
    syscall(SYS_close_range, STREAMS, ~0U, close_on_exec);
#endif
    return true;
}

static bool reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    return signal(SIGTERM, SIG_DFL) != SIG_ERR && signal(SIGPIPE, SIG_DFL) != SIG_ERR &&
           sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

/* It dies with `parent`, unless that is 0. */
static _Noreturn void become(const char *const *arguments, const char *const *environment,
                             const int streams[STREAMS], pid_t parent, int report)
{
    /* A parent that died before the prctl sends no signal, hence the look at getppid. */
    if ((!parent || (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)) &&
        setpgid(0, 0) == 0 && take_streams(streams) && reset_signals())
        execve(arguments[0], (char *const *)arguments, (char *const *)environment);
    int problem = errno;
    _exit(write(report, &problem, sizeof problem) < 0 ? 126 : 127);
}

/* Returns once the program runs, with 0, or with the errno that kept it from running. */
static int fork_and_exec(pid_t *pid, const char *const *arguments, const char *const *environment,
                         const int streams[STREAMS], bool tethered)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return errno;
    pid_t parent = tethered ? 0 : getpid(), forked = fork();
    if (forked == 0)
        become(arguments, environment, streams, parent, report[1]);
    int problem = forked < 0 ? errno : 0;
    close(report[1]);
    while (read(report[0], &problem, sizeof problem) < 0 && errno == EINTR)
        continue;
    close(report[0]);
    if (!problem)
        *pid = forked;
    else if (forked > 0)
        waitpid(forked, NULL, 0);
    return problem;
}

/* A tether is a socket, so that writing to a dead child raises no signal. */
static bool open_input(int ends[2], bool tethered)
{
    if (tethered)
        return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    ends[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return ends[0] >= 0;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

static bool start(qd_subprocess *child, const char *const *arguments,
                  const char *const *environment, const char *log, bool tethered, qd_error *err)
{
    *child = (qd_subprocess){0};
    if (!qd_path_format(&child->log, err, "%s", log ? log : "standard error"))
        return false;
    int log_file = log ? open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)
                       : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (log_file < 0)
        return qd_fail(err, "cannot write %s: %s", child->log.text, strerror(errno));
    child->log_start = log ? lseek(log_file, 0, SEEK_END) : 0;
    int input[2] = {-1, -1}, output[2] = {-1, -1}, problem = 0;
    if (!open_input(input, tethered) || pipe2(output, O_CLOEXEC) != 0) {
        problem = errno;
    } else {
        const int streams[STREAMS] = {input[0], output[1], log_file};
        problem = fork_and_exec(&child->pid, arguments, environment, streams, tethered);
    }
    close_if_open(input[0]);
    close_if_open(output[1]);
    close(log_file);
    child->input = input[1];
    child->output = output[0];
    if (!problem)
        return true;
    close_if_open(input[1]);
    close_if_open(output[0]);
    return qd_fail(err, "cannot run %s: %s", arguments[0], strerror(problem));
}

bool qd_subprocess_start(qd_subprocess *child, const char *const *arguments,
                         const char *const *environment, const char *log, qd_error *err)
{
    return start(child, arguments, environment, log, false, err);
}

bool qd_subprocess_start_tethered(qd_subprocess *child, const char *const *arguments,
                                  const char *log, qd_error *err)
{
    return start(child, arguments, (const char *const *)environ, log, true, err);
}

bool qd_subprocess_tell(const qd_subprocess *child, const char *text)
{
    size_t size = strlen(text);
    return child->pid &&
           send(child->input, text, size, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

void qd_subprocess_cut_tether(qd_subprocess *child)
{
    if (child->pid)
        close_if_open(child->input);
    child->input = -1;
}

void qd_subprocess_read(const qd_subprocess *child, qd_bytes *printed)
{
    char block[4096];
    struct pollfd watched = {.fd = child->output, .events = POLLIN};
    for (ssize_t size = 0; child->pid && printed->size < MOST_PRINTED && poll(&watched, 1, 0) > 0 &&
                           (size = read(child->output, block, sizeof block)) > 0;)
        qd_bytes_append(printed, block, (size_t)size);
}

/* Leaves an ended child unreaped, so that its id stays ours until the release. False if it is
 * gone already, as happens when SIGCHLD is ignored. */
static bool peek(const qd_subprocess *child, siginfo_t *info)
{
    *info = (siginfo_t){0};
    return child->pid && waitid(P_PID, child->pid, info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

int qd_subprocess_status(const qd_subprocess *child)
{
    siginfo_t info;
    if (!peek(child, &info))
        return 127;
    return info.si_pid ? info.si_status + (info.si_code == CLD_EXITED ? 0 : 128) : -1;
}

bool qd_subprocess_ended(const qd_subprocess *child, char *how, size_t how_size)
{
    siginfo_t info;
    if (!peek(child, &info))
        snprintf(how, how_size, "ended");
    else if (!info.si_pid)
        return false;
    else if (info.si_code == CLD_EXITED)
        snprintf(how, how_size, "exited with status %d", info.si_status);
    else
        snprintf(how, how_size, "was ended by signal %d (%s)", info.si_status,
                 strsignal(info.si_status));
    return true;
}

/* Reads the log's end into `tail`, and returns where its last few lines start. */
static const char *read_last_lines(const char *path, off_t start, char tail[QUOTED_BYTES + 1])
{
    ssize_t size = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        off_t end = lseek(file, 0, SEEK_END);
        size = pread(file, tail, QUOTED_BYTES, QD_MAX(start, end - QUOTED_BYTES));
        close(file);
    }
    /* ssh ends its own lines as a terminal wants them. */
    ssize_t read_size = size;
    size = 0;
    for (ssize_t i = 0; i < read_size; i++)
        if (tail[i] != '\r')
            tail[size++] = tail[i];
    while (size && tail[size - 1] == '\n')
        size--;
    tail[size] = '\0';
    for (int lines = 1; size > 0; size--)
        if (tail[size - 1] == '\n' && ++lines > QUOTED_LINES)
            break;
    return tail + size;
}

void qd_quote_log(const char *path, off_t start, char *message, size_t message_size)
{
    char tail[QUOTED_BYTES + 1];
    const char *lines = read_last_lines(path, start, tail);
    size_t used = strlen(message);
    snprintf(message + used, message_size - used, ". Its log, %s, %s%s", path,
             *lines ? "ends:\n" : "has nothing new", lines);
}

void qd_subprocess_quote_log(const qd_subprocess *child, char *message, size_t message_size)
{
    qd_quote_log(child->log.text, child->log_start, message, message_size);
}

static void signal_group(const qd_subprocess *child, int number)
{
    siginfo_t info;
    if (peek(child, &info))
        kill(-child->pid, number);
}

void qd_subprocess_ask_to_end(const qd_subprocess *child)
{
    signal_group(child, SIGTERM);
    signal_group(child, SIGCONT); /* a stopped process would not act on it */
}

void qd_subprocess_kill(const qd_subprocess *child)
{
    signal_group(child, SIGKILL);
}

void qd_subprocess_end(qd_subprocess *child, int limit_ms)
{
    qd_subprocess_ask_to_end(child);
    for (int64_t end_ms = qd_now_ms() + limit_ms;
         qd_subprocess_status(child) < 0 && qd_now_ms() < end_ms;)
        qd_sleep_ms(10);
    qd_subprocess_release(child);
}

void qd_subprocess_release(qd_subprocess *child)
{
    if (!child->pid)
        return;
    qd_subprocess_kill(child);
    while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(child->output);
    qd_subprocess_cut_tether(child);
    child->pid = 0;
}
