#include "master/launchers/shell.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "master/clients/subprocess.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RUN_LIMIT_MS = 120000, POLL_MS = 5 };

void qd_shell_quote(const char *text, qd_bytes *script)
{
    const char *end = text;
    while (isalnum((unsigned char)*end) || (*end && strchr("_-./:@,", *end)))
        end++;
    if (*text && !*end) {
        qd_bytes_printf(script, "%s", text);
        return;
    }
    qd_bytes_printf(script, "'");
    for (; *text; text++)
        qd_bytes_printf(script, *text == '\'' ? "'\\''" : "%c", *text);
    qd_bytes_printf(script, "'");
}

void qd_shell_assign(const char *name, const char *text, qd_bytes *script)
{
    qd_bytes_printf(script, "%s=", name);
    qd_shell_quote(text, script);
    qd_bytes_printf(script, "\n");
}

bool qd_shell_run(const qd_bytes *script, const char *log, qd_bytes *printed, qd_error *err)
{
    qd_subprocess shell;
    const char *const arguments[] = {"/bin/sh", "-c", qd_bytes_text(script), NULL};
    if (!qd_bytes_check(script, err) ||
        !qd_subprocess_start(&shell, arguments, (const char *const *)environ, log, err))
        return false;
    int64_t deadline_ms = qd_now_ms() + RUN_LIMIT_MS;
    int status = -1;
    while (status < 0 && qd_interrupt_check(err) && qd_now_ms() < deadline_ms) {
        qd_sleep_ms(POLL_MS);
        status = qd_subprocess_status(&shell);
        qd_subprocess_read(&shell, printed);
    }
    if (status != 0 && qd_interrupt_check(err)) {
        qd_error_set(err, QD_FAILED, "the command %s", status < 0 ? "took too long" : "failed");
        qd_subprocess_quote_log(&shell, err->message, sizeof err->message);
    }
    qd_subprocess_release(&shell);
    return status == 0 && qd_bytes_check(printed, err);
}
