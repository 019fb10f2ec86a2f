/* Lines for people, on standard error and in an optional file. Safe from any thread. */
#pragma once

#include "kernels/error.h"

#include <cjson/cJSON.h>

typedef enum { QD_LOG_DEBUG, QD_LOG_INFO, QD_LOG_WARNING, QD_LOG_ERROR } qd_log_level;

QD_PRINTF(2) void qd_log(qd_log_level level, const char *format, ...);
#define qd_debug(...) qd_log(QD_LOG_DEBUG, __VA_ARGS__)
#define qd_info(...) qd_log(QD_LOG_INFO, __VA_ARGS__)
#define qd_warn(...) qd_log(QD_LOG_WARNING, __VA_ARGS__)

/* The lowest level that reaches standard error; QD_LOG_INFO at first. */
void qd_log_set_level(qd_log_level level);
/* Appends every line to a file too, with its time: the earlier ones as well. */
bool qd_log_open_file(const char *path, qd_error *err);

/* The process's first hundred different warnings, as a list of texts. */
cJSON *qd_warnings_to_json(void);
int qd_warning_count(void);
/* Takes such a list among them, without logging it again. Accepts NULL. */
void qd_warnings_add(const cJSON *list);
void qd_warnings_forget(void);

/* On a terminal, keeps a line below the log until the next call; "" removes it. */
void qd_log_status(const char *line);
/* Whether such a line would be shown. */
bool qd_log_shows_status(void);
