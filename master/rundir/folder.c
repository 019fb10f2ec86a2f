#include "master/rundir/folder.h"

#include "master/rundir/best.h"
#include "master/rundir/milestones.h"
#include "master/rundir/own_files.h"
#include "master/rundir/summary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static bool has_file(const char *folder, const char *name)
{
    qd_error ignored;
    qd_path path;
    return qd_path_format(&path, &ignored, "%s/%s", folder, name) && qd_is_file(path.text);
}

/* Many a folder has a config.yml that is no run's. */
bool qd_run_folder_holds_run(const char *path)
{
    return has_file(path, "config.yml") &&
           (has_file(path, "logs/master.lock") || has_file(path, "checkpoint/run.json"));
}

bool qd_run_folder_has_scores(const char *path)
{
    return has_file(path, "scores.json");
}

bool qd_run_config_find(const char *subject, qd_path *config)
{
    enum { DEEPEST_IN_RUN = 3 };
    qd_path folder;
    qd_error too_long;
    if (!realpath(subject, folder.text))
        return false;
    for (int up = 0; up <= DEEPEST_IN_RUN && *folder.text; up++) {
        if (qd_run_folder_has_scores(folder.text) || has_file(folder.text, "ensemble.json"))
            return qd_path_format(config, &too_long, "%s/config.yml", folder.text) &&
                   qd_is_file(config->text);
        *strrchr(folder.text, '/') = '\0';
    }
    return false;
}

bool qd_run_folder_check(const char *path, bool overwrite, qd_error *err)
{
    qd_listing names;
    if (!*path)
        return qd_reject(err, "the run folder's name is empty");
    if (qd_run_folder_holds_run(path))
        return overwrite || qd_reject(err,
                                      "%s is not empty: it holds a run, which --resume goes on "
                                      "with and --overwrite replaces",
                                      path);
    bool ok = qd_listing_init(&names, path, err);
    for (int i = 0; ok && i < names.count; i++) {
        const char *name = names.entries[i]->d_name;
        ok = strcmp(name, "logs") == 0 ||
             (qd_atomic_file_target_length(name) && qd_is_own_file(QD_RUN_FILES, name)) ||
             qd_reject(err, "%s is not empty; a run needs a folder of its own", path);
    }
    qd_listing_release(&names);
    return ok;
}

typedef bool remover(const char *folder, qd_file_set set, qd_error *err);

static bool remove_within(remover *removes, const char *run_folder, const char *name,
                          qd_file_set set, qd_error *err)
{
    qd_path folder;
    return qd_path_format(&folder, err, "%s/%s", run_folder, name) &&
           removes(folder.text, set, err);
}

static bool remove_files(const char *run_folder, const char *const *names, qd_error *err)
{
    qd_path path;
    for (; *names; names++)
        if (!qd_path_format(&path, err, "%s/%s", run_folder, *names) ||
            !qd_file_remove(path.text, err))
            return false;
    return true;
}

static bool clear_last_mixtures(const char *path, qd_file_set files, qd_error *err)
{
    qd_grid grid = {.rows = files.rows, .columns = files.columns};
    bool ok = remove_within(qd_own_files_remove, path, "ensemble", files, err) &&
              remove_files(path, (const char *[]){"nearest.safetensors", NULL}, err);
    for (int cell = 0; ok && cell < grid.rows * grid.columns; cell++)
        ok = remove_within(qd_own_files_remove, path, qd_grid_label(grid, "cell", cell).text, files,
                           err);
    return ok;
}

bool qd_run_folder_clear_mixtures(const char *path, const qd_config *config, qd_error *err)
{
    return clear_last_mixtures(path, qd_mixture_files_of(config), err);
}

/* Of the run that the folder holds, as far as its config can be read. */
static qd_file_set stored_mixture_files(const char *path)
{
    qd_file_set files = QD_MIXTURE_FILES;
    qd_run_summary run;
    qd_error unreadable;
    if (qd_run_summary_read(&run, path, &unreadable))
        files = (qd_file_set){
            files.pattern, run.grid.rows, run.grid.columns,
            strcmp(qd_run_summary_setting(&run, "general.logging.image_format"), "jpg") == 0
                ? "jpg"
                : "png"};
    qd_run_summary_release(&run);
    return files;
}

bool qd_run_folder_clear_drafts(const char *path, qd_error *err)
{
    return qd_own_drafts_remove(path, QD_RUN_FILES, err) &&
           remove_within(qd_own_drafts_remove, path, "checkpoint", QD_RUN_ID_FILES, err) &&
           remove_within(qd_own_drafts_remove, path, "tensorboard", QD_EVENT_FILES, err) &&
           remove_within(qd_own_drafts_remove, path, "logs", QD_LOG_FILES, err);
}

/* config.yml marks a run, so it goes last. */
bool qd_run_folder_clear(const char *path, qd_error *err)
{
    static const char *const kept_mixtures[] = {
        "best.part", "best", "before-regions.part", "before-regions", "previous.part", "previous"};
    size_t kept = QD_COUNT(kept_mixtures) - !qd_previous_is_own(path);
    qd_file_set files = stored_mixture_files(path);
    bool ok = qd_run_folder_clear_drafts(path, err) && clear_last_mixtures(path, files, err) &&
              remove_files(path, (const char *[]){"scores.json", NULL}, err) &&
              qd_checkpoint_abandon(path, err) && qd_milestones_prune(path, QD_NO_ITERATION, err) &&
              qd_checkpoints_prune(path, QD_NO_ITERATION, QD_NO_ITERATION, err) &&
              remove_within(qd_own_files_remove, path, "checkpoint", QD_RUN_ID_FILES, err) &&
              remove_within(qd_own_files_remove, path, "tensorboard", QD_EVENT_FILES, err);
    for (size_t i = 0; ok && i < kept; i++)
        ok = remove_within(qd_own_files_remove, path, kept_mixtures[i], files, err);
    return ok &&
           remove_files(path,
                        (const char *[]){"metrics.csv", "population.csv", "best.csv", "report.html",
                                         "real.png", "quadrille-dtypes.json", "config.yml", NULL},
                        err);
}

static bool make_dated(qd_path *folder, const qd_config *config, qd_error *err)
{
    qd_path parent;
    if (!qd_path_format(&parent, err, "%s/%s/master", config->general.output_dir.text,
                        qd_trainer_name_text(config->trainer.name)) ||
        !qd_folder_make(parent.text, err))
        return false;
    char stamp[32], suffix[16] = "";
    struct tm local;
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%Y-%m-%d_%H-%M-%S", localtime_r(&now, &local));
    for (int twin = 2; qd_path_format(folder, err, "%s/%s%s", parent.text, stamp, suffix); twin++) {
        if (mkdir(folder->text, 0777) == 0)
            return true;
        if (errno != EEXIST)
            return qd_fail(err, "cannot make the folder %s: %s", folder->text, strerror(errno));
        snprintf(suffix, sizeof suffix, "_%d", twin);
    }
    return false;
}

bool qd_run_folder_make(qd_path *folder, const char *chosen, const qd_config *config, qd_error *err)
{
    qd_path logs;
    if ((chosen ? qd_path_format(folder, err, "%s", chosen) : make_dated(folder, config, err)) &&
        qd_path_format(&logs, err, "%s/logs", folder->text) && qd_folder_make(logs.text, err))
        return true;
    err->code = QD_BAD_INPUT;
    return qd_wrap(err, chosen ? "--out" : "general.output_dir");
}

bool qd_run_folder_save_config(const char *folder, const qd_config *config, qd_error *err)
{
    qd_bytes text = {0};
    qd_path path;
    qd_config_write_yaml(config, &text);
    bool ok = qd_bytes_check(&text, err) && qd_path_format(&path, err, "%s/config.yml", folder) &&
              qd_file_write_synced(path.text, text.data, text.size, err);
    qd_bytes_release(&text);
    return ok;
}
