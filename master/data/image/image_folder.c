/* A folder or an archive of image files, whose subfolders are their classes. */
#include "master/data/image/manifest.h"
#include "master/data/image/picture_set.h"
#include "master/data/source/readers.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    qd_reader *reader;
    int *labels;     /* of each file */
    bool has_strays; /* label 0 is of the files beside the class folders */
} image_folder;

/* A file's class is its first folder below those that all files share, or that name a split. */
typedef struct {
    const char *name; /* not ended by a NUL; empty for a file in no such folder */
    size_t length;
    int file;
} membership;

static membership membership_of(const char *path, int file)
{
    static const char *const splits[] = {"train/", "training/",   "test/", "testing/",
                                         "val/",   "validation/", "valid/"};
    for (size_t i = 0; i < QD_COUNT(splits); i++)
        if (strncasecmp(path, splits[i], strlen(splits[i])) == 0)
            path += strlen(splits[i]);
    const char *slash = strchr(path, '/');
    return (membership){path, slash ? (size_t)(slash - path) : 0, file};
}

static int by_class(const void *left, const void *right)
{
    const membership *a = left, *b = right;
    int order = memcmp(a->name, b->name, QD_MIN(a->length, b->length));
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

/* The bytes of the printable UTF-8 character that the text starts with; 0 if there is none. */
static size_t printable_length(const uint8_t *text, size_t size)
{
    static const uint32_t lowest[] = {[2] = 0xA0, 0x800, 0x10000};
    if (*text < 0xC0 || *text >= 0xF8)
        return *text >= ' ' && *text < 0x7F;
    size_t length = 2 + (*text >= 0xE0) + (*text >= 0xF0);
    uint32_t code = *text & 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if (i == size || text[i] >> 6 != 2)
            return 0;
        code = code << 6 | (text[i] & 0x3F);
    }
    return code >= lowest[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length
                                                                                          : 0;
}

/* A folder's name may be any bytes, but a network's metadata must be UTF-8. */
static bool add_label_name(qd_reader *reader, membership member, qd_error *err)
{
    const uint8_t *name = (const uint8_t *)member.name;
    qd_bytes text = {0};
    for (size_t at = 0; at < member.length;) {
        size_t length = printable_length(name + at, member.length - at);
        if (length)
            qd_bytes_printf(&text, "%.*s", (int)length, member.name + at);
        else
            qd_bytes_printf(&text, "\\x%02x", name[at]);
        at += QD_MAX(length, 1);
    }
    if (!reader->label_names)
        reader->label_names = cJSON_CreateArray();
    bool ok = !text.failed && reader->label_names &&
              cJSON_AddItemToArray(reader->label_names, cJSON_CreateString(qd_bytes_text(&text)));
    qd_bytes_release(&text);
    return ok || qd_fail(err, "out of memory");
}

static bool find_labels(image_folder *a, qd_error *err)
{
    const qd_data_files *source = &a->reader->source;
    /* The files are in order, so all share what the first and the last do. */
    const char *first = qd_data_files_name(source, 0),
               *last = qd_data_files_name(source, source->count - 1);
    size_t shared = 0;
    for (size_t i = 0; first[i] && first[i] == last[i]; i++)
        shared = first[i] == '/' ? i + 1 : shared;
    membership *members = qd_alloc(source->count, sizeof *members, err);
    if (!members)
        return false;
    for (int i = 0; i < source->count; i++)
        members[i] = membership_of(qd_data_files_name(source, i) + shared, i);
    qsort(members, source->count, sizeof *members, by_class);
    bool labelled = a->reader->settings.labels != QD_LABELS_NONE &&
                    by_class(members, members + source->count - 1) != 0;
    bool ok = true;
    for (int i = 0, label = -1; ok && i < source->count; i++) {
        bool is_new = !i || by_class(&members[i - 1], &members[i]) != 0;
        label += is_new;
        ok = !labelled || !is_new || add_label_name(a->reader, members[i], err);
        a->labels[members[i].file] = labelled ? label : QD_NO_LABEL;
    }
    a->has_strays = labelled && !members->length;
    free(members);
    return ok;
}

static void report_strays(const image_folder *a, const qd_picture_set *set)
{
    int count = 0, first = 0;
    for (int i = 0; a->has_strays && i < set->count; i++) {
        const qd_picture *picture = qd_picture_at(set, i);
        if (picture->label == 0 && !picture->problem && !count++)
            first = picture->file;
    }
    if (count)
        qd_note(a->reader, QD_LOG_WARNING,
                "class 0, named \"\", is the %d picture%s beside the class folders, such as %s; "
                "the folders' classes start from 1. Move such pictures away, or set "
                "dataloader.labels: none",
                count, qd_plural(count), qd_data_files_name(&a->reader->source, first));
}

bool qd_read_pictures(qd_reader *reader, qd_error *err)
{
    int total = reader->source.count;
    image_folder a = {reader, qd_alloc(total, sizeof *a.labels, err)};
    qd_picture_set set = {reader};
    bool listed = false;
    bool ok = a.labels && qd_manifest_labels(reader, a.labels, &listed, err) &&
              (listed || find_labels(&a, err));
    for (int file = 0; ok && file < total; file++)
        ok = qd_picture_set_add(&set, file, a.labels[file], err);
    ok = ok && qd_picture_set_write(&set, err);
    if (ok)
        report_strays(&a, &set);
    qd_picture_set_release(&set);
    free(a.labels);
    return ok;
}
