#include "master/export/batch.h"

#include "common/base/log.h"
#include "master/data/table/csv_field.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEM "sample-"
#define HEADER "file,class\n"

static bool is_named_as_sample(const char *name)
{
    return fnmatch(STEM "+([0-9]).@(png|jpg|npy)", name, FNM_EXTMATCH) == 0;
}

/* A name that was a folder's stays as it is. In any other, what would lead elsewhere, hide the
 * folder or break a line is spelt \xNN. Returns false if the name had to be cut short. */
static bool spell_subfolder(const char *name, char *folder)
{
    enum { ESCAPE_SIZE = 4 };
    size_t used = 0;
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        bool escaped = *at == '/' || *at < ' ' || (*at == '.' && !used);
        if (used + (escaped ? ESCAPE_SIZE : 1) > NAME_MAX)
            return false;
        used += snprintf(folder + used, ESCAPE_SIZE + 1, escaped ? "\\x%02x" : "%c", *at);
    }
    return true;
}

static bool is_taken(const qd_batch *batch, int place)
{
    const char *folder = batch->subfolders[place];
    for (int i = 0; i < place; i++)
        if (strcmp(batch->subfolders[i], folder) == 0)
            return true;
    return strcmp(folder, QD_BATCH_LIST) == 0 || is_named_as_sample(folder);
}

static void name_subfolder(qd_batch *batch, int place, const char *name, int label)
{
    enum { MARK_SIZE = 24 };
    char *folder = batch->subfolders[place];
    bool whole = spell_subfolder(name, folder);
    size_t kept = QD_MIN(strlen(folder), NAME_MAX - MARK_SIZE);
    while (kept && (folder[kept] & 0xC0) == 0x80) /* within a UTF-8 character */
        kept--;
    for (int mark = label; !whole || is_taken(batch, place); mark++, whole = true)
        snprintf(folder + kept, MARK_SIZE, "~%d", mark);
    if (strcmp(folder, name) != 0)
        qd_warn("class %d cannot give its name to a folder, so its samples go to %s; " QD_BATCH_LIST
                " has the name",
                label, folder);
}

bool qd_batch_arrange(qd_batch *batch, const qd_class_choice *classes, qd_error *err)
{
    batch->listed = classes->count;
    batch->subfolder_count = QD_MAX(classes->chosen_count, 1);
    batch->subfolders = qd_alloc(batch->subfolder_count, sizeof *batch->subfolders, err);
    for (int i = 0; batch->subfolders && i < classes->chosen_count; i++)
        name_subfolder(batch, i, classes->names[classes->chosen[i]], classes->chosen[i]);
    return batch->subfolders;
}

void qd_batch_release(qd_batch *batch)
{
    free(batch->subfolders);
    *batch = (qd_batch){0};
}

/* A file's path within the batch's folder. */
typedef struct {
    char text[2 * NAME_MAX + 2];
} relative;

static relative relative_file(const qd_batch *batch, int sample)
{
    int turns = batch->subfolder_count, run = batch->run, draw = sample / run;
    int most = (batch->count / run + turns - 1) / turns * run;
    const char *subfolder = batch->subfolders[draw % turns];
    relative file;
    snprintf(file.text, sizeof file.text, "%s%s" STEM "%0*d.%s", subfolder, *subfolder ? "/" : "",
             snprintf(NULL, 0, "%d", most), draw / turns * run + sample % run + 1,
             batch->extension);
    return file;
}

bool qd_batch_file(const qd_batch *batch, int sample, qd_path *file, qd_error *err)
{
    return qd_path_format(file, err, "%s/%s", batch->folder, relative_file(batch, sample).text);
}

/* The start of the field for a path, without any closing quote. "./" keeps a spreadsheet from
 * running it, where the usual apostrophe would make it another path. */
typedef struct {
    char text[2 * sizeof(relative) + 4];
} open_field;

static open_field open_field_of(const char *path)
{
    open_field field;
    char *end = stpcpy(field.text, strpbrk(path, ",;\"") ? "\"" : "");
    end = stpcpy(end, strchr("=+-@", *path) ? "./" : "");
    for (; *path; path++) {
        if (*path == '"')
            *end++ = '"';
        *end++ = *path;
    }
    *end = '\0';
    return field;
}

void qd_batch_list(const qd_batch *batch, int sample, const char *class_name, bool exact, FILE *out)
{
    open_field file = open_field_of(relative_file(batch, sample).text);
    fprintf(out, "%s%s%s,", sample ? "" : HEADER, file.text, *file.text == '"' ? "\"" : "");
    if (exact)
        qd_field_write_exact(out, class_name);
    else
        qd_field_write(out, class_name, false);
    fputc('\n', out);
}

/* What lies where a batch is to go. */
typedef struct {
    const qd_batch *batch;
    bool overwrite;
    qd_training_data training;
    qd_path list_path;
    qd_mapping list; /* an earlier batch's labels.csv; empty if there is none, or it is a user's */
} site;

typedef bool visitor(const site *s, const char *folder, qd_error *err);

/* Release its list whether or not this succeeds. */
static bool site_open(site *s, qd_error *err)
{
    qd_error unreadable;
    if (!qd_path_format(&s->list_path, err, "%s/" QD_BATCH_LIST, s->batch->folder))
        return false;
    if (!qd_is_file(s->list_path.text) || !qd_file_map(&s->list, s->list_path.text, &unreadable))
        return true;
    char start[sizeof HEADER + sizeof(open_field)] = "";
    if (s->list.size)
        memcpy(start, s->list.data, QD_MIN(s->list.size, sizeof start - 1));
    if (fnmatch(HEADER "?(*/)" STEM "*(0)1.@(png|jpg|npy)?(\"),*", start, FNM_EXTMATCH) != 0)
        qd_mapping_release(&s->list);
    return true;
}

static bool was_listed(const site *s, const char *subfolder)
{
    relative stem;
    char line[sizeof(open_field) + 1];
    snprintf(stem.text, sizeof stem.text, "%s/" STEM, subfolder);
    int length = snprintf(line, sizeof line, "\n%s", open_field_of(stem.text).text);
    return s->list.size && memmem(s->list.data, s->list.size, line, length);
}

static bool is_wanted(const site *s, const char *subfolder)
{
    for (int i = 0; i < s->batch->subfolder_count; i++)
        if (strcmp(s->batch->subfolders[i], subfolder) == 0)
            return true;
    return false;
}

/* Those of this batch or of the earlier one. Any other subfolder may hold a batch of its own. */
static bool for_each_subfolder(const site *s, visitor *visit, qd_error *err)
{
    qd_listing listing = {0};
    bool ok = qd_listing_init(&listing, s->batch->folder, err);
    for (int i = 0; ok && i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        bool wanted = is_wanted(s, name);
        qd_path path;
        struct stat info;
        if (!wanted && (!s->list.size || is_named_as_sample(name) || !was_listed(s, name)))
            continue;
        ok = qd_path_format(&path, err, "%s/%s", s->batch->folder, name);
        if (ok && lstat(path.text, &info) == 0 && S_ISDIR(info.st_mode))
            ok = visit(s, path.text, err);
        else if (ok && wanted)
            ok = qd_reject(err,
                           "%s is a file or a link, and a class's samples need a folder of that "
                           "name; move it, or choose another folder",
                           path.text);
    }
    qd_listing_release(&listing);
    return ok;
}

/* A picture outside a batch may be the user's, or picked by them. */
static bool check_sample(const site *s, const char *folder, const char *name, qd_error *err)
{
    qd_path file, before;
    if (!qd_path_format(&file, err, "%s/%s", folder, name))
        return false;
    const char *digits = name + strlen(STEM), *dot = strchr(digits, '.');
    int number = (int)QD_MIN(strtoll(digits, NULL, 10), INT_MAX);
    if (number == 1 && !qd_training_data_check_file(s->training, file.text, err))
        return false;
    if (!s->overwrite)
        return qd_reject(err,
                         "%s holds earlier pictures, such as %s; choose another folder, or give "
                         "--overwrite to replace them",
                         folder, name);
    if (!qd_output_check(file.text, s->overwrite, err) ||
        !qd_path_format(&before, err, "%s/" STEM "%0*d%s", folder, (int)(dot - digits), number - 1,
                        dot))
        return false;
    return number == 1 || (number && qd_is_file(before.text)) ||
           qd_reject(err,
                     "%s is not part of an unbroken batch of samples, so --overwrite leaves it "
                     "alone; move it, or choose another folder",
                     file.text);
}

static bool remove_sample(const site *s, const char *folder, const char *name, qd_error *err)
{
    (void)s;
    qd_path file;
    return qd_path_format(&file, err, "%s/%s", folder, name) && qd_file_remove(file.text, err);
}

/* From the last, so that what a removal cut short leaves is still a batch. */
static bool for_each_sample(const site *s, const char *folder,
                            bool (*visit)(const site *, const char *, const char *, qd_error *),
                            qd_error *err)
{
    qd_listing listing = {0};
    bool ok = qd_listing_init(&listing, folder, err);
    for (int i = listing.count - 1; ok && i >= 0; i--)
        ok = !is_named_as_sample(listing.entries[i]->d_name) ||
             visit(s, folder, listing.entries[i]->d_name, err);
    qd_listing_release(&listing);
    return ok;
}

static bool check_folder(const site *s, const char *folder, qd_error *err)
{
    return for_each_sample(s, folder, check_sample, err);
}

/* It stays if anything else is in it. */
static bool clear_subfolder(const site *s, const char *folder, qd_error *err)
{
    if (!for_each_sample(s, folder, remove_sample, err))
        return false;
    if (!is_wanted(s, strrchr(folder, '/') + 1))
        rmdir(folder);
    return true;
}

static bool check_list(const site *s, qd_error *err)
{
    const char *path = s->list_path.text;
    struct stat info;
    if (s->list.size)
        return qd_training_data_check_file(s->training, path, err) &&
               qd_output_check(path, s->overwrite, err);
    return !s->batch->listed || lstat(path, &info) != 0 ||
           qd_reject(err,
                     "%s is not a list that Quadrille wrote, so even --overwrite leaves it alone; "
                     "move it, or choose another folder",
                     path);
}

bool qd_batch_check(const qd_batch *batch, bool overwrite, qd_training_data training, qd_error *err)
{
    site s = {batch, overwrite, training};
    bool ok = true;
    for (int i = 0; ok && i < batch->subfolder_count; i++) {
        qd_path first;
        ok = qd_batch_file(batch, i * batch->run, &first, err) &&
             qd_training_data_check_picture(training, first.text, err);
    }
    ok = ok && site_open(&s, err) && check_folder(&s, batch->folder, err) &&
         for_each_subfolder(&s, check_folder, err) && check_list(&s, err);
    qd_mapping_release(&s.list);
    return ok;
}

bool qd_batch_prepare(const qd_batch *batch, bool overwrite, qd_error *err)
{
    site s = {batch};
    /* The list goes last, since it says where the rest is. */
    bool ok = !overwrite ||
              (site_open(&s, err) && for_each_sample(&s, batch->folder, remove_sample, err) &&
               for_each_subfolder(&s, clear_subfolder, err) &&
               (!s.list.size || qd_file_remove(s.list_path.text, err)));
    qd_mapping_release(&s.list);
    for (int i = 0; ok && i < batch->subfolder_count; i++) {
        qd_path folder;
        ok = qd_path_format(&folder, err, "%s/%s", batch->folder, batch->subfolders[i]) &&
             qd_folder_make(folder.text, err);
    }
    return ok;
}
