/* Writing shell scripts in which users' text stays text, and running them. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/file.h"

/* Appends the text as one word. */
void qd_shell_quote(const char *text, qd_bytes *script);
/* Appends a line NAME=TEXT. */
void qd_shell_assign(const char *name, const char *text, qd_bytes *script);

/* Runs the script in /bin/sh for at most two minutes, and appends what it prints to `printed`. What
 * it says on standard error is appended to `log`, and quoted if it fails. Heeds qd_interrupted. */
bool qd_shell_run(const qd_bytes *script, const char *log, qd_bytes *printed, qd_error *err);
