/* The launcher: section. */
#pragma once

#include "common/config/settings.h"

/* The launcher's settings with the chosen preset applied. They own nothing. */
bool qd_launcher_resolve(qd_launcher_settings *settings, const qd_config *config, qd_error *err);

int qd_lines_count(const qd_lines *lines);
/* Copies line `index`, without its newline. False if there is none. */
bool qd_lines_at(const qd_lines *lines, int index, char *line, size_t line_size);

#define QD_TIME_PHRASE "a time such as 90m, 12h, 2d, 1h30m or 1-12:00:00"
/* A length of time, as QD_TIME_PHRASE has it. An error names place and key. */
bool qd_time_read(int *seconds, const qd_branch *given, const char *key, qd_error *err);
/* Appends a space and the time, or nothing for 0. */
void qd_time_write(int seconds, qd_bytes *out);
