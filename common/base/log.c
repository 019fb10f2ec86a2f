#include "common/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static qd_log_level lowest_shown = QD_LOG_INFO;
static FILE *file;
static char status[256];

void qd_log(qd_log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {"", "", "warning: ", "error: "};
    char line[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    /* Names from files and other machines must not steer the terminal. */
    for (char *c = line; *c; c++)
        if (((unsigned char)*c < ' ' && *c != '\n') || *c == 0x7F)
            *c = '?';

    pthread_mutex_lock(&lock);
    if (level >= lowest_shown)
        fprintf(stderr, "%s%s%s\n%s", *status ? ERASE_LINE : "", prefixes[level], line, status);
    if (file) {
        char stamp[32];
        struct tm local;
        time_t now = time(NULL);
        strftime(stamp, sizeof stamp, "%F %T", localtime_r(&now, &local));
        fprintf(file, "%s %s%s\n", stamp, prefixes[level], line);
        fflush(file);
    }
    pthread_mutex_unlock(&lock);
}

void qd_log_set_level(qd_log_level level)
{
    lowest_shown = level;
}

bool qd_log_open_file(const char *path, qd_error *err)
{
    FILE *opened = fopen(path, "ae");
    if (!opened)
        return qd_fail(err, "cannot write %s: %s", path, strerror(errno));
    pthread_mutex_lock(&lock);
    if (file)
        fclose(file);
    file = opened;
    pthread_mutex_unlock(&lock);
    return true;
}

bool qd_log_shows_status(void)
{
    return lowest_shown <= QD_LOG_INFO && isatty(STDERR_FILENO);
}

void qd_log_status(const char *line)
{
    if (!qd_log_shows_status())
        return;
    pthread_mutex_lock(&lock);
    if (strcmp(status, line) != 0) {
        snprintf(status, sizeof status, "%s", line);
        fprintf(stderr, ERASE_LINE "%s", status);
    }
    pthread_mutex_unlock(&lock);
}
