/* CIFAR-10's batches: the binary ones, and the pickled ones that torchvision downloads. */
#include "master/data/image/image_array.h"
#include "master/data/source/readers.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = 32, IMAGE_BYTES = 3 * SIDE * SIDE, RECORD_BYTES = 1 + IMAGE_BYTES, CLASSES = 10 };

typedef struct {
    qd_mapping file;
    size_t count, step;
    const char *pixels;
    qd_bytes labels;
} batch;

/* The bytes that follow a pickle's opcode, or with a negative size, that hold the length of what
 * follows. Nothing is executed: the opcodes are only stepped over. */
static int argument_size(uint8_t opcode)
{
    static const struct {
        const char *opcodes;
        int size;
    } sizes[] = {{"Kqh\x80", 1}, {"M", 2},           {"Jrj", 4},
                 {"G\x95", 8},   {"UC\x8C\x8A", -1}, {"TXB", -4}};
    for (size_t i = 0; i < QD_COUNT(sizes); i++)
        if (opcode && strchr(sizes[i].opcodes, opcode))
            return sizes[i].size;
    return 0;
}

/* The pixels are its longest string, and the labels the small numbers after the key "labels". */
static bool scan_pickle(batch *b, qd_error *err)
{
    const char *next = b->file.data, *end = next + b->file.size;
    size_t longest = 0;
    bool in_labels = false;
    while (next < end && *next != '.') {
        uint8_t opcode = (uint8_t)*next++;
        int size = argument_size(opcode);
        uint32_t length = 0;
        for (int lines = opcode == 'c' ? 2 : 0; lines && next < end;)
            lines -= *next++ == '\n';
        if (abs(size) > end - next)
            break;
        if (opcode == 'K' && in_labels)
            qd_bytes_append(&b->labels, next, 1);
        memcpy(&length, next, size < 0 ? (size_t)-size : 0);
        next += abs(size);
        if (length > end - next)
            return qd_reject(err, "it is truncated");
        if (size < 0)
            in_labels = length == strlen("labels") && memcmp(next, "labels", length) == 0;
        if (length > longest) {
            b->pixels = next;
            longest = length;
        }
        next += length;
    }
    b->count = b->labels.size;
    b->step = IMAGE_BYTES;
    return (b->count && longest == b->count * IMAGE_BYTES) ||
           qd_reject(err, "it is truncated, or no batch of CIFAR-10");
}

static bool scan_records(batch *b, qd_error *err)
{
    if (!b->file.size || b->file.size % RECORD_BYTES)
        return qd_reject(err,
                         "it is truncated, or no batch of CIFAR-10: its %zu bytes are not whole "
                         "records of %d",
                         b->file.size, RECORD_BYTES);
    b->count = b->file.size / RECORD_BYTES;
    b->step = RECORD_BYTES;
    b->pixels = b->file.data + 1;
    for (size_t i = 0; i < b->count; i++)
        qd_bytes_append(&b->labels, b->file.data + i * RECORD_BYTES, 1);
    return true;
}

static bool open_batch(batch *b, const char *path, qd_error *err)
{
    if (!qd_file_map(&b->file, path, err))
        return false;
    bool pickled = b->file.size && b->file.data[0] == '\x80';
    if (!(pickled ? scan_pickle : scan_records)(b, err) || !qd_bytes_check(&b->labels, err))
        return false;
    for (size_t i = 0; i < b->count; i++)
        if ((uint8_t)b->labels.data[i] >= CLASSES)
            return qd_reject(err, "image %zu has the label %d, so it is no batch of CIFAR-10",
                             i + 1, (uint8_t)b->labels.data[i]);
    return true;
}

static bool read_frame(void *context, size_t index, uint8_t *pixels, int *label, qd_error *err)
{
    (void)err;
    const batch *b = context;
    for (; index >= b->count; b++)
        index -= b->count;
    memcpy(pixels, b->pixels + index * b->step, IMAGE_BYTES);
    *label = (uint8_t)b->labels.data[index];
    return true;
}

bool qd_read_cifar(qd_reader *reader, qd_error *err)
{
    const qd_data_files *source = &reader->source;
    batch *batches = qd_alloc(source->count, sizeof *batches, err);
    if (!batches)
        return false;
    qd_image_array frames = {.shape = {3, SIDE, SIDE}, .read = read_frame, .context = batches};
    bool ok = true;
    for (int i = 0; ok && i < source->count; i++) {
        ok = open_batch(&batches[i], qd_data_files_file(source, i), err);
        if (!ok && *qd_data_files_name(source, i))
            qd_error_prefix(err, "%s", qd_data_files_name(source, i));
        frames.count += batches[i].count;
    }
    ok = ok && qd_image_array_write(&frames, reader, err);
    for (int i = 0; i < source->count; i++) {
        qd_mapping_release(&batches[i].file);
        qd_bytes_release(&batches[i].labels);
    }
    free(batches);
    return ok;
}
