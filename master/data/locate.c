#include "master/data/locate.h"

#include "master/data/find_images.h"
#include "master/data/image/image_file.h"
#include "master/data/npz.h"
#include "master/data/source/archive.h"
#include "master/data/source/npy_file.h"
#include "master/data/source/stream.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRAINING_IMAGES "*train*images-idx[234]-ubyte"

/* A file's name without what differs between copies of it: case, punctuation and .gz. */
typedef struct {
    char text[NAME_MAX + 1];
} stem;

static stem stem_of(const char *name)
{
    stem result = {""};
    size_t length = strnlen(name, NAME_MAX);
    if (length > 3 && strcasecmp(name + length - 3, ".gz") == 0)
        length -= 3;
    for (size_t i = 0; i < length; i++)
        result.text[i] = strchr("._", name[i]) ? '-' : (char)tolower((unsigned char)name[i]);
    return result;
}

/* What is no folder has no entries. Their order puts a plain file before its gzipped copy. */
static bool list_folder(qd_listing *list, const char *folder, qd_error *err)
{
    *list = (qd_listing){0};
    return !qd_is_folder(folder) || qd_listing_init(list, folder, err);
}

static bool join(qd_path *path, const char *folder, const char *name, qd_error *err)
{
    bool has_slash = *folder && folder[strlen(folder) - 1] == '/';
    return qd_path_format(path, err, "%s%s%s", folder, has_slash ? "" : "/", name);
}

/* Sets `found` to the file whose stem fits the pattern. Copies of one file
 * within a folder count once; any other second match is an error. */
static bool find_in(qd_path *found, const char *folder, const char *pattern, qd_error *err)
{
    qd_listing list;
    stem taken = {""};
    bool ok = list_folder(&list, folder, err);
    for (int i = 0; ok && i < list.count; i++) {
        qd_path path;
        stem name = stem_of(list.entries[i]->d_name);
        if (list.entries[i]->d_name[0] == '.' || fnmatch(pattern, name.text, 0) != 0 ||
            strcmp(name.text, taken.text) == 0)
            continue;
        ok = join(&path, folder, list.entries[i]->d_name, err);
        if (!ok || !qd_is_file(path.text))
            continue;
        ok = !*found->text ||
             qd_reject(err, "both %s and %s could be the data; set dataloader.path to one file",
                       found->text, path.text);
        *found = path;
        taken = name;
    }
    qd_listing_release(&list);
    return ok;
}

static bool find_in_raw(qd_path *found, const char *folder, qd_error *err)
{
    qd_path raw;
    return join(&raw, folder, "raw", err) && find_in(found, raw.text, TRAINING_IMAGES, err);
}

/* Looks in the folder, then in raw/, then in each NAME/raw/. Finding nothing is no error. */
static bool find_training_images(qd_path *found, const char *folder, qd_error *err)
{
    if (!find_in(found, folder, TRAINING_IMAGES, err) ||
        (!*found->text && !find_in_raw(found, folder, err)))
        return false;
    if (*found->text)
        return true;
    qd_listing list;
    bool ok = list_folder(&list, folder, err);
    for (int i = 0; ok && i < list.count; i++) {
        qd_path inner;
        ok = join(&inner, folder, list.entries[i]->d_name, err) &&
             (access(inner.text, X_OK) != 0 || find_in_raw(found, inner.text, err));
    }
    qd_listing_release(&list);
    return ok;
}

static char *last_occurrence(char *text, const char *part)
{
    char *last = NULL;
    for (char *next = strstr(text, part); next; next = strstr(next + 1, part))
        last = next;
    return last;
}

/* By the usual naming; an empty path if there are none. */
static bool find_labels(qd_path *labels, const char *images, qd_error *err)
{
    labels->text[0] = '\0';
    const char *slash = strrchr(images, '/');
    stem name = stem_of(slash ? slash + 1 : images);
    char *word = last_occurrence(name.text, "images"), *rank = last_occurrence(name.text, "idx");
    if (!word)
        return true;
    for (const char *letter = "labels"; *letter; letter++)
        *word++ = *letter;
    if (rank && isdigit((unsigned char)rank[3]))
        rank[3] = '1';

    /* Escaped, so that the name matches only itself. */
    char pattern[2 * sizeof name.text] = "", *end = pattern;
    for (const char *letter = name.text; *letter; letter++) {
        *end++ = '\\';
        *end++ = *letter;
    }
    qd_path folder;
    return qd_path_format(&folder, err, "%.*s", slash ? (int)(slash + 1 - images) : 1,
                          slash ? images : ".") &&
           find_in(labels, folder.text, pattern, err);
}

static bool take_file(qd_data_files *source, qd_data_files_format format, const char *path,
                      qd_error *err)
{
    source->format = format;
    qd_path labels = {""};
    return qd_path_format(&source->root, err, "%s", path) && qd_data_files_add(source, path, err) &&
           (format != QD_FORMAT_IDX || find_labels(&labels, path, err)) &&
           (!*labels.text || qd_data_files_add(source, labels.text, err));
}

bool qd_locate_idx(qd_data_files *source, const char *folder, qd_error *err)
{
    qd_path images = {""};
    return find_training_images(&images, folder, err) &&
           (!*images.text || take_file(source, QD_FORMAT_IDX, images.text, err));
}

bool qd_locate_cifar(qd_data_files *source, const char *folder, qd_error *err)
{
    static const char *const places[] = {"", "cifar-10-batches-bin", "cifar-10-batches-py"};
    source->format = QD_FORMAT_CIFAR;
    bool ok = true;
    for (size_t place = 0; ok && !source->count && place < QD_COUNT(places); place++) {
        qd_listing list = {0};
        ok = join(&source->root, folder, places[place], err) &&
             list_folder(&list, source->root.text, err);
        for (int i = 0; ok && i < list.count; i++) {
            qd_path path;
            const char *name = list.entries[i]->d_name;
            if (fnmatch("data_batch_+([0-9])?(.bin)", name, FNM_EXTMATCH) == 0)
                ok = join(&path, source->root.text, name, err) &&
                     qd_data_files_add(source, path.text, err);
        }
        qd_listing_release(&list);
    }
    return ok;
}

static bool take_pictures(qd_data_files *source, qd_error *err)
{
    source->format = QD_FORMAT_PICTURES;
    if (!qd_find_pictures(source, err))
        return false;
    return source->count ||
           qd_reject(err,
                     "the %s %s holds no usable images (%s)%s%s. For a table or an array, give "
                     "the file's own path",
                     source->archived ? "zip file" : "folder", source->root.text,
                     source->basic ? "PNG, JPEG or TIFF" : QD_IMAGE_FORMATS,
                     source->others.size ? ", only these files: " : "",
                     qd_bytes_text(&source->others));
}

/* Workbooks are zip files too, and may hold a thumbnail. */
static bool take_archive(qd_data_files *source, const char *path, qd_error *err)
{
    if (fnmatch("*.@(xls?|ods)", path, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        return qd_reject(err, "%s: it is a zip file, but of sheets; save a workbook as CSV", path);
    bool npz = fnmatch("*.npz", path, FNM_CASEFOLD) == 0;
    source->format = QD_FORMAT_NPY;
    if (!qd_path_format(&source->root, err, "%s", path) || !qd_archive_list(source, err) ||
        (npz && !qd_npz_keep_samples(source, err)))
        return qd_wrap(err, "%s", path);
    return npz || take_pictures(source, err);
}

static bool check_stack(const char *path, qd_error *err)
{
    qd_mapping contents = {0};
    qd_bytes pages = {0};
    if (!qd_file_map(&contents, path, err))
        return false;
    qd_image_list_pages(contents, (qd_image_options){0}, &pages);
    bool several = pages.size > sizeof(uint64_t);
    qd_bytes_release(&pages);
    qd_mapping_release(&contents);
    return several || qd_reject(err, "it is one image; give the folder that holds them all");
}

/* By its first bytes, except for CIFAR's batches, which have no header. */
static bool recognise(const char *path, qd_data_files_format *format, bool *zip, qd_error *err)
{
    static const struct {
        size_t at;
        const char *mark, *advice;
    } foreign[] = {
        {257, "ustar", "it is an archive; unpack it, and give the folder"},
        {0, "\xD0\xCF\x11\xE0", "it is an Excel workbook; save it as CSV"},
        {0, "PAR1\x15", "it is a Parquet file; save it as CSV"},
        {0, "\x89HDF", "it is an HDF5 file; save its array with numpy.save"},
    };
    char start[512] = "";
    size_t size = 0;
    gzFile file = qd_stream_open(path, err);
    bool ok = file && qd_stream_read(file, start, sizeof start, &size, err);
    gzclose(file);
    if (!ok)
        return false;
    for (size_t i = 0; i < QD_COUNT(foreign); i++)
        if (memcmp(start + foreign[i].at, foreign[i].mark, strlen(foreign[i].mark)) == 0)
            return qd_reject(err, "%s", foreign[i].advice);
    *zip = memcmp(start, "PK\x03\x04", 4) == 0 || memcmp(start, "PK\x05\x06", 4) == 0;
    *format = QD_FORMAT_PICTURES;
    if (qd_is_image_start(start, size) || fnmatch("*.p[gpn]m", path, FNM_CASEFOLD) == 0)
        return check_stack(path, err);
    *format = QD_FORMAT_TABLE;
    if (memcmp(start, QD_NPY_START, 6) == 0)
        *format = QD_FORMAT_NPY;
    else if (fnmatch("*@(.bin|data_batch_[0-9]|test_batch)", path, FNM_EXTMATCH) == 0)
        *format = QD_FORMAT_CIFAR;
    else if (size && !start[0] && !start[1])
        *format = QD_FORMAT_IDX;
    return true;
}

bool qd_locate(qd_data_files *source, const char *path, qd_error *err)
{
    qd_data_files_format format = QD_FORMAT_TABLE;
    bool zip = false;
    if (qd_is_file(path))
        return (recognise(path, &format, &zip, err) || qd_wrap(err, "%s", path)) &&
               (zip ? take_archive(source, path, err) : take_file(source, format, path, err));
    if (!qd_is_folder(path))
        return qd_reject(err, "cannot read %s: %s", path,
                         access(path, F_OK) ? strerror(errno) : "not a file or folder");
    return qd_locate_idx(source, path, err) &&
           (source->count || qd_locate_cifar(source, path, err)) &&
           (source->count ||
            (qd_path_format(&source->root, err, "%s", path) && take_pictures(source, err)));
}
