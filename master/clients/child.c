#include "master/clients/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3, QUOTED_LINES = 5, QUOTED_BYTES = 800 };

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

static _Noreturn void become(const char *const *arguments, const char *const *environment,
                             const int streams[STREAMS], pid_t parent, int report)
{
    /* A parent that died before the prctl sends no signal, hence the look at getppid. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setpgid(0, 0) == 0 &&
        take_streams(streams) && reset_signals())
        execve(arguments[0], (char *const *)arguments, (char *const *)environment);
    int problem = errno;
    _exit(write(report, &problem, sizeof problem) < 0 ? 126 : 127);
}

/* Returns once the program runs, with 0, or with the errno that kept it from running. */
static int fork_and_exec(pid_t *pid, const char *const *arguments, const char *const *environment,
                         const int streams[STREAMS])
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return errno;
    pid_t parent = getpid(), forked = fork();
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

bool qd_child_start(qd_child *child, const char *const *arguments, const char *const *environment,
                    const char *log, qd_error *err)
{
    *child = (qd_child){0};
    if (!qd_path_format(&child->log, err, "%s", log))
        return false;
    int log_file = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log_file < 0)
        return qd_fail(err, "cannot write %s: %s", log, strerror(errno));
    child->log_start = lseek(log_file, 0, SEEK_END);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC), output[2], problem = 0;
    if (nothing < 0 || pipe2(output, O_CLOEXEC) != 0) {
        problem = errno;
    } else {
        const int streams[STREAMS] = {nothing, output[1], log_file};
        problem = fork_and_exec(&child->pid, arguments, environment, streams);
        close(output[1]);
        if (problem)
            close(output[0]);
        else
            child->output = output[0];
    }
    if (nothing >= 0)
        close(nothing);
    close(log_file);
    return !problem || qd_fail(err, "cannot run %s: %s", arguments[0], strerror(problem));
}

/* Leaves an ended child unreaped, so that its id stays ours until the release. False if it is
 * gone already, as happens when SIGCHLD is ignored. */
static bool peek(const qd_child *child, siginfo_t *info)
{
    *info = (siginfo_t){0};
    return child->pid && waitid(P_PID, child->pid, info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool qd_child_ended(const qd_child *child, char *how, size_t how_size)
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
static const char *read_last_lines(const qd_child *child, char tail[QUOTED_BYTES + 1])
{
    ssize_t size = 0;
    int file = open(child->log.text, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        off_t end = lseek(file, 0, SEEK_END);
        size = pread(file, tail, QUOTED_BYTES, QD_MAX(child->log_start, end - QUOTED_BYTES));
        close(file);
    }
    size = QD_MAX(size, 0);
    while (size && tail[size - 1] == '\n')
        size--;
    tail[size] = '\0';
    for (int lines = 1; size > 0; size--)
        if (tail[size - 1] == '\n' && ++lines > QUOTED_LINES)
            break;
    return tail + size;
}

void qd_child_quote_log(const qd_child *child, char *message, size_t message_size)
{
    char tail[QUOTED_BYTES + 1];
    const char *lines = read_last_lines(child, tail);
    size_t used = strlen(message);
    snprintf(message + used, message_size - used, ". Its log, %s, %s%s", child->log.text,
             *lines ? "ends:\n" : "has nothing new", lines);
}

static void signal_group(const qd_child *child, int number)
{
    siginfo_t info;
    if (peek(child, &info))
        kill(-child->pid, number);
}

void qd_child_ask_to_end(const qd_child *child)
{
    signal_group(child, SIGTERM);
    signal_group(child, SIGCONT); /* a stopped process would not act on it */
}

void qd_child_release(qd_child *child)
{
    if (!child->pid)
        return;
    signal_group(child, SIGKILL);
    while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(child->output);
    child->pid = 0;
}
