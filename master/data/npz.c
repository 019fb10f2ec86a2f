#include "master/data/npz.h"

#include "master/data/source/npy_file.h"

#include <string.h>

enum { MOST_LISTED = 12 };

static const char *const sample_words[] = {"x", "image", "images", "img", "imgs", "data", NULL};
static const char *const label_words[] = {"y", "label", "labels", "target", "targets", NULL};

/* The index of the first of the words that is a part of the name, in any case; else -1. */
static int find_word(const char *name, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        for (const char *part = name; *part; part += strspn(part, "_-. /")) {
            size_t length = strcspn(part, "_-. /");
            if (length == strlen(words[i]) && strncasecmp(part, words[i], length) == 0)
                return i;
            part += length;
        }
    return -1;
}

/* -1 for training, else the index of its word. */
static int split_of(const qd_data_files *source, int file)
{
    return find_word(qd_data_files_name(source, file), qd_held_out_words);
}

bool qd_npz_is_held_out(const qd_data_files *source, int file)
{
    return split_of(source, file) >= 0;
}

/* numpy.savez(file, images, labels) names them arr_0 and arr_1. */
bool qd_npz_is_labels(const qd_data_files *source, int file)
{
    const char *name = qd_data_files_name(source, file);
    return find_word(name, label_words) >= 0 ||
           (source->count == 2 && strcmp(name, "arr_1.npy") == 0);
}

static bool is_named_for_samples(const qd_data_files *source, int file)
{
    return !qd_npz_is_labels(source, file) &&
           find_word(qd_data_files_name(source, file), sample_words) >= 0;
}

static bool is_wanted(const qd_data_files *source, int file, const void *by_name)
{
    return !*(const bool *)by_name || qd_npz_is_labels(source, file) ||
           is_named_for_samples(source, file);
}

bool qd_npz_keep_samples(qd_data_files *source, qd_error *err)
{
    qd_bytes names = {0};
    bool by_name = false;
    for (int i = 0; i < source->count; i++) {
        const char *name = qd_data_files_name(source, i);
        by_name |= is_named_for_samples(source, i);
        if (i < MOST_LISTED)
            qd_bytes_printf(&names, "%s%.*s", i ? ", " : "", (int)QD_MIN(strcspn(name, "."), 80),
                            name);
    }
    qd_data_files_keep(source, is_wanted, &by_name);
    int training = 0, all = 0;
    for (int i = 0; i < source->count; i++) {
        all += !qd_npz_is_labels(source, i);
        training += !qd_npz_is_labels(source, i) && !qd_npz_is_held_out(source, i);
    }
    bool ok = (all && training <= 1) ||
              qd_reject(err,
                        "its arrays (%s) do not tell which holds the samples; name that one "
                        "`images`, and any classes `labels`",
                        names.size ? qd_bytes_text(&names) : "none");
    qd_bytes_release(&names);
    return ok;
}

/* A number, or the place of the only 1 in a row of zeros. */
static int class_of(const qd_npy *labels, size_t sample)
{
    size_t size = qd_npy_sample_size(labels);
    double label = qd_npy_value(labels, sample, 0);
    if (size > 1) {
        int set = 0;
        label = -1;
        for (size_t at = 0; at < size; at++) {
            double value = qd_npy_value(labels, sample, at);
            set += value != 0;
            label = value == 1 ? (double)at : label;
        }
        label = set == 1 ? label : -1;
    }
    return label >= 0 && label <= QD_HIGHEST_LABEL && label == floor(label) ? (int)label
                                                                            : QD_NO_LABEL;
}

static bool read_labels(qd_picture_set *set, int first, int file, qd_error *err)
{
    const qd_data_files *source = &set->reader->source;
    const char *name = qd_data_files_name(source, file);
    size_t count = set->count - first;
    qd_mapping contents = {0};
    qd_npy labels;
    qd_error fault;
    if (!qd_data_files_map(source, file, &contents, err))
        return false;
    bool usable = qd_npy_parse(&labels, contents, &fault);
    bool ok = !usable || labels.sizes[0] == count ||
              qd_reject(err, "%s holds %zu labels for %zu images", name, labels.sizes[0], count);
    for (size_t i = 0; ok && usable && i < count; i++) {
        qd_picture *picture = qd_picture_at(set, first + (int)i);
        picture->label = class_of(&labels, i);
        usable = picture->label != QD_NO_LABEL;
    }
    if (!usable)
        qd_note(set->reader, QD_LOG_WARNING,
                "the pictures have no classes, since %s does not give "
                "each one whole number from 0 to %d",
                name, QD_HIGHEST_LABEL);
    qd_data_files_unmap(source, &contents);
    return ok;
}

bool qd_npz_label(qd_picture_set *set, int first, qd_error *err)
{
    const qd_data_files *source = &set->reader->source;
    int split = split_of(source, qd_picture_at(set, first)->file), found = 0, count = 0;
    for (int file = 0; file < source->count; file++)
        if (qd_npz_is_labels(source, file) && split_of(source, file) == split && !count++)
            found = file;
    if (count > 1)
        qd_note(set->reader, QD_LOG_WARNING, "%d arrays could be the labels; taking %s", count,
                qd_data_files_name(source, found));
    return !count || read_labels(set, first, found, err);
}
