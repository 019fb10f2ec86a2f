#include "common/base/log.h"

#include "common/base/bytes.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { MOST_EARLY_BYTES = 1 << 20, MOST_WARNINGS = 100 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static qd_log_level lowest_shown = QD_LOG_INFO;
static FILE *file;
static char status[256];
static qd_bytes early;    /* the lines from before there was a file */
static qd_bytes warnings; /* each ends with a NUL */
static int warning_count;

static void write_to_file(const char *prefix, const char *line)
{
    char stamp[32];
    struct tm local;
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%F %T", localtime_r(&now, &local));
    if (file) {
        fprintf(file, "%s %s%s\n", stamp, prefix, line);
        fflush(file);
    } else if (early.size < MOST_EARLY_BYTES) {
        qd_bytes_printf(&early, "%s %s%s\n", stamp, prefix, line);
    }
}

static void remember(const char *line)
{
    for (size_t at = 0; at < warnings.size; at += strlen(warnings.data + at) + 1)
        if (strcmp(warnings.data + at, line) == 0)
            return;
    if (warning_count > MOST_WARNINGS)
        return;
    if (warning_count++ == MOST_WARNINGS)
        line = "there are further warnings, which only the log has";
    qd_bytes_append(&warnings, line, strlen(line) + 1);
}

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
    write_to_file(prefixes[level], line);
    if (level == QD_LOG_WARNING)
        remember(line);
    pthread_mutex_unlock(&lock);
}

int qd_warning_count(void)
{
    pthread_mutex_lock(&lock);
    int count = warning_count;
    pthread_mutex_unlock(&lock);
    return count;
}

cJSON *qd_warnings_to_json(void)
{
    cJSON *list = cJSON_CreateArray();
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at < warnings.size; at += strlen(warnings.data + at) + 1)
        cJSON_AddItemToArray(list, cJSON_CreateString(warnings.data + at));
    pthread_mutex_unlock(&lock);
    return list;
}

void qd_warnings_add(const cJSON *list)
{
    pthread_mutex_lock(&lock);
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next)
        if (cJSON_IsString(item))
            remember(item->valuestring);
    pthread_mutex_unlock(&lock);
}

void qd_warnings_forget(void)
{
    pthread_mutex_lock(&lock);
    qd_bytes_release(&warnings);
    warning_count = 0;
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
    fputs(qd_bytes_text(&early), file);
    fflush(file);
    qd_bytes_release(&early);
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
