/* IDX files of unsigned bytes, plain or gzipped. */
#include "master/data/image/image_array.h"
#include "master/data/source/readers.h"
#include "master/data/source/stream.h"

#include <arpa/inet.h>

enum { UNSIGNED_BYTES = 0x08, MAX_RANK = 4 };

typedef struct {
    gzFile file;
    int rank;
    uint32_t sizes[MAX_RANK]; /* the first counts the samples */
    size_t sample_size;
} idx_file;

static const char *type_name(uint8_t type)
{
    static const char *const names[] = {
        [UNSIGNED_BYTES] = "unsigned bytes", [0x09] = "signed bytes",  [0x0B] = "16-bit integers",
        [0x0C] = "32-bit integers",          [0x0D] = "32-bit floats", [0x0E] = "64-bit floats"};
    return type < QD_COUNT(names) ? names[type] : NULL;
}

static bool read_header(idx_file *idx, qd_error *err)
{
    uint8_t magic[4] = {0};
    size_t got = 0;
    if (!qd_stream_read(idx->file, magic, sizeof magic, &got, err))
        return false;
    if (!got)
        return qd_reject(err, "the file is empty");
    if (magic[0] || magic[1] || (got == sizeof magic && !type_name(magic[2])))
        return qd_reject(err, "not an IDX file");
    if (got < sizeof magic)
        return qd_reject(err, "truncated within the header");
    if (magic[2] != UNSIGNED_BYTES)
        return qd_reject(err, "it holds %s; only unsigned bytes are supported",
                         type_name(magic[2]));
    idx->rank = magic[3];
    if (idx->rank < 1 || idx->rank > MAX_RANK)
        return qd_reject(err, "its rank is %d; images have rank 2 to 4, labels rank 1", idx->rank);
    size_t size = idx->rank * sizeof *idx->sizes;
    if (!qd_stream_read(idx->file, idx->sizes, size, &got, err))
        return false;
    for (int i = 0; i < idx->rank; i++)
        idx->sizes[i] = ntohl(idx->sizes[i]);
    return got == size || qd_reject(err, "truncated within the header");
}

static bool open_idx(idx_file *idx, const char *path, qd_error *err)
{
    idx->file = qd_stream_open(path, err);
    if (!idx->file || !read_header(idx, err))
        return false;
    double size = 1;
    for (int i = 1; i < idx->rank; i++)
        size *= idx->sizes[i];
    if (!idx->sizes[0])
        return qd_reject(err, "it holds no samples");
    if (size < 1 || size > QD_MAX_SAMPLE_SIZE)
        return qd_reject(err, "its header gives a sample %.0f values; 1 to %d are supported", size,
                         QD_MAX_SAMPLE_SIZE);
    idx->sample_size = (size_t)size;
    return true;
}

static bool read_sample(const idx_file *idx, size_t index, uint8_t *values, qd_error *err)
{
    size_t got = 0;
    if (!qd_stream_read(idx->file, values, idx->sample_size, &got, err))
        return false;
    if (got < idx->sample_size)
        return qd_reject(err, "truncated: its header claims %u samples, but it holds %zu",
                         idx->sizes[0], index);
    if (index + 1 < idx->sizes[0])
        return true;
    /* Reading on to the end also makes zlib verify the checksum. Once it has seen the end of
     * its input it would not look for one that is cut off, unless told to forget that. */
    gzclearerr(idx->file);
    uint8_t extra = 0;
    return qd_stream_read(idx->file, &extra, 1, &got, err) &&
           (!got || qd_reject(err, "trailing bytes follow the %u samples that its header claims",
                              idx->sizes[0]));
}

typedef struct {
    idx_file images, labels;
    const char *labels_path; /* NULL if there are none */
} idx_pair;

static bool read_frame(void *context, size_t index, uint8_t *pixels, int *label, qd_error *err)
{
    const idx_pair *pair = context;
    if (!read_sample(&pair->images, index, pixels, err))
        return false;
    if (!pair->labels_path)
        return true;
    uint8_t byte = 0;
    if (!read_sample(&pair->labels, index, &byte, err))
        return qd_wrap(err, "%s", pair->labels_path);
    *label = byte;
    return true;
}

static bool open_labels(idx_pair *pair, qd_error *err)
{
    if (!open_idx(&pair->labels, pair->labels_path, err))
        return false;
    if (pair->labels.rank != 1)
        return qd_reject(err, "its rank is %d, but labels have rank 1", pair->labels.rank);
    return pair->labels.sizes[0] == pair->images.sizes[0] ||
           qd_reject(err, "it holds %u labels for the %u images", pair->labels.sizes[0],
                     pair->images.sizes[0]);
}

static bool read_pair(idx_pair *pair, qd_reader *reader, qd_error *err)
{
    const idx_file *images = &pair->images;
    if (!open_idx(&pair->images, qd_data_files_file(&reader->source, 0), err))
        return false;
    if (images->rank == 1)
        return qd_reject(err, "it holds labels (rank 1), not images; name the image file");
    if (pair->labels_path && !open_labels(pair, err))
        return qd_wrap(err, "%s", pair->labels_path);
    int first = (int)images->sizes[1], second = (int)images->sizes[2];
    qd_image_array frames = {.count = images->sizes[0],
                             .shape = images->rank == 2 ? (qd_shape){first, 1, 1}
                                                        : (qd_shape){1, first, second},
                             .read = read_frame,
                             .context = pair};
    return (images->rank < 4 ||
            qd_image_array_arrange(&frames, reader, first, second, (int)images->sizes[3], err)) &&
           qd_image_array_write(&frames, reader, err);
}

bool qd_read_idx(qd_reader *reader, qd_error *err)
{
    bool labelled = reader->source.count > 1 && reader->settings.labels != QD_LABELS_NONE;
    idx_pair pair = {.labels_path = labelled ? qd_data_files_file(&reader->source, 1) : NULL};
    bool ok = read_pair(&pair, reader, err);
    gzclose(pair.images.file);
    gzclose(pair.labels.file);
    return ok;
}
