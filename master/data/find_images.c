#include "master/data/find_images.h"

#include "common/base/interrupt.h"
#include "common/base/text.h"
#include "master/mixture/mixture.h"
#include "master/rundir/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fts.h>
#include <string.h>

enum { MOST_ENDINGS = 12 };

typedef struct {
    char text[16];
    int count;
} ending;

static ending ending_of(const char *name)
{
    const char *dot = strrchr(name, '.');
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

/* Zip files from macOS, and Synology's servers, keep their metadata in visible folders. */
static bool is_hidden(const FTSENT *entry)
{
    static const char *const metadata[] = {"__MACOSX", "@eaDir", NULL};
    return entry->fts_level > 0 &&
           (entry->fts_name[0] == '.' || qd_name_index(metadata, entry->fts_name) >= 0);
}

/* Its sheets must not become the data of the next run, or of its own when it resumes. */
static bool holds_results(const FTSENT *entry)
{
    return entry->fts_level > 0 && entry->fts_info == FTS_D &&
           (qd_run_folder_holds_run(entry->fts_path) || qd_mixture_present(entry->fts_path));
}

bool qd_find_pictures(qd_data_files *source, const char *folder, qd_bytes *others, qd_error *err)
{
    static const char *const image_endings[] = {".png",  ".jpg", ".jpeg", ".jpe",
                                                ".jfif", ".tif", ".tiff", NULL};
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, by_name);
    if (!walk)
        return qd_reject(err, "cannot list %s: %s", folder, strerror(errno));
    ending endings[MOST_ENDINGS + 1] = {0};
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        int type = entry->fts_info;
        ending found = ending_of(entry->fts_name);
        if (is_hidden(entry) || holds_results(entry))
            fts_set(walk, entry, FTS_SKIP);
        else if (type == FTS_DNR || type == FTS_ERR)
            qd_warn("cannot list %s: %s", entry->fts_path, strerror(entry->fts_errno));
        else if (type == FTS_D || type == FTS_DP || type == FTS_DC)
            ok = qd_interrupt_check(err);
        else if (qd_name_index(image_endings, found.text) >= 0)
            ok = qd_data_files_add(source, entry->fts_path, err);
        else
            count_other(endings, found);
    }
    fts_close(walk);
    for (int i = 0; i <= MOST_ENDINGS && endings[i].count; i++) {
        const char *name = *endings[i].text ? endings[i].text : "without an extension";
        qd_bytes_printf(others, "%s%d %s", i ? ", " : "", endings[i].count,
                        i < MOST_ENDINGS ? name : "more");
    }
    return ok;
}
