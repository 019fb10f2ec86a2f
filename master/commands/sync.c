#include "master/commands/commands.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/config/launcher.h"
#include "common/config/value.h"
#include "master/clients/child.h"
#include "master/launchers/shell.h"
#include "master/results/lock.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PUSH, PULL, HOST, REMOTE_DIR, EXCLUDE, CONFIG, SSH_COMMAND, DRY_RUN, HELP };

static const qd_flag flags[] = {
    [PUSH] = {"push", NULL, "copy the paths from here to each host", 0},
    [PULL] = {"pull", NULL, "copy the paths from each host to here", 0},
    [HOST] = {"host", "[USER@]HOST", "may be repeated; default: the config's launcher.hosts", 0},
    [REMOTE_DIR] = {"remote-dir", "DIR", "where relative paths start there; default: as here", 0},
    [EXCLUDE] = {"exclude", "PATTERN", "leave these out, such as checkpoint/; may be repeated", 0},
    [CONFIG] = {"config", "FILE", "gives launcher.hosts and launcher.ssh_command", 'f'},
    [SSH_COMMAND] = {"ssh-command", "COMMAND", "in place of launcher.ssh_command", 0},
    [DRY_RUN] = {"dry-run", NULL, "list what would be copied", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {.value = "PATH"},
};

extern const qd_master_command qd_command_sync;

typedef struct {
    const char *values[HELP + 1]; /* "" for a flag that takes none */
    const char **paths;
    int path_count;
    qd_bytes hosts, exclusions; /* as YAML, and as shell words */
    qd_launcher_settings launcher;
} request;

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    if (flag == QD_OPERAND) {
        r->paths[r->path_count++] = value;
        return *value || qd_reject(err, "a path is empty");
    }
    r->values[flag] = value ? value : "";
    if (flag == HOST) {
        qd_bytes_printf(&r->hosts, r->hosts.size ? ", " : "launcher.hosts=[");
        qd_text_write(r->values[flag], &r->hosts);
    } else if (flag == EXCLUDE) {
        qd_bytes_printf(&r->exclusions, " --exclude=");
        qd_shell_quote(r->values[flag], &r->exclusions);
    }
    return true;
}

static bool load_launcher(request *r, qd_error *err)
{
    qd_config config = {0};
    int overrides = r->hosts.size > 0;
    qd_bytes_printf(&r->hosts, "]");
    bool ok = qd_config_load(&config, r->values[CONFIG], &(const char *){qd_bytes_text(&r->hosts)},
                             overrides, err);
    qd_lines given = config.launcher.hosts;
    ok = ok && qd_launcher_resolve(&r->launcher, &config, err);
    if (overrides)
        r->launcher.hosts = given;
    qd_config_release(&config);
    return ok && (*r->launcher.hosts.text ||
                  qd_reject(err, "give a --host, or a --config that has launcher.hosts"));
}

/* Appends HOST:PATH as one word. The far rsync would take * ? [ in a source for a pattern. */
static void write_far_path(const char *host, const char *path, bool is_source, qd_bytes *script)
{
    qd_bytes word = {0};
    bool escapes = is_source && strpbrk(path, "*?[");
    qd_bytes_printf(&word, "%s:%s", host, *path == '/' ? "" : "./");
    for (; *path; path++)
        qd_bytes_printf(&word, escapes && strchr("*?[\\", *path) ? "\\%c" : "%c", *path);
    qd_shell_quote(qd_bytes_text(&word), script);
    script->failed |= word.failed;
    qd_bytes_release(&word);
}

/* Without a final slash on the source, rsync puts a file and a folder alike into the target. But
 * "." and ".." have another name at each end, so it is their contents that are copied. */
static bool shape_ends(const char *path, qd_path *source, qd_path *target, qd_error *err)
{
    qd_path given, from = *source, to = *target;
    if (!qd_path_format(&given, err, "%s", path))
        return false;
    const char *name = basename(given.text);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return qd_path_format(source, err, "%s/", from.text);
    for (size_t length = strlen(source->text); length > 1 && source->text[length - 1] == '/';)
        source->text[--length] = '\0';
    return qd_path_format(target, err, "%s/", dirname(to.text));
}

/* A path keeps its place: a relative one within the working directory, an absolute one as it is. */
static bool write_command(const request *r, const char *host, const char *path, qd_bytes *script,
                          qd_error *err)
{
    const char *base = r->values[REMOTE_DIR], *ssh = r->values[SSH_COMMAND];
    qd_path near, far;
    /* The far end starts in the home folder. */
    if (base && *base == '~' && (!base[1] || base[1] == '/'))
        base += 1 + strspn(base + 1, "/");
    if (!qd_path_absolute(&near, path, err) ||
        !(base && *path != '/' ? qd_path_format(&far, err, "%s/%s", *base ? base : ".", path)
                               : qd_path_format(&far, err, "%s", near.text)))
        return false;
    if (!shape_ends(path, r->values[PUSH] ? &near : &far, r->values[PUSH] ? &far : &near, err))
        return false;

    qd_shell_assign("ssh", ssh ? ssh : r->launcher.ssh_command, script);
    qd_bytes_printf(script,
                    "exec rsync --recursive --links --copy-unsafe-links --executability --times "
                    "--hard-links --update --delay-updates --protect-args --mkpath "
                    "--out-format=%%n%s --rsh=\"$ssh -o BatchMode=yes -o ConnectTimeout=10\" "
                    "--exclude='.quadrille-*' --exclude='runs.sqlite*' --exclude=logs/master.lock "
                    "--exclude=logs/stop%s -- ",
                    r->values[DRY_RUN] ? " --dry-run" : "", qd_bytes_text(&r->exclusions));
    if (r->values[PULL])
        write_far_path(host, far.text, true, script);
    else
        qd_shell_quote(near.text, script);
    qd_bytes_printf(script, " ");
    if (r->values[PUSH])
        write_far_path(host, far.text, false, script);
    else
        qd_shell_quote(near.text, script);
    return qd_bytes_check(script, err);
}

/* rsync's complaints go straight to the user. */
static bool run_rsync(const char *script, qd_error *err)
{
    qd_child rsync;
    const char *const arguments[] = {"/bin/sh", "-c", script, NULL};
    if (!qd_child_start(&rsync, arguments, (const char *const *)environ, NULL, err))
        return false;
    int status = -1;
    while (status < 0 && qd_interrupt_check(err)) {
        qd_bytes printed = {0};
        qd_sleep_ms(10);
        status = qd_child_status(&rsync);
        qd_child_read(&rsync, &printed);
        fputs(qd_bytes_text(&printed), stdout);
        qd_bytes_release(&printed);
    }
    qd_child_end(&rsync, 2000);
    return status == 0 || (status > 0 && qd_fail(err, "rsync ended with status %d", status));
}

static bool copy_with(const request *r, const char *host, qd_error *err)
{
    bool ok = true;
    qd_info("%s %s", r->values[PUSH] ? "Pushing to" : "Pulling from", host);
    for (int i = 0; ok && i < r->path_count; i++) {
        qd_bytes script = {0};
        ok = (write_command(r, host, r->paths[i], &script, err) && run_rsync(script.data, err)) ||
             qd_wrap(err, "%s", r->paths[i]);
        qd_bytes_release(&script);
    }
    return ok;
}

static bool check_request(const request *r, qd_error *err)
{
    if (!r->values[PUSH] == !r->values[PULL] || !r->path_count)
        return qd_reject(err, "give --push or --pull, and the paths to copy");
    for (int i = 0; i < r->path_count; i++) {
        if (r->values[PUSH] && access(r->paths[i], R_OK) != 0)
            return qd_reject(err, "cannot read %s", r->paths[i]);
        if (r->values[PULL] && qd_run_folder_is_held(r->paths[i]))
            return qd_reject(err, "a master is running in %s", r->paths[i]);
    }
    return true;
}

static bool copy_all(request *r, qd_error *err)
{
    char host[256];
    int failures = 0, count = 0;
    if (!check_request(r, err) || !load_launcher(r, err))
        return false;
    for (; qd_lines_at(&r->launcher.hosts, count, host, sizeof host); count++) {
        if (copy_with(r, host, err))
            continue;
        if (err->code != QD_FAILED)
            return false;
        qd_warn("%s: %s", host, err->message);
        failures++;
    }
    return !failures || qd_fail(err, "copying failed for %d of %d hosts", failures, count);
}

static bool synchronise(int argc, char **argv, qd_error *err)
{
    request r = {.paths = qd_alloc(argc, sizeof *r.paths, err)};
    bool ok = r.paths && qd_flags_parse(flags, argc, argv, take_flag, &r, err);
    if (ok && r.values[HELP])
        qd_command_print_help(&qd_command_sync, stdout);
    else
        ok = ok && copy_all(&r, err);
    qd_bytes_release(&r.hosts);
    qd_bytes_release(&r.exclusions);
    free(r.paths);
    return ok;
}

const qd_master_command qd_command_sync = {
    .name = "sync",
    .arguments = "(--push | --pull) [FLAGS] PATH...",
    .summary = "Copies data and run folders to or from other computers, through rsync.",
    .flags = flags,
    .run = synchronise,
};
