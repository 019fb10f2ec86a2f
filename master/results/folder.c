#include "master/results/folder.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* In the order of their removal: config.yml marks a run, so it goes last. */
static const struct {
    const char *pattern;
    qd_clearing kind;
} own_entries[] = {
    {"*.part", QD_CLEAR_DRAFTS},
    {"scores.json", QD_CLEAR_RUN},
    {"checkpoint", QD_CLEAR_RUN},
    {"cell-[0-9]*-*[0-9]", QD_CLEAR_MIXTURES},
    {"ensemble", QD_CLEAR_MIXTURES},
    {"best", QD_CLEAR_RUN},
    {"metrics.csv", QD_CLEAR_RUN},
    {"population.csv", QD_CLEAR_RUN},
    {"best.csv", QD_CLEAR_RUN},
    {"report.html", QD_CLEAR_RUN},
    {"tensorboard", QD_CLEAR_RUN},
    {"real.png", QD_CLEAR_RUN},
    {"nearest.safetensors", QD_CLEAR_MIXTURES},
    {"config.yml", QD_CLEAR_RUN},
};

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
        ok = strcmp(name, "logs") == 0 || fnmatch("config.yml.*.part", name, 0) == 0 ||
             qd_reject(err, "%s is not empty; a run needs a folder of its own", path);
    }
    qd_listing_release(&names);
    return ok;
}

bool qd_run_folder_clear(const char *path, qd_clearing what, qd_error *err)
{
    qd_listing names;
    bool ok = qd_listing_init(&names, path, err);
    for (size_t own = 0; own < QD_COUNT(own_entries); own++) {
        for (int i = 0;
             ok && (own_entries[own].kind == what || what == QD_CLEAR_RUN) && i < names.count;
             i++) {
            qd_path entry;
            const char *name = names.entries[i]->d_name;
            ok = fnmatch(own_entries[own].pattern, name, 0) != 0 ||
                 (qd_path_format(&entry, err, "%s/%s", path, name) &&
                  qd_path_remove(entry.text, err));
        }
    }
    qd_listing_release(&names);
    return ok;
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
