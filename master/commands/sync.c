#include "master/commands/commands.h"

#include "common/config/launcher.h"
#include "common/config/value.h"
#include "master/launchers/shell.h"
#include "master/rundir/lock.h"
#include "master/sync/transfer.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PUSH, PULL, HOST, REMOTE_DIR, EXCLUDE, OVERWRITE, CONFIG, SSH_COMMAND, DRY_RUN, HELP };

static const qd_flag flags[] = {
    [PUSH] = {"push", NULL, "copy the paths from here to each host", 0},
    [PULL] = {"pull", NULL, "copy the paths from each host to here", 0},
    [HOST] = {"host", "[USER@]HOST", "may be repeated; default: the config's launcher.hosts", 0},
    [REMOTE_DIR] = {"remote-dir", "DIR", "where relative paths start there; default: as here", 0},
    [EXCLUDE] = {"exclude", "PATTERN", "leave these out, such as checkpoint/; may be repeated", 0},
    [OVERWRITE] = {"overwrite", NULL, "replace older files that are not Quadrille's own, too", 0},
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
    qd_path scratch;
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

static void go_up(qd_path *path)
{
    qd_path copy = *path;
    snprintf(path->text, sizeof path->text, "%s", dirname(copy.text));
}

/* A path keeps its place: a relative one within the working directory, an absolute one as it is.
 * "." and ".." have another name at each end, so it is their contents that are copied. */
static bool copy_path(const request *r, const char *host, const char *path, qd_error *err)
{
    const char *base = r->values[REMOTE_DIR], *ssh = r->values[SSH_COMMAND];
    qd_route route = {.ssh = ssh ? ssh : r->launcher.ssh_command,
                      .host = host,
                      .push = r->values[PUSH],
                      .exclusions = qd_bytes_text(&r->exclusions),
                      .scratch = r->scratch.text};
    qd_path given;
    /* The far end starts in the home folder. */
    if (base && *base == '~' && (!base[1] || base[1] == '/'))
        base += 1 + strspn(base + 1, "/");
    if (!qd_bytes_check(&r->exclusions, err) || !qd_path_format(&given, err, "%s", path) ||
        !qd_path_absolute(&route.near, path, err) ||
        !(base && *path != '/' ? qd_path_format(&route.far, err, "%s/%s", *base ? base : ".", path)
                               : qd_path_format(&route.far, err, "%s", route.near.text)))
        return false;
    const char *name = basename(given.text);
    bool whole = strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
    if (!whole) {
        go_up(&route.near);
        go_up(&route.far);
    }
    return qd_transfer(&route, whole ? "." : name,
                       (qd_transfer_options){r->values[OVERWRITE], r->values[DRY_RUN]}, err);
}

/* A path that fails does not stop the others. */
static bool copy_with(const request *r, const char *host, bool *failed, qd_error *err)
{
    qd_info("%s %s", r->values[PUSH] ? "Pushing to" : "Pulling from", host);
    for (int i = 0; i < r->path_count; i++) {
        if (copy_path(r, host, r->paths[i], err))
            continue;
        if (err->code != QD_FAILED)
            return qd_wrap(err, "%s", r->paths[i]);
        qd_warn("%s: %s: %s", host, r->paths[i], err->message);
        *failed = true;
    }
    return true;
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

static bool copy_all(const request *r, qd_error *err)
{
    char host[256];
    int failures = 0, count = 0;
    for (; qd_lines_at(&r->launcher.hosts, count, host, sizeof host); count++) {
        bool failed = false;
        if (!copy_with(r, host, &failed, err))
            return false;
        failures += failed;
    }
    return !failures || qd_fail(err, "copying failed for %d of %d hosts", failures, count);
}

static bool copy_with_scratch(request *r, qd_error *err)
{
    const char *base = getenv("TMPDIR");
    qd_error ignored;
    if (!qd_path_format(&r->scratch, err, "%s/quadrille-sync-XXXXXX",
                        base && *base ? base : "/tmp"))
        return false;
    if (!mkdtemp(r->scratch.text))
        return qd_fail(err, "cannot make the folder %s: %s", r->scratch.text, strerror(errno));
    bool ok = copy_all(r, err);
    qd_path_remove(r->scratch.text, &ignored);
    return ok;
}

static bool synchronise(int argc, char **argv, qd_error *err)
{
    request r = {.paths = qd_alloc(argc, sizeof *r.paths, err)};
    bool ok = r.paths && qd_flags_parse(flags, argc, argv, take_flag, &r, err);
    if (ok && r.values[HELP])
        qd_command_print_help(&qd_command_sync, stdout);
    else
        ok = ok && check_request(&r, err) && load_launcher(&r, err) && copy_with_scratch(&r, err);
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
