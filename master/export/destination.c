#include "master/export/destination.h"

#include "common/base/log.h"

#include <fnmatch.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

const char *const qd_export_names[] = {"png", "jpg", "npy", "csv", NULL};

static bool ends_with(const char *path, const char *extensions)
{
    char pattern[128];
    snprintf(pattern, sizeof pattern, "*.@(%s)", extensions);
    return fnmatch(pattern, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static qd_export_format named_format(const char *path)
{
    int format = 0;
    while (format < QD_AS_FITS &&
           !ends_with(path, format == QD_AS_JPG ? "jpg|jpeg" : qd_export_names[format]))
        format++;
    return qd_is_folder(path) ? QD_AS_FITS : (qd_export_format)format;
}

bool qd_destination_named_format(const char *path, qd_export_format *format, qd_error *err)
{
    *format = named_format(path);
    return qd_is_folder(path) ||
           !ends_with(path, "tsv|txt|json|jsonl|xls|xlsx|parquet|npz|h5|pt|pkl|gz|zip|tif|tiff|gif|"
                            "bmp|webp") ||
           qd_reject(err,
                     "%s: samples cannot be written in that format. Name a .csv, .npy, .png or "
                     ".jpg file, or a folder; a final / makes any name a folder",
                     path);
}

static bool is_folder(const qd_destination *to)
{
    return named_format(to->path) == QD_AS_FITS;
}

bool qd_destination_file(const qd_destination *to, int sample, qd_path *file, qd_error *err)
{
    if (to->batch)
        return qd_batch_file(to->batch, sample, file, err);
    return is_folder(to)
               ? qd_path_format(file, err, "%s/samples.%s", to->path, qd_export_names[to->format])
               : qd_path_format(file, err, "%s", to->path);
}

bool qd_destination_companion(const qd_destination *to, qd_companion which, qd_path *file,
                              qd_error *err)
{
    qd_path array;
    return qd_destination_file(to, 0, &array, err) &&
           qd_path_format(file, err, "%.*s-%s", (int)(strlen(array.text) - strlen(".npy")),
                          array.text, which == QD_ARRAY_LABELS ? "labels.npy" : "classes.csv");
}

static bool check_companions(const qd_destination *to, qd_error *err)
{
    qd_path file;
    for (qd_companion which = 0; to->labelled && which < QD_COMPANION_COUNT; which++)
        if (!qd_destination_companion(to, which, &file, err) ||
            !qd_training_data_check_file(to->training, file.text, err) ||
            !qd_output_check(file.text, to->overwrite, err))
            return false;
    /* It may be the user's own, so it stays. */
    qd_error too_long;
    if (!to->labelled && qd_destination_companion(to, QD_ARRAY_LABELS, &file, &too_long) &&
        qd_is_file(file.text))
        qd_warn("%s is left as it is, and does not have the classes of these samples", file.text);
    return true;
}

bool qd_destination_check(const qd_destination *to, qd_error *err)
{
    struct stat info;
    if (is_folder(to) && lstat(to->path, &info) == 0 && !qd_is_folder(to->path))
        return qd_reject(err, "%s exists and is not a folder; choose another name", to->path);
    if (to->batch)
        return qd_batch_check(to->batch, to->overwrite, to->training, err);
    qd_path file;
    bool readable = to->images && to->format != QD_AS_CSV;
    return qd_destination_file(to, 0, &file, err) &&
           (readable ? qd_training_data_check_picture
                     : qd_training_data_check_file)(to->training, file.text, err) &&
           qd_output_check(file.text, to->overwrite, err) &&
           (to->format != QD_AS_NPY || check_companions(to, err));
}

bool qd_destination_prepare(const qd_destination *to, qd_error *err)
{
    qd_path file;
    return to->batch
               ? qd_batch_prepare(to->batch, to->overwrite, err)
               : qd_destination_file(to, 0, &file, err) && qd_folder_make(dirname(file.text), err);
}
