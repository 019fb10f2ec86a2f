#include "tests/bench/process.h"

#include "common/base/interrupt.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

bool qd_process_await(const qd_subprocess *child, const char *name, qd_bytes *output,
                      qd_watcher *watch, void *context, qd_error *err)
{
    for (bool open = true; open;) {
        if (qd_interrupted()) {
            qd_error_set(err, QD_INTERRUPTED, "interrupted");
            return false;
        }
        if (watch)
            watch(context);
        if (poll(&(struct pollfd){child->output, POLLIN}, 1, 20) > 0) {
            char text[1024];
            ssize_t size = read(child->output, text, sizeof text);
            open = size > 0;
            if (open)
                qd_bytes_append(output, text, size);
        }
    }
    siginfo_t end;
    if (waitid(P_PID, child->pid, &end, WEXITED | WNOWAIT) == 0 && end.si_code == CLD_EXITED &&
        end.si_status == 0)
        return qd_bytes_check(output, err);
    char how[128] = "was lost";
    qd_subprocess_ended(child, how, sizeof how);
    qd_error_set(err, QD_FAILED, "%s %s", name, how);
    qd_subprocess_quote_log(child, err->message, sizeof err->message);
    return false;
}

double qd_process_bytes(const qd_subprocess *child, const char *field)
{
    char line[256];
    double bytes = 0;
    snprintf(line, sizeof line, "/proc/%d/status", (int)child->pid);
    FILE *status = fopen(line, "re");
    if (!status)
        return 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            bytes = 1024 * strtod(line + strlen(field) + 1, NULL);
    fclose(status);
    return bytes;
}

double qd_released_core_seconds(void)
{
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           1e-6 * (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}
