#include "master/commands/commands.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "master/report/index.h"
#include "master/report/table.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUT_DIR, WHERE, SORT, LIMIT, SHOW, COMPARE, CSV, REBUILD, HELP };

static const qd_flag flags[] = {
    [OUTPUT_DIR] = {"output-dir", "DIR", "the runs' general.output_dir; default: ./output", 0},
    [WHERE] = {"where", "CONDITION", "such as 'fid<30', seed=2 or data~mnist; may be repeated", 0},
    [SORT] = {"sort", "KEY", "lowest first, or with -KEY highest first; default: started", 0},
    [LIMIT] = {"limit", "N", "only the first N", 0},
    [SHOW] = {"show", "KEY", "a further column, for a score or setting; may be repeated", 0},
    [COMPARE] = {"compare", NULL, "side by side, with the scores and settings that differ", 0},
    [CSV] = {"csv", NULL, "print CSV", 0},
    [REBUILD] = {"rebuild", NULL, "make the index again from the run folders", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {.value = "DIR"},
};

static const char *const usual_keys[] = {"id",   "started",    "state", "data",
                                         "grid", "iterations", "fid",   "features"};

extern const qd_master_command qd_command_runs;

typedef struct {
    const char *output_dir, *sort;
    const char **conditions, **shown, **chosen; /* each ends with NULL */
    int limit;
    bool given[HELP + 1];
} request;

static void append(const char **list, const char *value)
{
    while (*list)
        list++;
    *list = value;
}

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    if (flag == QD_OPERAND || flag == WHERE || flag == SHOW)
        append(flag == WHERE ? r->conditions : flag == SHOW ? r->shown : r->chosen, value);
    else if (flag == OUTPUT_DIR || flag == SORT)
        *(flag == SORT ? &r->sort : &r->output_dir) = value;
    else
        r->given[flag] = true;
    return flag != LIMIT || qd_flag_integer(value, 1, INT32_MAX, &r->limit, err);
}

static const cJSON *find_run(const cJSON *all, const char *name)
{
    qd_path folder = {0};
    bool exists = realpath(name, folder.text);
    for (int by_folder = 0; by_folder <= exists; by_folder++)
        for (const cJSON *run = all->child; run; run = run->next)
            if (strcmp(qd_json_text(run, by_folder ? "folder" : "id"),
                       by_folder ? folder.text : name) == 0)
                return run;
    return NULL;
}

static bool select_runs(const request *r, const cJSON *all, cJSON *runs, qd_error *err)
{
    for (const cJSON *run = all->child; !*r->chosen && run; run = run->next)
        cJSON_AddItemToArray(runs, cJSON_CreateObjectReference(run->child));
    for (const char **name = r->chosen; *name; name++) {
        const cJSON *run = find_run(all, *name);
        if (!run)
            return qd_reject(err, "'%s' is not the id or folder of a run in the index of %s", *name,
                             r->output_dir);
        cJSON_AddItemToArray(runs, cJSON_CreateObjectReference(run->child));
    }
    for (const char **condition = r->conditions; *condition; condition++)
        if (!qd_runs_filter(runs, all, *condition, err))
            return qd_wrap(err, "--where");
    qd_run_key key;
    if (r->sort && !qd_runs_find_key(all, r->sort + (*r->sort == '-'), &key, err))
        return qd_wrap(err, "--sort");
    if (r->sort)
        qd_runs_sort(runs, key.text, *r->sort == '-');
    while (cJSON_GetArrayItem(runs, r->limit))
        cJSON_DeleteItemFromArray(runs, r->limit);
    return true;
}

static cJSON *tabulate(const request *r, const cJSON *all, const cJSON *runs, qd_error *err)
{
    if (r->given[COMPARE])
        return qd_runs_comparison(runs);
    int shown = 0, count = 0;
    while (r->shown[shown])
        shown++;
    qd_run_key *keys = qd_alloc(QD_COUNT(usual_keys) + shown + 1, sizeof *keys, err);
    bool ok = keys;
    for (size_t i = 0; ok && i < QD_COUNT(usual_keys); i++)
        ok = qd_runs_find_key(all, usual_keys[i], &keys[count++], err);
    for (int i = 0; ok && i < shown; i++)
        ok = qd_runs_find_key(all, r->shown[i], &keys[count++], err) || qd_wrap(err, "--show");
    ok = ok && qd_runs_find_key(all, "folder", &keys[count++], err);
    cJSON *table = ok ? qd_runs_table(runs, keys, count) : NULL;
    free(keys);
    return table;
}

static void warn_of_mixed_features(const cJSON *runs)
{
    const char *first = "";
    for (const cJSON *run = runs->child; run; run = run->next) {
        const char *features = qd_json_text(run, "features");
        if (*first && *features && strcmp(first, features) != 0) {
            qd_warn(
                "these runs were scored on different features, so their FIDs cannot be compared");
            return;
        }
        first = *first ? first : features;
    }
}

static bool any_has_features(const cJSON *runs, const char *pattern)
{
    for (const cJSON *run = runs->child; run; run = run->next)
        if (fnmatch(pattern, qd_json_text(run, "features"), FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static void explain_features(const cJSON *runs)
{
    bool weak = any_has_features(runs, "@(random|classifier)@*");
    if (weak || any_has_features(runs, "resnet18@*"))
        qd_info("fid is measured on the run's features, and is not the Inception FID of papers%s",
                weak ? "; random and classifier features are weak, and can rate bad pictures well"
                     : "");
}

static bool print_runs(const request *r, const cJSON *all, qd_error *err)
{
    cJSON *runs = cJSON_CreateArray();
    cJSON *table = (runs || qd_fail(err, "out of memory")) && select_runs(r, all, runs, err)
                       ? tabulate(r, all, runs, err)
                       : NULL;
    if (table && (r->given[COMPARE] || r->sort))
        warn_of_mixed_features(runs);
    if (table)
        (r->given[CSV] ? qd_table_print_csv : qd_table_print)(table, stdout);
    if (table && !r->given[CSV] && fflush(stdout) == 0)
        explain_features(runs);
    bool ok = table;
    cJSON_Delete(table);
    cJSON_Delete(runs);
    return ok;
}

static bool list(const request *r, qd_error *err)
{
    qd_path path;
    qd_error problem;
    if (!qd_is_folder(r->output_dir))
        return qd_reject(err, "%s is not a folder; --output-dir says where the runs are",
                         r->output_dir);
    if (!qd_path_format(&path, err, "%s/" QD_INDEX_FILE, r->output_dir) ||
        ((r->given[REBUILD] || !qd_is_file(path.text)) && !qd_index_rebuild(r->output_dir, err)))
        return false;
    qd_index *index = qd_index_open(r->output_dir, err);
    if (index && !qd_index_catch_up(index, &problem))
        qd_warn("the list may be out of date: %s", problem.message);
    cJSON *all = index ? qd_index_list(index, err) : NULL;
    qd_index_close(index);
    bool ok = all && print_runs(r, all, err);
    cJSON_Delete(all);
    return ok;
}

static bool runs(int argc, char **argv, qd_error *err)
{
    const char **lists = qd_alloc(3 * (size_t)argc, sizeof *lists, err);
    if (!lists)
        return false;
    request r = {"./output", NULL, lists, lists + argc, lists + 2 * (size_t)argc, INT32_MAX};
    bool ok = qd_flags_parse(flags, argc, argv, take_flag, &r, err);
    if (ok && r.given[HELP])
        qd_command_print_help(&qd_command_runs, stdout);
    else if (ok)
        ok = list(&r, err);
    free(lists);
    return ok;
}

const qd_master_command qd_command_runs = {
    .name = "runs",
    .arguments = "[ID_OR_DIR]... [FLAGS]",
    .summary = "Lists, filters and compares the runs of an output folder.",
    .flags = flags,
    .run = runs,
};
