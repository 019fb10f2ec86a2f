#include "master/data/held_out.h"

#include "master/data/npz.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LISTED = 4 };

typedef struct {
    bool by_name;
    qd_path test_path; /* below the root; empty if it lies elsewhere */
    bool split;        /* some file lies in a folder for training */
    bool wanted;       /* the held-out files, not the others */
} selection;

static bool is_for_training(const char *name)
{
    const char *word = strcasestr(name, "train");
    return word && strchr(word, '/');
}

static bool is_split(const qd_data_files *source)
{
    for (int i = 0; i < source->count; i++)
        if (is_for_training(qd_data_files_name(source, i)))
            return true;
    return false;
}

/* Whether the folder's name is the word or, `within`, has it as seg_test and testA do. */
static bool is_named(const char *folder, const char *end, const char *word, bool within)
{
    size_t length = strlen(word);
    for (const char *at = folder; at + length <= end; at++)
        if (strncasecmp(at, word, length) == 0 &&
            (within ? (at == folder || !isalpha((unsigned char)at[-1])) &&
                          !islower((unsigned char)at[length])
                    : at == folder && at + length == end))
            return true;
    return false;
}

/* The length of the start of the file's name that holds it out; 0 if it is for training. */
static size_t held_out_length(const qd_data_files *source, int file, const selection *s)
{
    const char *name = qd_data_files_name(source, file);
    size_t length = strlen(s->test_path.text);
    if (length && strncmp(name, s->test_path.text, length) == 0 && strchr("/", name[length]))
        return length + (name[length] == '/');
    if (s->by_name && source->format == QD_FORMAT_NPY)
        return qd_npz_is_held_out(source, file) ? strcspn(name, ".") : 0;
    for (const char *part = name, *end; s->by_name && (end = strchr(part, '/')); part = end + 1)
        for (const char *const *word = qd_held_out_words; *word; word++)
            if (is_named(part, end, *word, s->split && !is_for_training(name)))
                return end + 1 - name;
    return 0;
}

static bool is_selected(const qd_data_files *source, int file, const void *context)
{
    const selection *s = context;
    return (held_out_length(source, file, s) > 0) == s->wanted;
}

/* Of the files with samples; 0 if none would be left. */
static int count_held_out(const qd_data_files *source, const selection *s)
{
    if (source->format != QD_FORMAT_PICTURES && !source->archived)
        return 0;
    int counts[2] = {0};
    for (int i = 0; i < source->count; i++)
        if (source->format == QD_FORMAT_PICTURES || !qd_npz_is_labels(source, i))
            counts[held_out_length(source, i, s) > 0]++;
    return counts[false] ? counts[true] : 0;
}

static void find_test_path(selection *s, const char *root, const char *test_path)
{
    qd_path outer, inner;
    if (!*test_path || !realpath(root, outer.text) || !realpath(test_path, inner.text))
        return;
    size_t length = strlen(outer.text);
    if (strncmp(inner.text, outer.text, length) == 0 && inner.text[length] == '/')
        snprintf(s->test_path.text, sizeof s->test_path.text, "%s", inner.text + length + 1);
}

/* Files are in order, so those of one folder follow each other. */
static void list_places(const qd_data_files *source, const selection *s, qd_bytes *out)
{
    const char *last = "";
    for (int i = 0, listed = 0; i < source->count && listed <= MOST_LISTED; i++) {
        const char *name = qd_data_files_name(source, i);
        size_t length = held_out_length(source, i, s);
        if (!length || strncmp(name, last, length) == 0 ||
            (source->format == QD_FORMAT_NPY && qd_npz_is_labels(source, i)))
            continue;
        if (listed++ == MOST_LISTED)
            qd_bytes_printf(out, " and more");
        else
            qd_bytes_printf(out, "%s%.*s", out->size ? ", " : "", (int)length, name);
        last = name;
    }
}

void qd_keep_training_files(qd_data_files *source, const qd_dataloader_settings *settings)
{
    selection s = {.by_name = settings->hold_out == QD_HOLD_OUT_AUTO, .split = is_split(source)};
    find_test_path(&s, source->root.text, settings->test_path.text);
    int count = count_held_out(source, &s);
    if (!count)
        return;
    qd_bytes places = {0};
    list_places(source, &s, &places);
    /* Without a folder for training beside it, `test` or `valid` may be the name of a class. */
    bool certain = s.split || *s.test_path.text || source->format == QD_FORMAT_NPY;
    qd_log(certain ? QD_LOG_INFO : QD_LOG_WARNING, "%s: held out from training: %s (%d %s%s)%s",
           source->root.text, qd_bytes_text(&places), count,
           source->format == QD_FORMAT_NPY ? "array" : "file", qd_plural(count),
           *s.test_path.text ? "" : "; dataloader.hold_out: none trains on everything");
    qd_bytes_release(&places);
    qd_data_files_keep(source, is_selected, &s);
}

bool qd_keep_held_out_files(qd_data_files *source)
{
    const selection s = {.by_name = true, .split = is_split(source), .wanted = true};
    if (!count_held_out(source, &s))
        return false;
    qd_data_files_keep(source, is_selected, &s);
    return true;
}
