#include "common/gpu/self_test.h"

#include "kernels/conformance/suite.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Under the two minutes that a master gives a local client to start. */
enum { LIMIT_SECONDS = 100, CANNOT_RUN = 127 };

/* Only async-signal-safe calls: CUDA has threads. The alarm outlasts the exec. */
static _Noreturn void become(const char *const *arguments, int output)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(LIMIT_SECONDS);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execv(arguments[0], (char *const *)arguments);
    _exit(CANNOT_RUN);
}

void qd_self_test_start(qd_self_test *test, const char *client, int gpu)
{
    *test = (qd_self_test){.client = client};
    char device[24];
    snprintf(device, sizeof device, "cuda:%d", gpu);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        test->problem = errno;
        return;
    }
    FILE *output = fdopen(ends[0], "r");
    test->pid = output ? fork() : -1;
    if (test->pid == 0)
        become((const char *[]){client, "--self-test", "--device", device, NULL}, ends[1]);
    test->problem = errno;
    close(ends[1]);
    if (test->pid > 0)
        test->output = output;
    else if (output)
        fclose(output);
    else
        close(ends[0]);
}

static bool read_line(FILE *stream, char *line, int size)
{
    while (!fgets(line, size, stream)) {
        if (feof(stream) || errno != EINTR)
            return false;
        clearerr(stream);
    }
    line[strcspn(line, "\n")] = '\0';
    return true;
}

static bool explain(const qd_self_test *test, int status, const char *last_line, qd_error *err)
{
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return qd_fail(err, "it was not done in %d s; client --self-test has no such limit",
                       LIMIT_SECONDS);
    if (WIFSIGNALED(status))
        return qd_fail(err, "it died (%s) after '%s'", strsignal(WTERMSIG(status)), last_line);
    return *last_line ? qd_fail(err, "%s", last_line)
                      : qd_fail(err, "%s does not run", test->client);
}

bool qd_self_test_finish(qd_self_test *test, qd_error *err)
{
    if (!test->output)
        return qd_fail(err, "cannot start %s: %s", test->client, strerror(test->problem));
    char line[sizeof err->message], last_line[sizeof line] = "";
    bool passed = false, failed = false;
    while (!failed && read_line(test->output, line, sizeof line)) {
        passed |= strstr(line, QD_CONFORMANCE_PASSED) != NULL;
        failed = strstr(line, QD_CONFORMANCE_FAILED) == line;
        if (*line)
            memcpy(last_line, line, sizeof line);
    }
    if (failed)
        kill(test->pid, SIGKILL);
    fclose(test->output);
    int status = 0;
    while (waitpid(test->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (failed)
        return qd_fail(err, "%s", last_line + strlen(QD_CONFORMANCE_FAILED));
    return passed || explain(test, status, last_line, err);
}
