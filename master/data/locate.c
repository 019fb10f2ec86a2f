#include "master/data/locate.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRAINING_IMAGES "*train*images-idx[234]-ubyte"

static const struct {
    const char *title, *torchvision_folder, *system_folder, *advice;
} datasets[] = {
    [QD_DATASET_MNIST] = {"MNIST", "MNIST", NULL, ""},
    [QD_DATASET_FASHION_MNIST] =
        {"Fashion-MNIST", "FashionMNIST", "/usr/share/datasets/fashion-mnist",
         ", or install the Debian or Ubuntu package dataset-fashion-mnist"},
};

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

/* Visible entries in name order, which puts a plain file before its gzipped copy. */
typedef struct {
    struct dirent **entries;
    int count;
} listing;

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* A folder that is absent has no entries. */
static bool list_folder(listing *list, const char *folder, qd_error *err)
{
    *list = (listing){0};
    int count = scandir(folder, &list->entries, is_visible, alphasort);
    list->count = QD_MAX(count, 0);
    return count >= 0 || errno == ENOENT || errno == ENOTDIR ||
           qd_reject(err, "cannot list %s: %s", folder, strerror(errno));
}

static void listing_release(listing *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->entries[i]);
    free(list->entries);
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
    listing list;
    stem taken = {""};
    bool ok = list_folder(&list, folder, err);
    for (int i = 0; ok && i < list.count; i++) {
        qd_path path;
        stem name = stem_of(list.entries[i]->d_name);
        if (fnmatch(pattern, name.text, 0) != 0 || strcmp(name.text, taken.text) == 0)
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
    listing_release(&list);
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
    listing list;
    bool ok = list_folder(&list, folder, err);
    for (int i = 0; ok && i < list.count; i++) {
        qd_path inner;
        ok = join(&inner, folder, list.entries[i]->d_name, err) &&
             (access(inner.text, X_OK) != 0 || find_in_raw(found, inner.text, err));
    }
    listing_release(&list);
    return ok;
}

static bool locate_path(qd_path *images, const qd_path *path, qd_error *err)
{
    if (qd_is_file(path->text)) {
        *images = *path;
        return true;
    }
    if (!qd_is_folder(path->text))
        return qd_reject(err, "dataloader.path: cannot read %s: %s", path->text,
                         access(path->text, F_OK) ? strerror(errno) : "not a file or folder");
    if (!find_training_images(images, path->text, err))
        return false;
    return *images->text ||
           qd_reject(err,
                     "dataloader.path: the folder %s holds no train-images-idx3-ubyte, plain or "
                     ".gz. This version reads only IDX files; for one with another name, give the "
                     "file's own path",
                     path->text);
}

static bool locate_dataset(qd_path *images, const qd_config *config, qd_error *err)
{
    qd_dataset_name name = config->dataloader.dataset_name;
    const char *system_folder = datasets[name].system_folder;
    qd_path folder;
    if (!qd_path_format(&folder, err, "%s/data/%s", config->general.output_dir.text,
                        datasets[name].torchvision_folder) ||
        !find_training_images(images, folder.text, err))
        return false;
    if (!*images->text && system_folder && !find_training_images(images, system_folder, err))
        return false;
    return *images->text ||
           qd_reject(err,
                     "%s was not found. Put its train-images-idx3-ubyte and "
                     "train-labels-idx1-ubyte, plain or .gz, in %s/raw, or set dataloader.path to "
                     "their folder%s",
                     datasets[name].title, folder.text, datasets[name].advice);
}

bool qd_locate_images(qd_path *images, const qd_config *config, qd_error *err)
{
    images->text[0] = '\0';
    return *config->dataloader.path.text ? locate_path(images, &config->dataloader.path, err)
                                         : locate_dataset(images, config, err);
}

static char *last_occurrence(char *text, const char *part)
{
    char *last = NULL;
    for (char *next = strstr(text, part); next; next = strstr(next + 1, part))
        last = next;
    return last;
}

bool qd_locate_labels(qd_path *labels, const char *images, qd_error *err)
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
