#include "master/rundir/summary.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/config/tree.h"
#include "common/config/yaml_inline.h"
#include "master/rundir/lock.h"
#include "master/rundir/result.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void flatten(const qd_tree *mapping, const char *prefix, cJSON *settings)
{
    for (const qd_branch *branch = mapping->first; branch; branch = branch->next) {
        qd_bytes key = {0}, value = {0};
        qd_bytes_printf(&key, "%s%s%s", prefix, *prefix ? "." : "", branch->key);
        if (branch->value->kind == QD_TREE_MAPPING) {
            flatten(branch->value, qd_bytes_text(&key), settings);
        } else {
            if (branch->value->kind == QD_TREE_LIST)
                qd_yaml_inline_write(branch->value, &value);
            else
                qd_bytes_printf(&value, "%s", branch->value->text);
            cJSON_AddStringToObject(settings, qd_bytes_text(&key), qd_bytes_text(&value));
        }
        qd_bytes_release(&key);
        qd_bytes_release(&value);
    }
}

static bool find_grid(qd_run_summary *run, qd_error *err)
{
    bool ring = strcmp(qd_run_summary_setting(run, "grid.topology"), "ring") == 0;
    int64_t size = 0;
    if (!qd_parse_integer(qd_run_summary_setting(run, "grid.size"), 1,
                          ring ? QD_MAX_CELLS : QD_MAX_GRID_SIDE, &size))
        return qd_reject(err, "it does not give the run's grid.size");
    run->grid = (qd_grid){.rows = ring ? 1 : (int)size, .columns = (int)size};
    run->grid.cells = run->grid.rows * run->grid.columns;
    return true;
}

/* As plain YAML, so that runs of versions with other keys can be read too. */
static bool read_config(qd_run_summary *run, const char *path, qd_error *err)
{
    qd_tree_pool pool = {0};
    qd_mapping text = {0};
    const qd_tree *tree = qd_tree_read_file(&pool, path, err);
    run->settings = cJSON_CreateObject();
    if (tree && tree->kind == QD_TREE_MAPPING)
        flatten(tree, "", run->settings);
    bool ok =
        tree && (find_grid(run, err) || qd_wrap(err, "%s", path)) && qd_file_map(&text, path, err);
    qd_bytes_append(&run->config_text, text.data, text.size);
    qd_mapping_release(&text);
    qd_tree_pool_release(&pool);
    return ok && qd_bytes_check(&run->config_text, err);
}

static time_t changed_at(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_mtime : 0;
}

bool qd_run_summary_read(qd_run_summary *run, const char *folder, qd_error *err)
{
    *run = (qd_run_summary){0};
    qd_path config, scores, metrics, identity;
    if (!realpath(folder, run->folder.text))
        return qd_reject(err, "cannot read %s: %s", folder, strerror(errno));
    if (!qd_path_format(&config, err, "%s/config.yml", folder) ||
        !qd_path_format(&scores, err, "%s/scores.json", folder) ||
        !qd_path_format(&identity, err, "%s/checkpoint/run.json", folder) ||
        !qd_path_format(&metrics, err, "%s/metrics.csv", folder))
        return false;
    if (!qd_is_file(scores.text))
        return qd_reject(err, "%s is no run folder: it has no scores.json", folder);
    /* Resuming writes the config again. */
    run->started = changed_at(qd_is_file(identity.text) ? identity.text : config.text);
    run->updated = QD_MAX(changed_at(scores.text), changed_at(metrics.text));
    /* Asked first, so that a run that ends meanwhile is not taken for killed. */
    bool held = qd_run_folder_is_held(folder);
    run->scores = qd_scores_read(folder, err);
    if (!run->scores)
        return false;
    run->state = qd_json_text(run->scores, "state");
    if (!held && strcmp(run->state, "running") == 0)
        run->state = "killed";
    snprintf(run->best, sizeof run->best, "%s", qd_result_of(run->scores).name.text);
    return read_config(run, config.text, err);
}

bool qd_run_summary_read_history(qd_run_summary *run, qd_error *err)
{
    qd_path path, journal;
    return qd_path_format(&path, err, "%s/metrics.csv", run->folder.text) &&
           (qd_history_read(&run->history, path.text, run->grid, err) ||
            (qd_path_format(&journal, err, "%s/logs/metrics.journal", run->folder.text) &&
             qd_is_file(journal.text) &&
             qd_wrap(err, "copy %s over metrics.csv to restore it", journal.text)));
}

void qd_run_summary_release(qd_run_summary *run)
{
    cJSON_Delete(run->scores);
    cJSON_Delete(run->settings);
    qd_bytes_release(&run->config_text);
    qd_history_release(&run->history);
    *run = (qd_run_summary){0};
}

const char *qd_run_summary_setting(const qd_run_summary *run, const char *key)
{
    const char *text = qd_json_text(run->settings, key);
    return text ? text : "";
}

int qd_run_summary_planned_iterations(const qd_run_summary *run)
{
    int64_t planned = 0;
    qd_parse_integer(qd_run_summary_setting(run, "trainer.n_iterations"), 0, INT32_MAX, &planned);
    return QD_MAX((int)planned, run->history.iterations);
}

const cJSON *qd_run_summary_best(const qd_run_summary *run)
{
    return qd_result_of(run->scores).entry;
}
