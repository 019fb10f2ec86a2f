#include "master/data/idx.h"

#include "common/base/interrupt.h"
#include "common/base/shape.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { UNSIGNED_BYTES = 0x08, CHUNK_SIZE = 1 << 22 };

/* Reads up to `size` bytes; fewer means that the file has ended properly. */
static bool read_some(gzFile file, void *buffer, size_t size, size_t *got, qd_error *err)
{
    *got = gzfread(buffer, 1, size, file);
    int problem = Z_OK;
    const char *message = gzerror(file, &problem);
    if (problem == Z_OK)
        return true;
    if (problem == Z_MEM_ERROR)
        return qd_fail(err, "out of memory");
    if (problem == Z_BUF_ERROR)
        return qd_reject(err, "truncated: the gzip stream ends early");
    const char *after_path = strrchr(message, ':');
    return qd_reject(err, "%s%s", problem == Z_ERRNO ? "cannot read" : "corrupt gzip data",
                     after_path ? after_path : "");
}

static const char *type_name(uint8_t type)
{
    static const char *const names[] = {
        [UNSIGNED_BYTES] = "unsigned bytes", [0x09] = "signed bytes",  [0x0B] = "16-bit integers",
        [0x0C] = "32-bit integers",          [0x0D] = "32-bit floats", [0x0E] = "64-bit floats"};
    return type < QD_COUNT(names) ? names[type] : NULL;
}

static bool read_header(gzFile file, qd_idx *idx, qd_error *err)
{
    uint8_t magic[4] = {0};
    size_t got = 0;
    if (!read_some(file, magic, sizeof magic, &got, err))
        return false;
    if (!got)
        return qd_reject(err, "the file is empty");
    if (magic[0] || magic[1] || (got == sizeof magic && !type_name(magic[2])))
        return qd_reject(err, "not an IDX file, the only format that this version reads");
    if (got < sizeof magic)
        return qd_reject(err, "truncated within the header");
    if (magic[2] != UNSIGNED_BYTES)
        return qd_reject(err, "it holds %s; only unsigned bytes are supported",
                         type_name(magic[2]));
    idx->rank = magic[3];
    if (idx->rank < 1 || idx->rank > QD_MAX_IDX_RANK)
        return qd_reject(err, "its rank is %d; images have rank 2 to 4, labels rank 1", idx->rank);
    size_t size = idx->rank * sizeof *idx->sizes;
    if (!read_some(file, idx->sizes, size, &got, err))
        return false;
    for (int i = 0; i < idx->rank; i++)
        idx->sizes[i] = ntohl(idx->sizes[i]);
    return got == size || qd_reject(err, "truncated within the header");
}

static bool measure_sample(const qd_idx *idx, size_t *sample_size, qd_error *err)
{
    double size = 1;
    for (int i = 1; i < idx->rank; i++)
        size *= idx->sizes[i];
    if (!idx->sizes[0])
        return qd_reject(err, "it holds no samples");
    if (size < 1 || size > QD_MAX_SAMPLE_SIZE)
        return qd_reject(err, "its header gives a sample %.0f values; 1 to %d are supported", size,
                         QD_MAX_SAMPLE_SIZE);
    *sample_size = (size_t)size;
    return true;
}

static bool read_values(gzFile file, qd_idx *idx, size_t sample_size, qd_error *err)
{
    size_t total = idx->sizes[0] * sample_size, filled = 0, capacity = 0, got = 0;
    while (filled < total) {
        if (filled == capacity) {
            capacity = QD_MIN(total, 2 * capacity + CHUNK_SIZE);
            uint8_t *grown = realloc(idx->values, capacity);
            if (!grown)
                return qd_fail(err, "out of memory (%.1f MB)", (double)capacity / 1e6);
            idx->values = grown;
        }
        size_t wanted = QD_MIN(capacity - filled, CHUNK_SIZE);
        if (!qd_interrupt_check(err) || !read_some(file, idx->values + filled, wanted, &got, err))
            return false;
        filled += got;
        if (got < wanted)
            return qd_reject(err, "truncated: its header claims %u samples, but it holds %zu",
                             idx->sizes[0], filled / sample_size);
    }
    /* Reading on to the end also makes zlib verify the checksum. Once it has seen the end of
     * its input it would not look for one that is cut off, unless told to forget that. */
    gzclearerr(file);
    uint8_t extra = 0;
    if (!read_some(file, &extra, 1, &got, err))
        return false;
    return !got || qd_reject(err, "trailing bytes follow the %u samples that its header claims",
                             idx->sizes[0]);
}

bool qd_idx_read(qd_idx *idx, const char *path, qd_error *err)
{
    *idx = (qd_idx){0};
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return qd_reject(err, "cannot read %s: %s", path, strerror(errno));
    size_t sample_size = 0;
    bool ok = read_header(file, idx, err) && measure_sample(idx, &sample_size, err) &&
              read_values(file, idx, sample_size, err);
    gzclose(file);
    if (ok)
        return true;
    free(idx->values);
    *idx = (qd_idx){0};
    return qd_wrap(err, "%s", path);
}
