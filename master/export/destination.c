#include "master/export/destination.h"

#include "common/base/text.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define PICTURE_STEM "sample-"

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

static bool picture_path(const char *folder, int digits, int number, const char *extension,
                         qd_path *file, qd_error *err)
{
    return qd_path_format(file, err, "%s/" PICTURE_STEM "%0*d.%s", folder, digits, number,
                          extension);
}

bool qd_destination_file(const qd_destination *to, int sample, qd_path *file, qd_error *err)
{
    const char *extension = qd_export_names[to->format];
    if (!is_folder(to))
        return qd_path_format(file, err, "%s", to->path);
    if (!qd_export_is_picture(to->format))
        return qd_path_format(file, err, "%s/samples.%s", to->path, extension);
    return picture_path(to->path, snprintf(NULL, 0, "%d", to->count), sample + 1, extension, file,
                        err);
}

static bool is_named_as_sample(const char *name)
{
    return fnmatch(PICTURE_STEM "+([0-9]).@(png|jpg)", name, FNM_EXTMATCH) == 0;
}

/* A batch counts from 1 without a gap. A picture outside one may be the user's, or picked by them.
 */
static bool check_picture(const qd_destination *to, const char *name, qd_error *err)
{
    qd_path file, before;
    if (!qd_path_format(&file, err, "%s/%s", to->path, name))
        return false;
    if (!to->overwrite)
        return qd_reject(err,
                         "%s holds earlier pictures, such as %s; choose another folder, or give "
                         "--overwrite to replace them",
                         to->path, name);
    const char *digits = name + strlen(PICTURE_STEM), *dot = strchr(digits, '.');
    int number = (int)QD_MIN(strtoll(digits, NULL, 10), INT_MAX);
    if (!qd_output_check(file.text, to->overwrite, err) ||
        !picture_path(to->path, (int)(dot - digits), number - 1, dot + 1, &before, err))
        return false;
    return number == 1 || (number && qd_is_file(before.text)) ||
           qd_reject(err,
                     "%s is not part of an unbroken batch of samples, so --overwrite leaves it "
                     "alone; move it, or choose another folder",
                     file.text);
}

static bool remove_picture(const qd_destination *to, const char *name, qd_error *err)
{
    qd_path file;
    return qd_path_format(&file, err, "%s/%s", to->path, name) && qd_path_remove(file.text, err);
}

/* From the last, so that what a removal cut short leaves is still a batch. */
static bool for_each_picture(const qd_destination *to,
                             bool (*visit)(const qd_destination *, const char *, qd_error *),
                             qd_error *err)
{
    qd_listing listing = {0};
    bool ok = qd_listing_init(&listing, to->path, err);
    for (int i = listing.count - 1; ok && i >= 0; i--)
        ok = !is_named_as_sample(listing.entries[i]->d_name) ||
             visit(to, listing.entries[i]->d_name, err);
    qd_listing_release(&listing);
    return ok;
}

bool qd_destination_check(const qd_destination *to, qd_error *err)
{
    bool pictures = qd_export_is_picture(to->format);
    struct stat info;
    if (is_folder(to) && lstat(to->path, &info) == 0 && !qd_is_folder(to->path))
        return qd_reject(err, "%s exists and is not a folder; choose another name", to->path);
    qd_path file;
    if (!qd_destination_file(to, 0, &file, err) ||
        !(pictures ? qd_training_data_check_picture : qd_training_data_check_file)(to->training,
                                                                                   file.text, err))
        return false;
    if (pictures && is_folder(to))
        return for_each_picture(to, check_picture, err);
    if (pictures && to->count > 1)
        return qd_reject(err, "%s can hold one picture, not %d; give -o a folder", to->path,
                         to->count);
    return qd_output_check(file.text, to->overwrite, err);
}

bool qd_destination_prepare(const qd_destination *to, qd_error *err)
{
    qd_path first;
    return qd_destination_file(to, 0, &first, err) && qd_folder_make(dirname(first.text), err) &&
           (!qd_export_is_picture(to->format) || !is_folder(to) || !to->overwrite ||
            for_each_picture(to, remove_picture, err));
}
