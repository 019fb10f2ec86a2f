#include "master/data/find_images.h"

#include "common/base/interrupt.h"
#include "common/base/text.h"
#include "master/data/source/archive.h"
#include "master/mixture/mixture.h"
#include "master/rundir/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fts.h>
#include <string.h>

enum { MOST_ENDINGS = 12, MOST_MANIFEST_MIB = 256 };

typedef struct {
    char text[16];
    int count;
} ending;

static ending ending_of(const char *path)
{
    const char *slash = strrchr(path, '/'), *dot = strrchr(slash ? slash : path, '.');
    ending found = {""};
    for (size_t i = 0; dot && dot[i] && i < sizeof found.text - 1; i++)
        found.text[i] = (char)tolower((unsigned char)dot[i]);
    return found;
}

/* The entry after the last counts all further endings. */
static void count_other(ending endings[MOST_ENDINGS + 1], ending found)
{
    int i = 0;
    while (i < MOST_ENDINGS && endings[i].count && strcmp(endings[i].text, found.text) != 0)
        i++;
    found.count = endings[i].count + 1;
    endings[i] = found;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Zip files from macOS, and Synology's servers, keep their metadata in visible folders. The name
 * ends at any slash. */
static bool is_hidden(const char *name)
{
    static const char *const metadata[] = {"__MACOSX", "@eaDir"};
    size_t length = strcspn(name, "/");
    for (size_t i = 0; i < QD_COUNT(metadata); i++)
        if (length == strlen(metadata[i]) && strncmp(name, metadata[i], length) == 0)
            return true;
    return name[0] == '.';
}

/* Its sheets must not become the data of the next run, or of its own when it resumes. */
static bool holds_results(const FTSENT *entry)
{
    return entry->fts_level > 0 && entry->fts_info == FTS_D &&
           (qd_run_folder_holds_run(entry->fts_path) || qd_mixture_present(entry->fts_path));
}

static bool add_folder(qd_data_files *source, qd_error *err)
{
    char *folder = source->root.text;
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, by_name);
    if (!walk)
        return qd_reject(err, "cannot list %s: %s", folder, strerror(errno));
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        int type = entry->fts_info;
        if ((entry->fts_level > 0 && is_hidden(entry->fts_name)) || holds_results(entry))
            fts_set(walk, entry, FTS_SKIP);
        else if (type == FTS_DNR || type == FTS_ERR)
            qd_warn("cannot list %s: %s", entry->fts_path, strerror(entry->fts_errno));
        else if (type == FTS_D || type == FTS_DP || type == FTS_DC)
            ok = qd_interrupt_check(err);
        else
            ok = qd_data_files_add(source, entry->fts_path, err);
    }
    fts_close(walk);
    return ok;
}

static bool is_visible(const qd_data_files *source, int index, const void *context)
{
    (void)context;
    const char *name = qd_data_files_name(source, index);
    for (const char *slash = name; (slash = strchr(slash, '/'));)
        if (is_hidden(++slash))
            return false;
    return !is_hidden(name);
}

typedef enum { OTHER, PICTURE, ARRAY } file_kind;

static file_kind kind_of(const qd_data_files *source, int index)
{
    static const char *const basic[] = {".png",  ".jpg", ".jpeg", ".jpe",
                                        ".jfif", ".tif", ".tiff", NULL};
    static const char *const further[] = {".webp", ".bmp", ".gif", ".pgm", ".ppm", ".pnm", NULL};
    ending found = ending_of(qd_data_files_file(source, index));
    if (qd_name_index(basic, found.text) >= 0)
        return PICTURE;
    if (source->basic)
        return OTHER;
    if (strcmp(found.text, ".npy") == 0)
        return ARRAY;
    return qd_name_index(further, found.text) >= 0 ? PICTURE : OTHER;
}

static bool is_of_kind(const qd_data_files *source, int index, const void *kind)
{
    return kind_of(source, index) == *(const file_kind *)kind;
}

/* Arrays beside as many pictures are their labels or masks, and a lone one is a data set itself. */
static void keep_pictures(qd_data_files *source)
{
    int counts[ARRAY + 1] = {0};
    for (int i = 0; i < source->count; i++)
        counts[kind_of(source, i)]++;
    file_kind kind = counts[ARRAY] > QD_MAX(counts[PICTURE], 1) ? ARRAY : PICTURE;
    ending endings[MOST_ENDINGS + 1] = {0};
    for (int i = 0; i < source->count; i++)
        if (kind_of(source, i) != kind)
            count_other(endings, ending_of(qd_data_files_file(source, i)));
    for (int i = 0; i <= MOST_ENDINGS && endings[i].count; i++) {
        const char *name = *endings[i].text ? endings[i].text : "without an extension";
        qd_bytes_printf(&source->others, "%s%d %s", i ? ", " : "", endings[i].count,
                        i < MOST_ENDINGS ? name : "more");
    }
    qd_data_files_keep(source, is_of_kind, &kind);
}

static bool is_no_manifest(const qd_data_files *source, int index, const void *context)
{
    (void)context;
    return source->basic || strcmp(qd_data_files_name(source, index), "dataset.json") != 0;
}

static bool read_manifest(qd_data_files *source, int index, qd_error *err)
{
    const qd_data_file *file = qd_data_files_at(source, index);
    qd_data_files alone = {.root = source->root, .archived = source->archived};
    qd_mapping text = {0};
    if (!qd_data_files_add(&alone, file->path, err))
        return false;
    qd_data_files_at(&alone, 0)->member = file->member;
    qd_data_files_at(&alone, 0)->size = file->size;
    bool ok = (!alone.archived || qd_archive_unpack(&alone, err)) &&
              qd_data_files_map(&alone, 0, &text, err) &&
              (text.size <= MOST_MANIFEST_MIB << 20 ||
               qd_reject(err, "%s is over the limit of %d MiB", file->path, MOST_MANIFEST_MIB));
    if (ok)
        qd_bytes_append(&source->manifest, text.data, text.size);
    qd_data_files_unmap(&alone, &text);
    qd_data_files_release(&alone);
    return ok && qd_bytes_check(&source->manifest, err);
}

bool qd_find_pictures(qd_data_files *source, qd_error *err)
{
    if (source->archived)
        qd_data_files_keep(source, is_visible, NULL);
    else if (!add_folder(source, err))
        return false;
    for (int i = 0; i < source->count; i++)
        if (!is_no_manifest(source, i, NULL) && !read_manifest(source, i, err))
            return false;
    qd_data_files_keep(source, is_no_manifest, NULL);
    keep_pictures(source);
    return true;
}
