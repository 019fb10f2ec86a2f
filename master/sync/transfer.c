#include "master/sync/transfer.h"

#include "common/base/log.h"
#include "common/wire/json.h"
#include "master/checkpoint/ancestry.h"
#include "master/results/lock.h"
#include "master/results/own_paths.h"
#include "master/sweep/tables.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* A running master rewrites logs/status.json twice a second, and clocks differ a little. */
enum { LIVE_SECONDS = 60, MOST_KEPT_SHOWN = 10 };

#define NEVER_COPIED                                                                               \
    "--exclude='.quadrille-*' --exclude='runs.sqlite*' --exclude=logs/master.lock "                \
    "--exclude=logs/stop --exclude=checkpoint/next.part --exclude=best.part/ "                     \
    "--exclude=previous.part/"

/* A folder that holds a run at the near end. */
typedef struct {
    char *name; /* from the route's folders, with a final slash; or "" */
    bool at_both_ends, refused;
    qd_ancestry source_stands;
} run;

typedef struct {
    qd_route route;
    qd_transfer_options options;
    qd_path evidence; /* gets the far end's files that runs and tables are judged by */
    qd_differences differences;
    qd_bytes runs;
    qd_bytes added, replaced, users; /* lists of names */
    int refusals;
} transfer;

static void add_name(qd_bytes *names, const char *folder, const char *name)
{
    qd_bytes_printf(names, "%s%s%c", folder, name, '\0');
}

static bool has_file(const char *folder, const char *name)
{
    qd_error ignored;
    qd_path path;
    return qd_path_format(&path, &ignored, "%s/%s", folder, name) && qd_is_file(path.text);
}

/* Even one that was copied in part. */
static bool holds_run(const char *folder)
{
    return has_file(folder, "checkpoint/run.json") ||
           (has_file(folder, "config.yml") && has_file(folder, "scores.json"));
}

/* A path within a run, such as RUN/checkpoint/iteration-5, is taken from the run's folder. */
static bool widen_to_run(qd_route *route, qd_path *name, qd_error *err)
{
    enum { DEEPEST_IN_RUN = 2 };
    qd_path near = route->near, far = route->far, longer = *name;
    for (int up = 0; up < DEEPEST_IN_RUN && !holds_run(near.text); up++) {
        char *near_last = strrchr(near.text, '/'), *far_last = strrchr(far.text, '/');
        qd_path shorter = longer;
        if (!near_last || !far_last || strcmp(near_last, far_last) != 0)
            return true;
        if (!qd_path_format(&longer, err, "%s/%s", near_last + 1, shorter.text))
            return false;
        *near_last = *far_last = '\0';
    }
    if (holds_run(near.text)) {
        route->near = near;
        route->far = far;
        *name = longer;
    }
    return true;
}

static run *runs_end(const transfer *t)
{
    return (run *)(t->runs.data ? t->runs.data + t->runs.size : NULL);
}

/* The innermost that has been found. */
static run *run_around(const transfer *t, const char *name)
{
    run *found = NULL;
    for (run *r = (run *)t->runs.data; r < runs_end(t); r++)
        if (strncmp(name, r->name, strlen(r->name)) == 0 &&
            (!found || strlen(r->name) > strlen(found->name)))
            found = r;
    return found;
}

/* Notes each run folder on the way to `name`. */
static bool find_runs(transfer *t, const char *name, qd_error *err)
{
    const run *known = run_around(t, name);
    size_t first = known ? strlen(known->name) + 1 : 0;
    for (size_t length = first; length <= strlen(name); length++) {
        qd_path folder;
        if (length && name[length - 1] != '/')
            continue;
        if (!qd_path_format(&folder, err, "%s/%.*s", t->route.near.text, (int)length, name))
            return false;
        if (!holds_run(folder.text))
            continue;
        run found = {.name = strndup(name, length)};
        if (found.name)
            qd_bytes_append(&t->runs, &found, sizeof found);
        if (!found.name || t->runs.failed) {
            free(found.name);
            return qd_fail(err, "out of memory");
        }
    }
    return true;
}

static bool fetch_evidence(transfer *t, qd_error *err)
{
    static const char *const files[] = {"config.yml",  "scores.json",          "metrics.csv",
                                        "checkpoint/", "logs/metrics.journal", "logs/status.json"};
    qd_bytes names = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < qd_differences_count(&t->differences); i++) {
        const qd_difference *d = qd_difference_at(&t->differences, i);
        ok = find_runs(t, d->name, err);
        if (t->route.push && d->kind == QD_OLDER_AT_TARGET && qd_is_sweep_table_name(d->name))
            add_name(&names, "", d->name);
    }
    for (const run *r = (run *)t->runs.data; r < runs_end(t); r++)
        for (size_t i = 0; i < QD_COUNT(files); i++)
            add_name(&names, r->name, files[i]);
    qd_route back = t->route;
    back.push = false;
    back.near = t->evidence;
    back.exclusions = "";
    ok = ok && qd_path_remove(t->evidence.text, err) && qd_folder_make(t->evidence.text, err) &&
         (t->differences.target_absent ||
          qd_rsync_copy(&back, "--dirs --ignore-missing-args --exclude='*.safetensors'", &names,
                        err));
    qd_bytes_release(&names);
    return ok;
}

static bool seems_live(const char *folder)
{
    qd_error ignored;
    qd_path path;
    struct stat status;
    if (!qd_path_format(&path, &ignored, "%s/logs/status.json", folder) ||
        stat(path.text, &status) != 0 || time(NULL) - status.st_mtime > LIVE_SECONDS ||
        !qd_path_format(&path, &ignored, "%s/scores.json", folder))
        return false;
    cJSON *scores = qd_json_read_file(path.text, &ignored);
    const char *state = qd_json_text(scores, "state");
    bool running = state && strcmp(state, "running") == 0;
    cJSON_Delete(scores);
    return running;
}

/* NULL if the source may be copied over the target. */
static const char *objection_to(const transfer *t, const run *r, const char *near, const char *far)
{
    if (r->source_stands == QD_UNRELATED)
        return "the two ends hold different runs under that name. Move one of them away";
    if (r->source_stands == QD_DIVERGED)
        return "the run has been trained further at both ends, differently. Move one of them away";
    if (r->source_stands == QD_BEHIND)
        return NULL;
    if (t->route.push ? seems_live(far) : qd_run_folder_is_held(near))
        return t->route.push ? "a master is running in it there, or was a minute ago"
                             : "a master is running in it here";
    return NULL;
}

static bool judge(transfer *t, run *r, qd_error *err)
{
    qd_path near, far;
    if (!qd_path_format(&near, err, "%s/%s", t->route.near.text, r->name) ||
        !qd_path_format(&far, err, "%s/%s", t->evidence.text, r->name))
        return false;
    r->at_both_ends = holds_run(far.text);
    if (!r->at_both_ends)
        return true;
    r->source_stands =
        t->route.push ? qd_ancestry_of(near.text, far.text) : qd_ancestry_of(far.text, near.text);
    const char *objection = objection_to(t, r, near.text, far.text);
    r->refused = objection;
    t->refusals += r->refused;
    if (objection)
        qd_warn("%s is not copied: %s", near.text, objection);
    else if (r->source_stands == QD_BEHIND)
        qd_info("%s has come further %s, so it stays as it is", near.text,
                t->route.push ? "there" : "here");
    return true;
}

static bool is_own_table(const transfer *t, const char *name)
{
    qd_error ignored;
    qd_path path;
    return qd_path_format(&path, &ignored, "%s/%s",
                          t->route.push ? t->evidence.text : t->route.near.text, name) &&
           qd_is_sweep_table(path.text);
}

/* The list that the file goes on; NULL if it is left out. */
static qd_bytes *list_for(transfer *t, const qd_difference *d)
{
    const run *r = run_around(t, d->name);
    const char *within = r && r->at_both_ends ? d->name + strlen(r->name) : NULL;
    bool own = within && qd_is_own_path(within);
    if (within && (r->refused ||
                   (r->source_stands == QD_BEHIND && (own || d->name[strlen(d->name) - 1] == '/'))))
        return NULL;
    if (d->kind == QD_ABSENT_AT_TARGET)
        return &t->added;
    /* A later time does not make a run's file the later one. But users edit config.yml. */
    if (d->kind == QD_NEWER_AT_TARGET)
        return own && r->source_stands == QD_AHEAD && strcmp(within, "config.yml") != 0
                   ? &t->replaced
                   : NULL;
    return own || t->options.overwrite || qd_is_own_log(d->name) || is_own_table(t, d->name)
               ? &t->replaced
               : &t->users;
}

/* Those that differ only in their time are no trouble. */
static bool report_users_files(transfer *t, qd_error *err)
{
    qd_differences differing;
    int kept = 0;
    bool ok = qd_rsync_compare(&differing, &t->route, "--checksum", &t->users, err);
    for (size_t i = 0; ok && i < qd_differences_count(&differing); i++) {
        const qd_difference *d = qd_difference_at(&differing, i);
        if (d->kind == QD_OLDER_AT_TARGET && ++kept <= MOST_KEPT_SHOWN)
            qd_warn("%s/%s is not copied: it differs at the two ends", t->route.near.text, d->name);
    }
    if (kept)
        qd_warn("--overwrite replaces %d older file%s %s", kept, kept == 1 ? "" : "s",
                t->route.push ? "there" : "here");
    t->refusals += kept;
    qd_differences_release(&differing);
    return ok;
}

static bool plan(transfer *t, const char *name, qd_error *err)
{
    qd_bytes names = {0};
    add_name(&names, "", name);
    /* A pushed status.json would pass for that of a master there. */
    const char *options = t->route.push ? "--recursive --exclude=logs/status.json " NEVER_COPIED
                                        : "--recursive " NEVER_COPIED;
    bool ok = qd_rsync_compare(&t->differences, &t->route, options, &names, err) &&
              fetch_evidence(t, err);
    qd_bytes_release(&names);
    for (run *r = (run *)t->runs.data; ok && r < runs_end(t); r++)
        ok = judge(t, r, err);
    for (size_t i = 0; ok && i < qd_differences_count(&t->differences); i++) {
        const qd_difference *d = qd_difference_at(&t->differences, i);
        qd_bytes *list = list_for(t, d);
        size_t length = strlen(d->name);
        /* With its slash, rsync would copy a folder's contents too. */
        if (list && !qd_draft_target_length(d->name))
            qd_bytes_printf(list, "%.*s%c", (int)length - (d->name[length - 1] == '/'), d->name,
                            '\0');
    }
    return ok && report_users_files(t, err);
}

/* What is new goes first, so that no scores.json or mixture.yml names files that are yet to come.
 */
static bool copy(const transfer *t, qd_error *err)
{
    char options[96];
    for (int replaces = 0; replaces < 2; replaces++) {
        snprintf(options, sizeof options, "--hard-links --out-format=%%n%s%s",
                 replaces ? "" : " --ignore-existing", t->options.dry_run ? " --dry-run" : "");
        if (!qd_rsync_copy(&t->route, options, replaces ? &t->replaced : &t->added, err))
            return false;
    }
    return true;
}

bool qd_transfer(const qd_route *route, const char *name, qd_transfer_options options,
                 qd_error *err)
{
    transfer t = {.route = *route, .options = options};
    qd_path path;
    bool ok = qd_path_format(&path, err, "%s", name) && widen_to_run(&t.route, &path, err) &&
              qd_path_format(&t.evidence, err, "%s/evidence", route->scratch) &&
              plan(&t, path.text, err) && copy(&t, err);
    for (run *r = (run *)t.runs.data; r < runs_end(&t); r++)
        free(r->name);
    qd_bytes *lists[] = {&t.runs, &t.added, &t.replaced, &t.users};
    for (size_t i = 0; i < QD_COUNT(lists); i++)
        qd_bytes_release(lists[i]);
    qd_differences_release(&t.differences);
    return ok && (!t.refusals || qd_fail(err, "not everything was copied"));
}
