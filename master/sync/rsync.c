#include "master/sync/rsync.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "master/clients/subprocess.h"
#include "master/launchers/shell.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Appends HOST:PATH/ as one word. The far rsync would take * ? [ in a source for a pattern. */
static void write_far_folder(const qd_route *route, qd_bytes *script)
{
    const char *path = route->far.text;
    qd_bytes word = {0};
    bool escapes = !route->push && strpbrk(path, "*?[");
    qd_bytes_printf(&word, "%s:%s", route->host, *path == '/' ? "" : "./");
    for (; *path; path++)
        qd_bytes_printf(&word, escapes && strchr("*?[\\", *path) ? "\\%c" : "%c", *path);
    qd_shell_quote(qd_bytes_text(&word), script);
    script->failed |= word.failed;
    qd_bytes_release(&word);
}

static void write_script(const qd_route *route, const char *options, qd_bytes *script)
{
    qd_shell_assign("ssh", route->ssh, script);
    qd_shell_assign("scratch", route->scratch, script);
    qd_shell_assign("near", route->near.text, script);
    qd_bytes_printf(script, "far=");
    write_far_folder(route, script);
    qd_bytes_printf(script,
                    "\nexec rsync --links --copy-unsafe-links --executability --times "
                    "--delay-updates --protect-args --mkpath --8-bit-output --from0 "
                    "--files-from=\"$scratch/names\" "
                    "--rsh=\"$ssh -o BatchMode=yes -o ConnectTimeout=10\" %s%s -- %s",
                    options, route->exclusions,
                    route->push ? "\"$near/\" \"$far/\"" : "\"$far/\" \"$near/\"");
}

static bool run_script(const qd_route *route, const qd_bytes *script, const qd_bytes *names,
                       qd_error *err)
{
    qd_subprocess rsync;
    qd_path list;
    const char *const arguments[] = {"/bin/sh", "-c", qd_bytes_text(script), NULL};
    if (!qd_bytes_check(script, err) || !qd_bytes_check(names, err) ||
        !qd_path_format(&list, err, "%s/names", route->scratch) ||
        !qd_file_write(list.text, names->data, names->size, err) ||
        !qd_subprocess_start(&rsync, arguments, (const char *const *)environ, NULL, err))
        return false;
    int status = -1;
    while (status < 0 && qd_interrupt_check(err)) {
        qd_bytes printed = {0};
        qd_sleep_ms(10);
        status = qd_subprocess_status(&rsync);
        qd_subprocess_read(&rsync, &printed);
        fputs(qd_bytes_text(&printed), stdout);
        qd_bytes_release(&printed);
    }
    qd_subprocess_end(&rsync, 2000);
    return status == 0 || (status > 0 && qd_fail(err, "rsync ended with status %d", status));
}

bool qd_rsync_copy(const qd_route *route, const char *options, const qd_bytes *names, qd_error *err)
{
    qd_bytes script = {0};
    write_script(route, options, &script);
    bool ok = names->size ? run_script(route, &script, names, err) : qd_bytes_check(names, err);
    qd_bytes_release(&script);
    return ok;
}

/* rsync prints a control character as \#OOO, in octal. */
static char *unescape(char *name)
{
    char *to = name;
    for (const char *from = name; *from; to++) {
        bool escaped = fnmatch("\\\\#[0-3][0-7][0-7]*", from, 0) == 0;
        *to = (char)(escaped ? (from[2] - '0') * 64 + (from[3] - '0') * 8 + from[4] - '0' : *from);
        from += escaped ? 5 : 1;
    }
    *to = '\0';
    return name;
}

/* A change is a slash, which begins no name, and then --itemize-changes's letters and the name. */
static void take_line(qd_differences *found, char *line)
{
    enum { LETTERS = 11 };
    static const char newer[] = " is newer";
    qd_difference difference = {0};
    if (*line == '/' && strlen(line) > LETTERS + 2 && line[1] != '.') {
        difference.kind = line[3] == '+' ? QD_ABSENT_AT_TARGET : QD_OLDER_AT_TARGET;
        difference.name = unescape(line + LETTERS + 2);
    } else if (fnmatch("[!/]* is newer", line, 0) == 0) {
        line[strlen(line) - strlen(newer)] = '\0';
        difference = (qd_difference){QD_NEWER_AT_TARGET, unescape(line)};
    } else {
        found->target_absent |= fnmatch("created directory *", line, 0) == 0;
        return;
    }
    qd_bytes_append(&found->list, &difference, sizeof difference);
}

bool qd_rsync_compare(qd_differences *found, const qd_route *route, const char *options,
                      const qd_bytes *names, qd_error *err)
{
    qd_bytes script = {0};
    qd_mapping printed = {0};
    qd_path path;
    *found = (qd_differences){0};
    if (!names->size)
        return qd_bytes_check(names, err);
    qd_bytes all = {0};
    qd_bytes_printf(&all, "--dry-run --update --info=skip --out-format='/%%i %%n' %s", options);
    write_script(route, qd_bytes_text(&all), &script);
    qd_bytes_printf(&script, " >\"$scratch/differences\"");
    bool ok = qd_bytes_check(&all, err) && run_script(route, &script, names, err) &&
              qd_path_format(&path, err, "%s/differences", route->scratch) &&
              qd_file_map(&printed, path.text, err);
    if (ok)
        qd_bytes_append(&found->text, printed.data, printed.size);
    for (char *rest = found->text.data; rest;)
        take_line(found, strsep(&rest, "\n"));
    qd_mapping_release(&printed);
    qd_bytes_release(&script);
    qd_bytes_release(&all);
    return ok && qd_bytes_check(&found->text, err) && qd_bytes_check(&found->list, err);
}

size_t qd_differences_count(const qd_differences *found)
{
    return found->list.size / sizeof(qd_difference);
}

const qd_difference *qd_difference_at(const qd_differences *found, size_t index)
{
    return (const qd_difference *)found->list.data + index;
}

void qd_differences_release(qd_differences *found)
{
    qd_bytes_release(&found->text);
    qd_bytes_release(&found->list);
}
