#include "master/sync/transfer.h"

#include "common/base/json.h"
#include "common/base/log.h"
#include "master/rundir/ancestry.h"
#include "master/rundir/derived.h"
#include "master/rundir/folder.h"
#include "master/rundir/lock.h"
#include "master/rundir/own_files.h"
#include "master/rundir/own_paths.h"
#include "master/rundir/result.h"
#include "master/sweep/tables.h"
#include "master/sync/contents.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* A running master rewrites logs/status.json twice a second, and clocks differ a little. */
enum { LIVE_SECONDS = 60, MOST_KEPT_SHOWN = 10 };

#define NEVER_COPIED                                                                               \
    "--exclude='.quadrille-*' --exclude='runs.sqlite*' --exclude=logs/master.lock "                \
    "--exclude=logs/stop --exclude=checkpoint/next.part --exclude=best.part/ "                     \
    "--exclude=previous.part/ --exclude=history/next.part"

/* A folder that holds a run at the near end. */
typedef struct {
    char *name; /* from the route's folders, with a final slash; or "" */
    bool at_both_ends, refused;
    bool withholds; /* the target keeps real samples out, and the source does not */
    bool of_images;
    qd_ancestry source_stands;
} run;

typedef struct {
    qd_route route;
    qd_transfer_options options;
    qd_path evidence; /* gets the far end's files that runs and tables are judged by */
    qd_differences differences;
    qd_bytes runs;
    qd_bytes added, replaced, users; /* lists of names */
    qd_bytes edited, configs;        /* those to keep aside first; and to get real_samples: false */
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
           (has_file(folder, "config.yml") && qd_run_folder_has_scores(folder));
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

/* The ends' files as they can be read here. */
static const char *target_of(const transfer *t)
{
    return t->route.push ? t->evidence.text : t->route.near.text;
}

static const char *source_of(const transfer *t)
{
    return t->route.push ? t->route.near.text : t->evidence.text;
}

/* Of the path of the folder that holds the log's logs/, with its slash. */
static int owner_length(const char *log)
{
    return (int)(strrchr(log, '/') - log - strlen("logs"));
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
        run *r = run_around(t, d->name);
        /* A table's mixture has only one picture. */
        if (r && qd_is_own_mixture_path(d->name + strlen(r->name)))
            r->of_images |= strstr(d->name + strlen(r->name), "/mixture-2.") != NULL;
        if (d->kind == QD_ABSENT_AT_TARGET)
            continue;
        if (t->route.push && qd_is_own_log(d->name))
            qd_bytes_printf(&names, "%1$.*2$s" QD_TRIALS_TABLE "%3$c%1$.*2$slogs/trial.json%3$c",
                            d->name, owner_length(d->name), '\0');
        if (qd_is_own_log(d->name) ||
            (t->route.push && (qd_is_sweep_table_name(d->name) ||
                               (r && qd_is_own_file(QD_RUN_FILES, d->name + strlen(r->name))))))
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
          qd_rsync_copy(&back, "--recursive --ignore-missing-args --exclude='*.safetensors'",
                        &names, err));
    qd_bytes_release(&names);
    return ok;
}

static bool seems_live(const char *folder)
{
    qd_error ignored;
    qd_path path;
    struct stat status;
    if (!qd_path_format(&path, &ignored, "%s/logs/status.json", folder) ||
        stat(path.text, &status) != 0 || time(NULL) - status.st_mtime > LIVE_SECONDS)
        return false;
    cJSON *scores = qd_scores_read(folder, &ignored);
    bool running = qd_scores_say(scores, "running");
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
    else
        r->withholds = !qd_allows_real_samples(t->route.push ? far.text : near.text) &&
                       qd_allows_real_samples(t->route.push ? near.text : far.text);
    if (r->withholds)
        qd_info("%s keeps real samples out %s, so its page, events and plots are not copied; "
                "`master report` rebuilds the page and events",
                near.text, t->route.push ? "there" : "here");
    return true;
}

static bool is_table_at(const char *end, const char *name)
{
    qd_error ignored;
    qd_path path;
    return qd_path_format(&path, &ignored, "%s/%s", end, name) && qd_is_sweep_table(path.text);
}

/* Outside a run, a log is replaced if it is a sweep's or a trial's, or if nothing is lost. */
static bool is_replaceable_log(const transfer *t, const char *name)
{
    qd_error ignored;
    qd_path owner, path;
    if (!qd_is_own_log(name) ||
        !qd_path_format(&owner, &ignored, "%s/%.*s", target_of(t), owner_length(name), name) ||
        !qd_path_format(&path, &ignored, "%slogs/trial.json", owner.text))
        return false;
    cJSON *record = qd_json_read_file(path.text, &ignored);
    bool of_trial = qd_json_item(record, "setting") && qd_json_item(record, "commit");
    cJSON_Delete(record);
    return of_trial || is_table_at(owner.text, QD_TRIALS_TABLE) ||
           qd_is_continued(target_of(t), source_of(t), name);
}

/* For a file that has the name of one of the run's. */
static qd_bytes *list_in_run(transfer *t, const run *r, const qd_difference *d)
{
    const char *within = d->name + strlen(r->name);
    bool is_config = strcmp(within, "config.yml") == 0, newer = d->kind == QD_NEWER_AT_TARGET;
    qd_error ignored;
    qd_path target, source;
    if (r->source_stands == QD_BEHIND ||
        (r->withholds && qd_shows_real_samples(within, r->of_images)))
        return NULL;
    if (d->kind == QD_ABSENT_AT_TARGET)
        return &t->added;
    if (!qd_path_format(&target, &ignored, "%s/%s", target_of(t), r->name) ||
        !qd_path_format(&source, &ignored, "%s/%s", source_of(t), r->name) ||
        !qd_is_own_in_run(target.text, within))
        return newer ? NULL : t->options.overwrite ? &t->replaced : &t->users;
    bool edited = qd_is_edited(target.text, source.text, within);
    /* A later time does not make a run's file the later one. But users edit config.yml. */
    if (newer && (r->source_stands != QD_AHEAD || (is_config && edited)))
        return NULL;
    if (edited)
        add_name(&t->edited, "", d->name);
    return is_config && r->withholds ? &t->configs : &t->replaced;
}

/* The list that the file goes on; NULL if it is left out. */
static qd_bytes *list_for(transfer *t, const qd_difference *d)
{
    const run *r = run_around(t, d->name);
    if (r && (r->refused || (r->source_stands == QD_BEHIND && d->name[strlen(d->name) - 1] == '/')))
        return NULL;
    if (r && r->at_both_ends && qd_is_own_path(d->name + strlen(r->name)))
        return list_in_run(t, r, d);
    if (d->kind != QD_OLDER_AT_TARGET)
        return d->kind == QD_ABSENT_AT_TARGET ? &t->added : NULL;
    return t->options.overwrite || is_replaceable_log(t, d->name) ||
                   is_table_at(target_of(t), d->name)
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
        if (list && !qd_atomic_file_target_length(d->name))
            qd_bytes_printf(list, "%.*s%c", (int)length - (d->name[length - 1] == '/'), d->name,
                            '\0');
    }
    return ok && report_users_files(t, err);
}

/* Pushes a file from among the evidence. With `sent`, only if the target has none of that name. */
static bool send_back(const transfer *t, const char *name, bool *sent, qd_error *err)
{
    qd_route route = t->route;
    qd_bytes names = {0};
    qd_differences absent = {0};
    route.near = t->evidence;
    route.exclusions = "";
    add_name(&names, "", name);
    bool ok = !sent || qd_rsync_compare(&absent, &route, "--ignore-existing", &names, err);
    if (sent)
        *sent = qd_differences_count(&absent);
    ok = ok && qd_rsync_copy(&route, sent ? "--ignore-existing" : "--ignore-times", &names, err);
    qd_differences_release(&absent);
    qd_bytes_release(&names);
    return ok;
}

static bool keep_aside(const transfer *t, const char *name, qd_error *err)
{
    qd_path path, kept;
    const char *kept_name = kept.text + strlen(target_of(t)) + 1;
    bool sent = !t->route.push;
    do {
        if (!qd_path_format(&path, err, "%s/%s", target_of(t), name) ||
            !qd_derived_set_aside(path.text, &kept, err) ||
            (!sent && !send_back(t, kept_name, &sent, err)))
            return false;
    } while (!sent);
    qd_warn("%s may have been edited %s, so it is kept as %s", name,
            t->route.push ? "there" : "here", kept_name);
    return true;
}

static bool copy_config_without_samples(const transfer *t, const char *name, qd_error *err)
{
    qd_path source, folder;
    qd_config config = {0};
    bool ok = qd_path_format(&source, err, "%s/%s", source_of(t), name) &&
              qd_path_format(&folder, err, "%s/%s", target_of(t), run_around(t, name)->name) &&
              qd_config_load(&config, source.text, (const char *[]){"report.real_samples=false"}, 1,
                             err) &&
              qd_run_folder_save_config(folder.text, &config, err) &&
              (!t->route.push || send_back(t, name, NULL, err));
    qd_config_release(&config);
    return ok;
}

static bool for_each(const transfer *t, const qd_bytes *names,
                     bool (*change)(const transfer *, const char *, qd_error *), qd_error *err)
{
    bool ok = qd_bytes_check(names, err);
    for (size_t at = 0; ok && at < names->size; at += strlen(names->data + at) + 1)
        if (!t->options.dry_run)
            ok = change(t, names->data + at, err);
    return ok;
}

static bool copy_list(const transfer *t, const qd_bytes *names, const char *more, qd_error *err)
{
    char options[96];
    snprintf(options, sizeof options, "--hard-links --out-format=%%n%s%s", more,
             t->options.dry_run ? " --dry-run" : "");
    return qd_rsync_copy(&t->route, options, names, err);
}

/* What is new goes first, so that no scores.json or mixture.yml names files that are yet to come.
 */
static bool copy(const transfer *t, qd_error *err)
{
    return copy_list(t, &t->added, " --ignore-existing", err) &&
           for_each(t, &t->edited, keep_aside, err) &&
           for_each(t, &t->configs, copy_config_without_samples, err) &&
           copy_list(t, &t->replaced, "", err);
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
    qd_bytes *lists[] = {&t.runs, &t.added, &t.replaced, &t.users, &t.edited, &t.configs};
    for (size_t i = 0; i < QD_COUNT(lists); i++)
        qd_bytes_release(lists[i]);
    qd_differences_release(&t.differences);
    return ok && (!t.refusals || qd_fail(err, "not everything was copied"));
}
