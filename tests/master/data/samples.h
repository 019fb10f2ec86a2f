/* Writers of made-up data files. Each takes a name for scratch() and returns the path. */
#pragma once

#include "tests/support/check.h"

#include "common/base/bytes.h"

enum { CIFAR_IMAGE_BYTES = 3 * 32 * 32 };

/* `layout` is the header's dictionary without its braces. */
static inline const char *write_npy(const char *name, const char *layout, const void *values,
                                    size_t size)
{
    const char *path = scratch_file(name, "");
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fprintf(file, "\x93NUMPY%c%c%c%c{%-115s}\n", 1, 0, 118, 0, layout);
    fwrite(values, 1, size, file);
    fclose(file);
    return path;
}

#define LAYOUT(type, fortran, shape)                                                               \
    "'descr': '" type "', 'fortran_order': " fortran ", 'shape': (" shape "), "
#define NPY(type, fortran, shape, values)                                                          \
    write_npy("array.npy", LAYOUT(type, fortran, shape), values, sizeof(values))

/* Image i has the label i mod 10; its red is 10 i, its green 100 and its blue 200. */
static inline void append_cifar_image(qd_bytes *out, int i)
{
    const int planes[] = {10 * i, 100, 200};
    for (int c = 0; c < 3; c++)
        memset(qd_bytes_extend(out, CIFAR_IMAGE_BYTES / 3), planes[c], CIFAR_IMAGE_BYTES / 3);
}

static inline const char *write_cifar(const char *name, int first, int count)
{
    qd_bytes bytes = {0};
    for (int i = first; i < first + count; i++) {
        qd_bytes_append(&bytes, &(uint8_t){i % 10}, 1);
        append_cifar_image(&bytes, i);
    }
    const char *path = scratch_file(name, "");
    assert_ok(qd_file_write(path, bytes.data, bytes.size, &err));
    qd_bytes_release(&bytes);
    return path;
}
