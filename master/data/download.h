/* Fetching a public data set's files. */
#pragma once

#include "kernels/error.h"

typedef struct {
    const char *name, *sha256;
    size_t size;
} qd_remote_file;

/* Saves `base`/`file.name` in the folder, unless it is there. A file with another size or checksum
 * is bad input, and is not kept. Heeds qd_interrupted, and the usual proxy variables. */
bool qd_download(const char *base, qd_remote_file file, const char *folder, qd_error *err);

/* Writes the files of a tar archive, plain or gzipped, into the folder under their last names. The
 * folder appears whole or not at all. */
bool qd_unpack(const char *archive, const char *folder, qd_error *err);
