#include "master/sync/contents.h"

#include "common/config/config.h"
#include "master/report/population_csv.h"
#include "master/report/report.h"
#include "master/rundir/own_paths.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool qd_is_own_in_run(const char *folder, const char *name)
{
    qd_error ignored;
    qd_path path;
    if (!qd_is_own_path(name) || !qd_path_format(&path, &ignored, "%s/%s", folder, name))
        return false;
    if (strcmp(name, "report.html") == 0)
        return qd_report_check(path.text, &ignored);
    return fnmatch("@(best|population).csv", name, FNM_EXTMATCH) != 0 ||
           qd_population_csv_check_table(path.text, &ignored);
}

static FILE *open_in(const char *folder, const char *name)
{
    qd_error ignored;
    qd_path path;
    return qd_path_format(&path, &ignored, "%s/%s", folder, name) && qd_is_file(path.text)
               ? fopen(path.text, "re")
               : NULL;
}

/* Closes both. The line that `report --no-real-samples` changes is no difference. */
static bool is_start_of(FILE *start, FILE *whole)
{
    char *line = NULL, *other = NULL;
    size_t room = 0, other_room = 0;
    bool same = start && whole;
    for (ssize_t length; same && (length = getline(&line, &room, start)) > 0;) {
        ssize_t other_length = getline(&other, &other_room, whole);
        same = (other_length >= length && memcmp(line, other, length) == 0) ||
               (other_length > 0 && strcmp(line, "  real_samples: false\n") == 0 &&
                strcmp(other, "  real_samples: true\n") == 0);
    }
    free(line);
    free(other);
    if (start)
        fclose(start);
    if (whole)
        fclose(whole);
    return same;
}

bool qd_is_continued(const char *target, const char *source, const char *name)
{
    return is_start_of(open_in(target, name), open_in(source, name));
}

static bool is_checkpoints_config(const char *folder)
{
    qd_error ignored;
    qd_path path;
    qd_listing names = {0};
    bool found = false;
    if (qd_path_format(&path, &ignored, "%s/checkpoint", folder))
        qd_listing_init(&names, path.text, &ignored);
    for (int i = 0; !found && i < names.count; i++)
        found =
            qd_path_format(&path, &ignored, "checkpoint/%s/config.yml", names.entries[i]->d_name) &&
            is_start_of(open_in(folder, "config.yml"), open_in(folder, path.text));
    qd_listing_release(&names);
    return found;
}

bool qd_is_edited(const char *target, const char *source, const char *name)
{
    if (strcmp(name, "config.yml") == 0)
        return !qd_is_continued(target, source, name) && !is_checkpoints_config(target);
    return strcmp(name, "metrics.csv") == 0 && !qd_is_continued(target, source, name) &&
           !is_start_of(open_in(target, name), open_in(target, "logs/metrics.journal"));
}

bool qd_allows_real_samples(const char *folder)
{
    qd_error ignored;
    qd_path path;
    qd_config config = {0};
    bool allows =
        qd_path_format(&path, &ignored, "%s/config.yml", folder) &&
        (!qd_is_file(path.text) ||
         (qd_config_load(&config, path.text, NULL, 0, &ignored) && config.report.real_samples));
    qd_config_release(&config);
    return allows;
}

bool qd_shows_real_samples(const char *name, bool of_images)
{
    return qd_is_own_path(name) &&
           (fnmatch("@(real.png|nearest.safetensors|report.html|tensorboard/*)", name,
                    FNM_EXTMATCH) == 0 ||
            (!of_images && fnmatch("*/mixture-1.*", name, 0) == 0));
}
