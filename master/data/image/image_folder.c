/* A folder of image files. */
#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "master/data/image/image_array.h"
#include "master/data/image/image_file.h"
#include "master/data/source/readers.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_AUTO_SIDE = 64, GLANCED_AT = 16, MOST_NAMED = 20, NEARLY_BLACK = 16 };

typedef struct {
    qd_reader *reader;
    qd_image_traits *traits; /* of each file; zero until it has been decoded */
    char **problems;         /* of each file; NULL unless decoding failed */
    int *labels;
    bool has_strays; /* label 0 is of the files beside the class folders */
    qd_shape shape;
    int first, stride; /* task i is the file first + i * stride */
    int brightest;     /* value so far, until one is above NEARLY_BLACK */
    uint8_t *samples;  /* of the tasks; NULL if only the traits are wanted */
} image_folder;

static bool decode_file(void *context, int task, int worker, qd_error *err)
{
    (void)worker;
    image_folder *a = context;
    int index = a->first + task * a->stride;
    if (a->problems[index])
        return true;
    qd_image image;
    bool ok = qd_image_decode(&image, qd_data_files_file(&a->reader->source, index),
                              QD_MAX(a->shape.height, a->shape.width), err);
    if (ok) {
        a->traits[index] = image.traits;
        ok = !a->samples || qd_raster_fit(image.raster, a->shape,
                                          a->samples + (size_t)task * qd_shape_size(a->shape), err);
    } else if (err->code == QD_BAD_INPUT) {
        a->problems[index] = strdup(err->message);
        ok = a->problems[index] || qd_fail(err, "out of memory");
    }
    free(image.pixels);
    return ok && qd_interrupt_check(err);
}

/* From the files decoded so far. Mixed or large sizes become a side that the convolutional networks
 * take, and that at least half of the images reach. */
static qd_shape fitting_shape(const image_folder *a)
{
    static const int sides[] = {LARGEST_AUTO_SIDE, 32, 28, 16, 8, 4};
    int reaching[QD_COUNT(sides)] = {0}, count = 0;
    qd_shape shape = {1};
    bool alike = true;
    for (int i = 0; i < a->reader->source.count; i++) {
        qd_image_traits image = a->traits[i];
        if (!image.width)
            continue;
        alike &= !count++ || (image.width == shape.width && image.height == shape.height);
        shape = (qd_shape){image.colour ? 3 : shape.channels, image.height, image.width};
        for (size_t s = 0; s < QD_COUNT(sides); s++)
            reaching[s] += QD_MIN(image.width, image.height) >= sides[s];
    }
    if (!count || !alike || QD_MAX(shape.width, shape.height) > LARGEST_AUTO_SIDE) {
        size_t s = 0;
        while (s + 1 < QD_COUNT(sides) && 2 * reaching[s] < count)
            s++;
        shape.height = shape.width = sides[s];
    }
    return qd_image_shape(a->reader, shape);
}

static bool add_sample(image_folder *a, const uint8_t *sample, int label, qd_error *err)
{
    for (int i = 0; a->brightest <= NEARLY_BLACK && i < qd_shape_size(a->shape); i++)
        a->brightest = QD_MAX(a->brightest, sample[i]);
    return qd_dataset_add(&a->reader->writer, sample, label, err);
}

static bool decode_all(image_folder *a, int threads, qd_error *err)
{
    qd_reader *reader = a->reader;
    int most = qd_images_at_once(a->shape), total = reader->source.count;
    size_t size = qd_shape_size(a->shape);
    qd_dataset_writer_release(&reader->writer);
    a->samples = qd_alloc(most, size, err);
    a->stride = 1;
    bool ok = a->samples && qd_dataset_begin(&reader->writer, a->shape, NULL, err);
    for (a->first = 0; ok && a->first < total; a->first += most) {
        int count = QD_MIN(most, total - a->first);
        qd_show_progress("decoding", a->first, total);
        ok = qd_parallel(count, threads, decode_file, a, err);
        for (int i = 0; ok && i < count; i++)
            ok = a->problems[a->first + i] ||
                 add_sample(a, a->samples + i * size, a->labels[a->first + i], err);
    }
    free(a->samples);
    a->samples = NULL;
    return ok;
}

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

static void report_strays(const image_folder *a)
{
    int count = 0, first = 0;
    for (int i = 0; a->has_strays && i < a->reader->source.count; i++)
        if (a->labels[i] == 0 && !a->problems[i] && !count++)
            first = i;
    if (count)
        qd_note(a->reader, QD_LOG_WARNING,
                "class 0, named \"\", is the %d picture%s beside the class folders, such as %s; "
                "the folders' classes start from 1. Move such pictures away, or set "
                "dataloader.labels: none",
                count, qd_plural(count), qd_data_files_name(&a->reader->source, first));
}

static void report_problems(const image_folder *a)
{
    int skipped = 0;
    for (int i = 0; i < a->reader->source.count; i++)
        if (a->problems[i] && ++skipped <= MOST_NAMED)
            qd_note(a->reader, QD_LOG_WARNING, "skipped %s: %s",
                    qd_data_files_name(&a->reader->source, i), a->problems[i]);
    if (skipped > MOST_NAMED)
        qd_note(a->reader, QD_LOG_WARNING, "skipped %d more images that cannot be read",
                skipped - MOST_NAMED);
}

static void report_conversions(const image_folder *a)
{
    static const char *const names[QD_STORAGE_COUNT] = {"grey", "RGB",        "palette",
                                                        "CMYK", "with alpha", "16-bit"};
    int stored[QD_STORAGE_COUNT] = {0}, cropped = 0, resized = 0;
    for (int i = 0; i < a->reader->source.count; i++) {
        qd_image_traits image = a->traits[i];
        if (!image.width)
            continue;
        double across = (double)image.width / a->shape.width;
        double down = (double)image.height / a->shape.height;
        stored[image.storage]++;
        cropped += across != down;
        resized += QD_MIN(across, down) != 1;
    }
    qd_bytes counts = {0};
    for (int storage = 0; storage < QD_STORAGE_COUNT; storage++)
        if (stored[storage])
            qd_bytes_printf(&counts, "%s%d %s", counts.size ? ", " : "", stored[storage],
                            names[storage]);
    qd_note(a->reader, QD_LOG_INFO, "read %s; cropped %d and resized %d to %dx%d %s",
            qd_bytes_text(&counts), cropped, resized, a->shape.width, a->shape.height,
            a->shape.channels == 1 ? "grey" : "RGB");
    qd_bytes_release(&counts);
    if (a->brightest <= NEARLY_BLACK)
        qd_note(a->reader, QD_LOG_WARNING,
                "the images are nearly black, at most %d of 255. If they are masks, or use 12 of "
                "16 bits, "
                "save them as one NPY array, which is scaled to its range",
                a->brightest);
}

/* A glance at a few files nearly always gives the shape. Where it does not, a second pass does. */
static bool read_image_folder(image_folder *a, qd_error *err)
{
    int total = a->reader->source.count, glanced = QD_MIN(total, GLANCED_AT);
    int threads = qd_core_count();
    a->shape = (qd_shape){1, LARGEST_AUTO_SIDE, LARGEST_AUTO_SIDE};
    a->stride = total / glanced;
    if (!find_labels(a, err) || !qd_parallel(glanced, threads, decode_file, a, err))
        return false;
    for (int pass = 0; pass < 2; pass++) {
        qd_shape shape = fitting_shape(a);
        if (pass && qd_shape_equal(shape, a->shape))
            break;
        a->shape = shape;
        if (!decode_all(a, threads, err))
            return false;
    }
    report_problems(a);
    if (!a->reader->writer.count)
        return qd_reject(err, "there are no usable images: none of the %d can be read", total);
    report_strays(a);
    report_conversions(a);
    return true;
}

bool qd_read_pictures(qd_reader *reader, qd_error *err)
{
    int total = reader->source.count;
    image_folder a = {.reader = reader,
                      .traits = qd_alloc(total, sizeof *a.traits, err),
                      .problems = qd_alloc(total, sizeof *a.problems, err),
                      .labels = qd_alloc(total, sizeof *a.labels, err)};
    bool ok = a.traits && a.problems && a.labels && read_image_folder(&a, err);
    for (int i = 0; a.problems && i < total; i++)
        free(a.problems[i]);
    free(a.traits);
    free(a.problems);
    free(a.labels);
    return ok;
}
