#include "master/rundir/training_data.h"

#include "master/rundir/folder.h"

#include <stdlib.h>
#include <string.h>

static const char *path_in(const qd_config *config)
{
    const qd_dataloader_settings *data = &config->dataloader;
    return *data->path.text ? data->path.text : data->file_name.text;
}

/* Whether the real path `own` is `place`, or lies in it. */
static bool lies_in(const char *own, const char *place)
{
    qd_path data;
    if (!realpath(place, data.text))
        return false;
    size_t length = strlen(data.text);
    return strncmp(own, data.text, length) == 0 && strchr("/", own[length]);
}

/* The same for `place` as seen from any folder above `inner`, which is absolute. */
static bool lies_in_from_above(const char *own, qd_path inner, const char *place)
{
    qd_path joined;
    qd_error ignored;
    for (char *slash; (slash = strrchr(inner.text, '/'));) {
        *slash = '\0';
        if (qd_path_format(&joined, &ignored, "%s/%s", inner.text, place) &&
            lies_in(own, joined.text))
            return true;
    }
    return false;
}

/* A relative path counts from where the run was started, which is not recorded: that may be here,
 * or a folder above the run or the output. */
static bool lies_in_data_of_run(const char *source, const qd_path *output, const qd_path *own)
{
    qd_path folder;
    qd_config run = {0};
    qd_error ignored;
    bool found = false;
    if (qd_run_config_find(source, &folder) &&
        qd_config_load(&run, folder.text, NULL, 0, &ignored)) {
        const char *data = path_in(&run), *descent = data;
        while (strncmp(descent, "./", 2) == 0 || strncmp(descent, "../", 3) == 0)
            descent = strchr(descent, '/') + 1;
        *strrchr(folder.text, '/') = '\0';
        found = lies_in(own->text, data) || (*data != '/' && data[strspn(data, "./")] &&
                                             (lies_in_from_above(own->text, folder, data) ||
                                              lies_in_from_above(own->text, *output, descent) ||
                                              lies_in_from_above(own->text, *own, descent)));
    }
    qd_config_release(&run);
    return found;
}

/* A file that does not exist yet is judged by the nearest folder above it that does. */
static bool check(qd_training_data data, const char *file, const char *complaint, qd_error *err)
{
    qd_path output, own;
    if (!qd_path_absolute(&output, file, err))
        return false;
    for (qd_path part = output; !realpath(part.text, own.text); *strrchr(part.text, '/') = '\0')
        if (!*part.text)
            return true;
    if ((data.config && lies_in(own.text, path_in(data.config))) ||
        lies_in_data_of_run(data.source, &output, &own))
        return qd_reject(err, "%s %s, or has the same relative path; choose another place", file,
                         complaint);
    return true;
}

bool qd_training_data_check_file(qd_training_data data, const char *file, qd_error *err)
{
    return !qd_is_file(file) || check(data, file, "is training data, which is never replaced", err);
}

bool qd_training_data_check_picture(qd_training_data data, const char *file, qd_error *err)
{
    return qd_training_data_check_file(data, file, err) &&
           check(data, file, "would lie in the folder of the training data and become part of it",
                 err);
}
