#include "master/results/folder.h"

#include "common/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

bool qd_run_folder_check(const char *path, qd_error *err)
{
    static const char *const harmless[] = {".", "..", "logs", NULL};
    if (!*path)
        return qd_reject(err, "the run folder's name is empty");
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || qd_reject(err, "cannot use %s: %s", path, strerror(errno));
    const struct dirent *entry = readdir(folder);
    while (entry && qd_name_index(harmless, entry->d_name) >= 0)
        entry = readdir(folder);
    bool empty = !entry;
    closedir(folder);
    return empty || qd_reject(err, "%s is not empty; a run needs a folder of its own", path);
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
              qd_file_write(path.text, text.data, text.size, err);
    qd_bytes_release(&text);
    return ok;
}
